"""What a benchmark runs on, and what it measures there."""

from __future__ import annotations

import statistics
from collections.abc import Iterator
from dataclasses import dataclass

from ..._host.model.gpu import Gpu, MigDevice


@dataclass(frozen=True)
class Device:
    """A whole GPU, or a MIG device of it."""

    gpu: Gpu
    mig: MigDevice | None = None

    @property
    def uuid(self) -> str:
        return (self.mig.uuid if self.mig else self.gpu.uuid) or ""

    @property
    def label(self) -> str:
        return f"{self.gpu.label} MIG {self.mig.index} ({self.mig.profile})" if self.mig else self.gpu.label

    @property
    def shape(self) -> str:
        """Equal for devices that are made alike. The compute instances of one GPU instance share its memory."""
        if self.mig is None:
            return f"{self.gpu.device_id} whole"
        sharing = sum(other.gpu_instance_id == self.mig.gpu_instance_id for other in self.gpu.mig_devices)
        return f"{self.gpu.device_id} {self.mig.profile}/{sharing}"


def devices_of(gpu: Gpu) -> Iterator[Device]:
    if not gpu.mig.current:
        yield Device(gpu)
    yield from (Device(gpu, mig) for mig in gpu.mig_devices)


@dataclass(frozen=True)
class Metric:
    name: str
    unit: str
    higher_is_better: bool = True
    # Measures a path that the devices share, so it depends on their number and on how the host is wired.
    shared: bool = False


MEMORY_BANDWIDTH = Metric("memory_bandwidth", "GB/s")
HOST_TO_DEVICE = Metric("host_to_device", "GB/s", shared=True)
COMPUTE = Metric("compute", "Gop/s")


@dataclass(frozen=True)
class Series:
    device: Device
    metric: Metric
    samples: tuple[float, ...]
    # What the device's memory or link could carry at most, and the least that a sound device reaches.
    peak: float | None = None
    floor: float | None = None

    @property
    def median(self) -> float:
        return statistics.median(self.samples)
