"""Structures of `nvml.h` that some accepted releases of nvidia-ml-py lack, or declare wrongly."""

from __future__ import annotations

from ctypes import Structure, c_ubyte, c_uint, c_ulonglong, sizeof
from typing import Any, TypeVar

S = TypeVar("S", bound=Structure)
_FABRIC: list[Any] = [("clusterUuid", c_ubyte * 16), ("status", c_uint), ("cliqueId", c_uint), ("state", c_ubyte)]
_FABRIC_V2 = [("version", c_uint), *_FABRIC, ("healthMask", c_uint)]
_SRAM_COUNTERS = (
    *(f"{span}{kind}" for span in ("aggregate", "volatile") for kind in ("UncParity", "UncSecDed", "Cor")),
    *(f"aggregateUncBucket{unit}" for unit in ("L2", "Sm", "Pcie", "Mcu", "Other")),
)


class ProcessInfo(Structure):
    C_NAME = "nvmlProcessInfo_t"
    _fields_ = (
        ("pid", c_uint),
        ("usedGpuMemory", c_ulonglong),
        ("gpuInstanceId", c_uint),
        ("computeInstanceId", c_uint),
    )


class FabricInfo(Structure):
    C_NAME = "nvmlGpuFabricInfo_t"
    _fields_ = _FABRIC


class FabricInfoV2(Structure):
    C_NAME = "nvmlGpuFabricInfo_v2_t"
    _fields_ = _FABRIC_V2


class FabricInfoV3(Structure):
    C_NAME = "nvmlGpuFabricInfo_v3_t"
    _fields_ = (*_FABRIC_V2, ("healthSummary", c_ubyte))


class SramStatus(Structure):
    C_NAME = "nvmlEccSramErrorStatus_v1_t"
    _fields_ = (("version", c_uint), *((name, c_ulonglong) for name in _SRAM_COUNTERS), ("bThresholdExceeded", c_uint))


class RepairStatus(Structure):
    C_NAME = "nvmlRepairStatus_v1_t"
    _fields_ = (("version", c_uint), ("bChannelRepairPending", c_uint), ("bTpcRepairPending", c_uint))


def versioned(kind: type[S], version: int) -> S:
    return kind(version=sizeof(kind) | version << 24)
