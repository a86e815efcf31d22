/* What NVML says of a GPU's board and its sensors. */
#include "channel.h"

#define GET_LIST(out, count, name, ...) { \
    NEED(count); \
    ASK(name, __VA_ARGS__); \
    unsigned room = *count; \
    *count = reply.count; \
    if (*count > room) return NVML_ERROR_INSUFFICIENT_SIZE; \
    NEED(out); \
    for (unsigned i = 0; i < *count; i++) out[i] = v[i]; \
    return NVML_SUCCESS; \
}

nvmlReturn_t nvmlDeviceGetArchitecture(nvmlDevice_t d, nvmlDeviceArchitecture_t *out) GET(out, 0, "model", ID(d))
nvmlReturn_t nvmlDeviceGetBrand(nvmlDevice_t d, nvmlBrandType_t *out) GET(out, 1, "model", ID(d))
nvmlReturn_t nvmlDeviceGetDisplayActive(nvmlDevice_t d, nvmlEnableState_t *out) GET(out, 2, "model", ID(d))
nvmlReturn_t nvmlDeviceGetBoardPartNumber(nvmlDevice_t d, char *out, unsigned length)
    GET_TEXT(out, length, "model", ID(d))
nvmlReturn_t nvmlDeviceGetSerial(nvmlDevice_t d, char *out, unsigned length) GET_TEXT(out, length, "serial", ID(d))
nvmlReturn_t nvmlDeviceGetVbiosVersion(nvmlDevice_t d, char *out, unsigned length) GET_TEXT(out, length, "vbios", ID(d))
nvmlReturn_t nvmlDeviceGetInforomImageVersion(nvmlDevice_t d, char *out, unsigned length)
    GET_TEXT(out, length, "inforom", ID(d))
nvmlReturn_t nvmlDeviceGetGspFirmwareVersion(nvmlDevice_t d, char *out)
    GET_TEXT(out, NVML_GSP_FIRMWARE_VERSION_BUF_SIZE, "firmware", ID(d))
nvmlReturn_t nvmlDeviceGetDefaultEccMode(nvmlDevice_t d, nvmlEnableState_t *out) GET(out, 0, "default_ecc", ID(d))

nvmlReturn_t nvmlDeviceGetBAR1MemoryInfo(nvmlDevice_t d, nvmlBAR1Memory_t *out) {
    NEED(out);
    ASK("bar1", ID(d));
    *out = (nvmlBAR1Memory_t){.bar1Total = v[0], .bar1Used = v[1], .bar1Free = v[2]};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetSupportedMemoryClocks(nvmlDevice_t d, unsigned *count, unsigned *out)
    GET_LIST(out, count, "memory_clocks", ID(d))
nvmlReturn_t nvmlDeviceGetSupportedGraphicsClocks(nvmlDevice_t d, unsigned memory, unsigned *count, unsigned *out)
    GET_LIST(out, count, "graphics_clocks", ID(d), memory)

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t d, unsigned *out) GET(out, 1, "sensors", ID(d))
nvmlReturn_t nvmlDeviceGetTemperatureThreshold(nvmlDevice_t d, nvmlTemperatureThresholds_t which, unsigned *out)
    GET(out, 0, "temperature_limit", ID(d), which)

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t d, nvmlTemperatureSensors_t sensor, unsigned *out) {
    NEED(sensor == NVML_TEMPERATURE_GPU);
    GET(out, 0, "sensors", ID(d))
}

#if BRANCH >= 580
nvmlReturn_t nvmlDeviceGetTemperatureV(nvmlDevice_t d, nvmlTemperature_t *out) {
    NEED(out && out->sensorType == NVML_TEMPERATURE_GPU);
    if (out->version != nvmlTemperature_v1) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    ASK("sensors", ID(d));
    out->temperature = v[0];
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlSystemGetDriverBranch(nvmlSystemDriverBranchInfo_t *out, unsigned length) {
    NEED(out);
    if (out->version != nvmlSystemDriverBranchInfo_v1) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    GET_TEXT(out->branch, length, "driver_branch")
}
#endif
