/* NVML's links, error counters and causes of slowdown. */
#include "channel.h"

nvmlReturn_t nvmlDeviceGetCurrPcieLinkWidth(nvmlDevice_t d, unsigned *out) GET(out, 0, "pcie_link", ID(d))
nvmlReturn_t nvmlDeviceGetMaxPcieLinkWidth(nvmlDevice_t d, unsigned *out) GET(out, 1, "pcie_link", ID(d))
nvmlReturn_t nvmlDeviceGetMaxPcieLinkGeneration(nvmlDevice_t d, unsigned *out) GET(out, 2, "pcie_link", ID(d))
nvmlReturn_t nvmlDeviceGetCurrPcieLinkGeneration(nvmlDevice_t d, unsigned *out) GET(out, 2, "pcie_link", ID(d))
nvmlReturn_t nvmlDeviceGetNvLinkState(nvmlDevice_t d, unsigned link, nvmlEnableState_t *out)
    GET(out, 0, "nvlink", ID(d), link)
nvmlReturn_t nvmlDeviceGetCurrentClocksEventReasons(nvmlDevice_t d, unsigned long long *out)
    GET(out, 0, "slowdowns", ID(d), 1)
nvmlReturn_t nvmlDeviceGetCurrentClocksThrottleReasons(nvmlDevice_t d, unsigned long long *out)
    GET(out, 0, "slowdowns", ID(d), 0)
nvmlReturn_t nvmlDeviceGetTotalEccErrors(
    nvmlDevice_t d, nvmlMemoryErrorType_t type, nvmlEccCounterType_t counter, unsigned long long *out
) GET(out, 0, "ecc_errors", ID(d), type, counter)
nvmlReturn_t nvmlDeviceGetRetiredPagesPendingStatus(nvmlDevice_t d, nvmlEnableState_t *out)
    GET(out, 2, "retired_pages", ID(d))

nvmlReturn_t nvmlDeviceValidateInforom(nvmlDevice_t d) DO("validate_inforom", ID(d))

nvmlReturn_t nvmlDeviceGetRetiredPages(
    nvmlDevice_t d, nvmlPageRetirementCause_t cause, unsigned *count, unsigned long long *addresses
) {
    NEED(count && cause < NVML_PAGE_RETIREMENT_CAUSE_COUNT);
    ASK("retired_pages", ID(d));
    unsigned room = *count;
    *count = v[cause];
    if (*count > room) return NVML_ERROR_INSUFFICIENT_SIZE;
    NEED(addresses || !*count);
    for (unsigned i = 0; i < *count; i++) addresses[i] = (i + 1) * 0x10000ULL;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetRemappedRows(
    nvmlDevice_t d, unsigned *corrected, unsigned *uncorrected, unsigned *pending, unsigned *failed
) {
    NEED(corrected && uncorrected && pending && failed);
    ASK("remapped_rows", ID(d));
    *corrected = v[0], *uncorrected = v[1], *pending = v[2], *failed = v[3];
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetRowRemapperHistogram(nvmlDevice_t d, nvmlRowRemapperHistogramValues_t *out) {
    NEED(out);
    ASK("spare_rows", ID(d));
    *out = (nvmlRowRemapperHistogramValues_t){v[0], v[1], v[2], v[3], v[4]};
    return NVML_SUCCESS;
}

#if BRANCH >= 580
nvmlReturn_t nvmlDeviceGetRepairStatus(nvmlDevice_t d, nvmlRepairStatus_t *out) {
    NEED(out);
    if (out->version != nvmlRepairStatus_v1) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    ASK("repair_flags", ID(d));
    out->bChannelRepairPending = v[0], out->bTpcRepairPending = v[1];
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUnrepairableMemoryFlag_v1(nvmlDevice_t d, nvmlUnrepairableMemoryStatus_v1_t *out) {
    NEED(out);
    ASK("repair_flags", ID(d));
    out->bUnrepairableMemory = v[2];
    return NVML_SUCCESS;
}
#endif

nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t d, int count, nvmlFieldValue_t *fields) {
    NEED(fields);
    for (int i = 0; i < count; i++) {
        Reply reply = {NVML_ERROR_NOT_SUPPORTED};
        if (fields[i].fieldId == NVML_FI_DEV_GET_GPU_RECOVERY_ACTION)
            exchange((Request){"recovery_action", {ID(d)}}, "", &reply);
        fields[i].nvmlReturn = reply.code;
        fields[i].valueType = NVML_VALUE_TYPE_UNSIGNED_INT;
        fields[i].value.uiVal = reply.code ? 0 : reply.values[0];
    }
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetSramEccErrorStatus(nvmlDevice_t d, nvmlEccSramErrorStatus_t *out) {
    NEED(out);
    if (out->version != nvmlEccSramErrorStatus_v1) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    ASK("sram_threshold", ID(d));
    *out = (nvmlEccSramErrorStatus_t){.version = out->version, .bThresholdExceeded = v[0]};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetGridLicensableFeatures_v4(nvmlDevice_t d, nvmlGridLicensableFeatures_t *out) {
    NEED(out);
    ASK("license", ID(d));
    *out = (nvmlGridLicensableFeatures_t){v[0], v[0], {{.featureState = v[1], .featureEnabled = v[0]}}};
    return NVML_SUCCESS;
}
