/* Functions that the real library exports and the simulator does not model. They answer NOT_SUPPORTED. */
#define UNMODELLED(name) int name(void) { return 3; }

UNMODELLED(nvmlDeviceClearEccErrorCounts)
UNMODELLED(nvmlDeviceGetCpuAffinity)
UNMODELLED(nvmlDeviceGetMemoryErrorCounter)
UNMODELLED(nvmlDeviceGetNvLinkErrorCounter)
UNMODELLED(nvmlDeviceGetNvLinkRemoteDeviceType)
UNMODELLED(nvmlDeviceGetNvLinkRemotePciInfo_v2)
UNMODELLED(nvmlDeviceGetNvLinkVersion)
UNMODELLED(nvmlDeviceGetP2PStatus)
UNMODELLED(nvmlDeviceGetTopologyCommonAncestor)
UNMODELLED(nvmlDeviceResetMemoryLockedClocks)
UNMODELLED(nvmlDeviceSetMemoryLockedClocks)
UNMODELLED(nvmlGpuInstanceCreateComputeInstanceWithPlacement)
UNMODELLED(nvmlGpuInstanceGetComputeInstancePossiblePlacements)

#if BRANCH >= 550
UNMODELLED(nvmlDeviceGetNumaNodeId)
#endif
