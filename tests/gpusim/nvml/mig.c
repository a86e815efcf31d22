/* NVML's MIG functions. */
#include "channel.h"

#include <stdio.h>

#define GET_HANDLES(out, count, name, ...) { \
    NEED(out && count); \
    ASK(name, __VA_ARGS__); \
    for (*count = 0; *count < reply.count; ++*count) out[*count] = (__typeof__(*out))v[*count]; \
    return NVML_SUCCESS; \
}
/* ID, slices, most instances, SMs, and the five kinds of engine: the order that every profile struct has. */
#define COUNTS v[1], v[2], v[3], v[4], v[5], v[6], v[7], v[8]
#define SET_NAME(out) snprintf((out)->name, sizeof(out)->name, "%.90s", reply.text)

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t d, unsigned *current, unsigned *pending)
    GET_PAIR(current, pending, 0, "mig_mode", ID(d))
nvmlReturn_t nvmlDeviceSetMigMode(nvmlDevice_t d, unsigned mode, nvmlReturn_t *activation)
    GET(activation, 0, "set_mig", ID(d), mode)

nvmlReturn_t nvmlDeviceGetGpuInstanceProfileInfo(nvmlDevice_t d, unsigned profile, nvmlGpuInstanceProfileInfo_t *out) {
    NEED(out && profile < NVML_GPU_INSTANCE_PROFILE_COUNT);
    ASK("profile_by_enum", ID(d), profile);
    *out = (nvmlGpuInstanceProfileInfo_t){v[0], 0, COUNTS, v[9]};
    return NVML_SUCCESS;
}

