"""The names of all checks, for what must know them and runs none."""

from __future__ import annotations

CHECKS = (
    *("gpu_count", "driver", "fabric", "cuda", "mig"),
    *("recovery", "fabric_health", "nvlink", "pcie"),
    *("ecc", "sram", "row_remapping", "retired_pages", "repairs", "inforom", "slowdown", "license"),
    *("xid", "sxid", "rdma", "gpudirect", "acs", "iommu"),
)
