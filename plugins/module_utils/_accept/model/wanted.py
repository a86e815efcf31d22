"""The acceptance that is asked for, and its stages."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

HEALTH, RDMA, SPEED, BURN, WITHIN, DCGM = "health", "rdma", "speed", "burn", "within_host", "dcgm"
PAIRS, TOGETHER = "pairs", "together"
STAGES = (HEALTH, RDMA, SPEED, BURN, WITHIN, DCGM, PAIRS, TOGETHER)
# By level: well over the longest times that are reported for eight GPUs.
DCGM_SECONDS = {1: 600, 2: 1800, 3: 5400, 4: 14_400}


@dataclass(frozen=True)
class Acceptance:
    """Each field is the variable gpu_accept_NAME."""

    pytorch: str | None
    backend: str
    environment: Mapping[str, str] | None
    burn_seconds: int
    message_mib: int | None
    port: int
    timeout: int
    tolerance: float
    dcgm_level: int | None

    @property
    def uses_gpus(self) -> bool:
        return self.backend == "nccl"
