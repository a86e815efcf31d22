"""The names of the health checks, in their order."""

GPU_CHECKS = ("nvlink", "pcie", "ecc", "row_remapping", "retired_pages", "slowdown")
CHECKS = ("gpu_count", "driver", "fabric", "cuda", "mig", *GPU_CHECKS, "xid")