static nvmlReturn_t fill_profile(Reply reply, nvmlGpuInstanceProfileInfo_v2_t *out) {
    const uint64_t *v = reply.values;
    if (BRANCH >= 550 && out->version == nvmlGpuInstanceProfileInfo_v3) {
        nvmlGpuInstanceProfileInfo_v3_t *newer = (void *)out;
        *newer = (nvmlGpuInstanceProfileInfo_v3_t){out->version, v[0], COUNTS, v[9]};
        SET_NAME(newer);
        return NVML_SUCCESS;
    }
    NEED(out->version == nvmlGpuInstanceProfileInfo_v2);
    /* The real library clears the version too. */
    *out = (nvmlGpuInstanceProfileInfo_v2_t){0, v[0], 0, COUNTS, v[9]};
    SET_NAME(out);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetGpuInstanceProfileInfoV(
    nvmlDevice_t d, unsigned profile, nvmlGpuInstanceProfileInfo_v2_t *out) {
    NEED(out && profile < NVML_GPU_INSTANCE_PROFILE_COUNT);
    ASK("profile_by_enum", ID(d), profile);
    return fill_profile(reply, out);
}

#if BRANCH >= 580
nvmlReturn_t nvmlDeviceGetGpuInstanceProfileInfoByIdV(
    nvmlDevice_t d, unsigned id, nvmlGpuInstanceProfileInfo_v2_t *out) {
    NEED(out);
    ASK("profile_by_id", ID(d), id);
    return fill_profile(reply, out);
}
#endif

nvmlReturn_t nvmlDeviceGetGpuInstancePossiblePlacements_v2(
    nvmlDevice_t d, unsigned profile_id, nvmlGpuInstancePlacement_t *out, unsigned *count) {
    NEED(count);
    ASK("placements", ID(d), profile_id);
    *count = reply.count - 1;
    for (unsigned i = 0; out && i < *count; i++) out[i] = (nvmlGpuInstancePlacement_t){v[i + 1], v[0]};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetGpuInstanceRemainingCapacity(nvmlDevice_t d, unsigned profile_id, unsigned *out)
    GET(out, 0, "capacity", ID(d), profile_id)
nvmlReturn_t nvmlDeviceGetGpuInstances(nvmlDevice_t d, unsigned profile_id, nvmlGpuInstance_t *out, unsigned *count)
    GET_HANDLES(out, count, "instances", ID(d), profile_id)
nvmlReturn_t nvmlDeviceGetGpuInstanceById(nvmlDevice_t d, unsigned id, nvmlGpuInstance_t *out)
    GET(out, 0, "instance_by_id", ID(d), id)
nvmlReturn_t nvmlDeviceCreateGpuInstance(nvmlDevice_t d, unsigned profile_id, nvmlGpuInstance_t *out)
    GET(out, 0, "create_instance", ID(d), profile_id)
nvmlReturn_t nvmlGpuInstanceDestroy(nvmlGpuInstance_t instance) DO("destroy_instance", ID(instance))

nvmlReturn_t nvmlDeviceCreateGpuInstanceWithPlacement(
    nvmlDevice_t d, unsigned profile_id, const nvmlGpuInstancePlacement_t *at, nvmlGpuInstance_t *out) {
    NEED(at);
    GET(out, 0, "create_instance_at", ID(d), profile_id, at->start, at->size)
}

nvmlReturn_t nvmlGpuInstanceGetInfo(nvmlGpuInstance_t instance, nvmlGpuInstanceInfo_t *out) {
    NEED(out);
    ASK("instance_info", ID(instance));
    *out = (nvmlGpuInstanceInfo_t){(nvmlDevice_t)v[0], v[1], v[2], {v[3], v[4]}};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpuInstanceGetComputeInstanceProfileInfo(
    nvmlGpuInstance_t instance, unsigned profile, unsigned engine, nvmlComputeInstanceProfileInfo_t *out) {
    NEED(out && profile < NVML_COMPUTE_INSTANCE_PROFILE_COUNT && !engine);
    ASK("compute_profile", ID(instance), profile);
    *out = (nvmlComputeInstanceProfileInfo_t){v[0], COUNTS};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpuInstanceGetComputeInstanceProfileInfoV(
    nvmlGpuInstance_t instance, unsigned profile, unsigned engine, nvmlComputeInstanceProfileInfo_v2_t *out) {
    NEED(out && profile < NVML_COMPUTE_INSTANCE_PROFILE_COUNT && !engine);
    NEED(out->version == nvmlComputeInstanceProfileInfo_v2);
    ASK("compute_profile", ID(instance), profile);
    *out = (nvmlComputeInstanceProfileInfo_v2_t){out->version, v[0], COUNTS};
    SET_NAME(out);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpuInstanceGetComputeInstanceRemainingCapacity(nvmlGpuInstance_t instance, unsigned id, unsigned *out)
    GET(out, 0, "compute_capacity", ID(instance), id)
nvmlReturn_t nvmlGpuInstanceGetComputeInstances(
    nvmlGpuInstance_t instance, unsigned profile_id, nvmlComputeInstance_t *out, unsigned *count)
    GET_HANDLES(out, count, "compute_instances", ID(instance), profile_id)
nvmlReturn_t nvmlGpuInstanceGetComputeInstanceById(nvmlGpuInstance_t instance, unsigned id, nvmlComputeInstance_t *out)
    GET(out, 0, "compute_instance_by_id", ID(instance), id)
nvmlReturn_t nvmlGpuInstanceCreateComputeInstance(nvmlGpuInstance_t instance, unsigned id, nvmlComputeInstance_t *out)
    GET(out, 0, "create_compute_instance", ID(instance), id)
nvmlReturn_t nvmlComputeInstanceDestroy(nvmlComputeInstance_t compute) DO("destroy_compute_instance", ID(compute))

nvmlReturn_t nvmlComputeInstanceGetInfo_v2(nvmlComputeInstance_t compute, nvmlComputeInstanceInfo_t *out) {
    NEED(out);
    ASK("compute_instance_info", ID(compute));
    *out = (nvmlComputeInstanceInfo_t){(nvmlDevice_t)v[0], (nvmlGpuInstance_t)v[1], v[2], v[3], {v[4], v[5]}};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMaxMigDeviceCount(nvmlDevice_t d, unsigned *out) GET(out, 0, "max_mig_devices", ID(d))
nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t d, unsigned index, nvmlDevice_t *out)
    GET(out, 0, "mig_device", ID(d), index)
nvmlReturn_t nvmlDeviceIsMigDeviceHandle(nvmlDevice_t d, unsigned *out) GET(out, 0, "is_mig_device", ID(d))
nvmlReturn_t nvmlDeviceGetDeviceHandleFromMigDeviceHandle(nvmlDevice_t d, nvmlDevice_t *out)
    GET(out, 0, "mig_device_info", ID(d))
nvmlReturn_t nvmlDeviceGetGpuInstanceId(nvmlDevice_t d, unsigned *out) GET(out, 0, "mig_device_ids", ID(d))
nvmlReturn_t nvmlDeviceGetComputeInstanceId(nvmlDevice_t d, unsigned *out) GET(out, 1, "mig_device_ids", ID(d))

nvmlReturn_t nvmlDeviceGetAttributes_v2(nvmlDevice_t d, nvmlDeviceAttributes_t *out) {
    NEED(out);
    ASK("mig_device_info", ID(d));
    *out = (nvmlDeviceAttributes_t){v[1], v[2], v[3], v[4], v[5], v[6], v[7], v[8], v[9]};
    return NVML_SUCCESS;
}
