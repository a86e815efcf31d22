/* NVML's system and device functions. BRANCH is the driver branch that the library belongs to. */
#include "channel.h"

#include <stdio.h>

nvmlReturn_t nvmlSystemGetDriverVersion(char *out, unsigned length) GET_TEXT(out, length, "driver_version")
nvmlReturn_t nvmlSystemGetNVMLVersion(char *out, unsigned length) GET_TEXT(out, length, "nvml_version")
nvmlReturn_t nvmlSystemGetCudaDriverVersion(int *out) GET(out, 0, "cuda_version")
nvmlReturn_t nvmlSystemGetCudaDriverVersion_v2(int *out) GET(out, 0, "cuda_version")
nvmlReturn_t nvmlSystemGetProcessName(unsigned pid, char *out, unsigned length)
    GET_TEXT(out, length, "process_name", pid)

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *out) GET(out, 0, "count")
nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *out) GET(out, 0, "by_index", index)

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char *uuid, nvmlDevice_t *out) {
    NEED(uuid && *uuid && out);
    ASK_WITH_TEXT("by_uuid", uuid);
    *out = (nvmlDevice_t)v[0];
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char *address, nvmlDevice_t *out) {
    NEED(address && *address && out);
    ASK_WITH_TEXT("by_address", address);
    *out = (nvmlDevice_t)v[0];
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t d, char *out, unsigned length) GET_TEXT(out, length, "name", ID(d))
nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t d, char *out, unsigned length) GET_TEXT(out, length, "uuid", ID(d))
nvmlReturn_t nvmlDeviceGetIndex(nvmlDevice_t d, unsigned *out) GET(out, 0, "identity", ID(d))
nvmlReturn_t nvmlDeviceGetMinorNumber(nvmlDevice_t d, unsigned *out) GET(out, 1, "identity", ID(d))
nvmlReturn_t nvmlDeviceGetCudaComputeCapability(nvmlDevice_t d, int *major, int *minor)
    GET_PAIR(major, minor, 2, "identity", ID(d))
nvmlReturn_t nvmlDeviceGetVirtualizationMode(nvmlDevice_t d, nvmlGpuVirtualizationMode_t *out)
    GET(out, 4, "identity", ID(d))

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t d, nvmlPciInfo_t *out) {
    NEED(out);
    ASK("pci", ID(d));
    *out = (nvmlPciInfo_t){.bus = v[0], .device = v[1], .pciDeviceId = v[2], .pciSubSystemId = v[3]};
    snprintf(out->busId, sizeof out->busId, "%.16s", reply.text);
    snprintf(out->busIdLegacy, sizeof out->busIdLegacy, "%.12s", reply.text + 4);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t d, nvmlMemory_t *out) {
    NEED(out);
    ASK("memory", ID(d));
    *out = (nvmlMemory_t){.total = v[0], .used = v[1] + v[2], .free = v[3]};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t d, nvmlMemory_v2_t *out) {
    NEED(out);
    if (out->version != nvmlMemory_v2) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    ASK("memory", ID(d));
    *out = (nvmlMemory_v2_t){.version = nvmlMemory_v2, .total = v[0], .reserved = v[1], .used = v[2], .free = v[3]};
    return NVML_SUCCESS;
}

static nvmlReturn_t processes(nvmlDevice_t d, char kind, unsigned *count, nvmlProcessInfo_t *out) {
    NEED(count);
    ASK("processes", ID(d), kind);
    unsigned room = *count;
    *count = reply.count / 4;
    if (*count > room) return NVML_ERROR_INSUFFICIENT_SIZE;
    NEED(out || !*count);
    for (unsigned i = 0; i < *count; i++, v += 4) out[i] = (nvmlProcessInfo_t){v[0], v[1], v[2], v[3]};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t d, unsigned *count, nvmlProcessInfo_t *out) {
    return processes(d, 'C', count, out);
}

nvmlReturn_t nvmlDeviceGetGraphicsRunningProcesses_v3(nvmlDevice_t d, unsigned *count, nvmlProcessInfo_t *out) {
    return processes(d, 'G', count, out);
}

nvmlReturn_t nvmlDeviceGetMPSComputeRunningProcesses_v3(nvmlDevice_t d, unsigned *count, nvmlProcessInfo_t *out) {
    return processes(d, 'M', count, out);
}

nvmlReturn_t nvmlDeviceGetEccMode(nvmlDevice_t d, nvmlEnableState_t *current, nvmlEnableState_t *pending)
    GET_PAIR(current, pending, 0, "ecc_mode", ID(d))
nvmlReturn_t nvmlDeviceSetEccMode(nvmlDevice_t d, nvmlEnableState_t mode) DO("set_ecc", ID(d), mode)
nvmlReturn_t nvmlDeviceGetPersistenceMode(nvmlDevice_t d, nvmlEnableState_t *out) GET(out, 0, "persistence", ID(d))
nvmlReturn_t nvmlDeviceSetPersistenceMode(nvmlDevice_t d, nvmlEnableState_t mode) DO("set_persistence", ID(d), mode)
nvmlReturn_t nvmlDeviceGetComputeMode(nvmlDevice_t d, nvmlComputeMode_t *out) GET(out, 0, "compute_mode", ID(d))
nvmlReturn_t nvmlDeviceSetComputeMode(nvmlDevice_t d, nvmlComputeMode_t mode) DO("set_compute_mode", ID(d), mode)

nvmlReturn_t nvmlDeviceGetPowerManagementLimit(nvmlDevice_t d, unsigned *out) GET(out, 0, "power", ID(d))
nvmlReturn_t nvmlDeviceGetEnforcedPowerLimit(nvmlDevice_t d, unsigned *out) GET(out, 0, "power", ID(d))
nvmlReturn_t nvmlDeviceGetPowerManagementDefaultLimit(nvmlDevice_t d, unsigned *out) GET(out, 1, "power", ID(d))
nvmlReturn_t nvmlDeviceGetPowerManagementLimitConstraints(nvmlDevice_t d, unsigned *least, unsigned *most)
    GET_PAIR(least, most, 2, "power", ID(d))
nvmlReturn_t nvmlDeviceSetPowerManagementLimit(nvmlDevice_t d, unsigned limit) DO("set_power_limit", ID(d), limit)

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t d, nvmlClockType_t type, unsigned *out)
    GET(out, 0, "clock", ID(d), type)
nvmlReturn_t nvmlDeviceGetMaxClockInfo(nvmlDevice_t d, nvmlClockType_t type, unsigned *out)
    GET(out, 0, "max_clock", ID(d), type)
nvmlReturn_t nvmlDeviceGetApplicationsClock(nvmlDevice_t d, nvmlClockType_t type, unsigned *out)
    GET(out, 0, "applications_clock", ID(d), type, 0)
nvmlReturn_t nvmlDeviceGetDefaultApplicationsClock(nvmlDevice_t d, nvmlClockType_t type, unsigned *out)
    GET(out, 0, "applications_clock", ID(d), type, 1)
nvmlReturn_t nvmlDeviceSetApplicationsClocks(nvmlDevice_t d, unsigned memory, unsigned graphics)
    DO("set_applications_clocks", ID(d), memory, graphics)
nvmlReturn_t nvmlDeviceResetApplicationsClocks(nvmlDevice_t d) DO("reset_applications_clocks", ID(d))
nvmlReturn_t nvmlDeviceSetGpuLockedClocks(nvmlDevice_t d, unsigned least, unsigned most)
    DO("lock_clocks", ID(d), least, most)
nvmlReturn_t nvmlDeviceResetGpuLockedClocks(nvmlDevice_t d) DO("unlock_clocks", ID(d))

nvmlReturn_t nvmlDeviceGetGpuFabricInfo(nvmlDevice_t d, nvmlGpuFabricInfo_t *out) {
    NEED(out);
    ASK("fabric", ID(d));
    *out = (nvmlGpuFabricInfo_t){.state = v[0]};
    return NVML_SUCCESS;
}

#if BRANCH >= 550
nvmlReturn_t nvmlDeviceGetGpuFabricInfoV(nvmlDevice_t d, nvmlGpuFabricInfoV_t *out) {
    NEED(out);
    unsigned version = out->version;
    int is_v3 = BRANCH >= 580 && version == nvmlGpuFabricInfo_v3;
    if (!is_v3 && version != nvmlGpuFabricInfo_v2) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    ASK("fabric", ID(d));
    if (is_v3) *out = (nvmlGpuFabricInfo_v3_t){
        .version = version, .state = v[0], .healthMask = v[1], .healthSummary = v[2]
    };
    else *(nvmlGpuFabricInfo_v2_t *)out = (nvmlGpuFabricInfo_v2_t){.version = version, .state = v[0], .healthMask = v[1]};
    return NVML_SUCCESS;
}
#endif
