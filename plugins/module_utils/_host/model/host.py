"""A host as observed."""

from __future__ import annotations

from dataclasses import dataclass

from .gpu import Gpu

NVIDIA = "10de"
PLATFORMS = ("lambda", "aws", "xe9680", "generic")
BACKENDS = ("auto", "nvml", "nvidia-smi")
DEFAULT_TIMEOUT = 120


@dataclass(frozen=True)
class PciDevice:
    """IDs are four lower-case hexadecimal digits."""

    address: str
    vendor: str
    device: str
    subsystem: str | None
    pci_class: str
    bound_to: str | None

    @property
    def is_gpu(self) -> bool:
        return self.vendor == NVIDIA and self.pci_class in ("0300", "0302")

    @property
    def is_nvswitch(self) -> bool:
        return self.vendor == NVIDIA and self.pci_class == "0680"


@dataclass(frozen=True)
class Platform:
    name: str = "generic"
    instance_type: str | None = None
    private_ip: str | None = None
    image: str | None = None  # dlami
    cloud_init: str | None = None  # running or done
    # What the instance type or server should have.
    expected_model: str | None = None
    expected_gpus: int | None = None
    expected_nvswitches: int | None = None
    minimum_driver: str | None = None
    # Whole sentences: what the PCI bus lacks, and why the host cannot be managed at all.
    shortfall: str | None = None
    unsupported: str | None = None


@dataclass(frozen=True)
class Driver:
    status: str = "absent"  # ok, absent, not_loaded, mismatch or unresponsive
    loaded: str | None = None
    on_disk: str | None = None
    library: str | None = None
    cuda: str | None = None
    kernel_module: str | None = None  # open or proprietary
    source: str | None = None
    pinned: str | None = None
    # What is wrong, unless the status is ok.
    error: str | None = None

    @property
    def awaits_reboot(self) -> bool:
        """Another module is on disk than is loaded, and it is the one that the libraries need."""
        return self.loaded is not None and self.on_disk not in (None, self.loaded) and self.library == self.on_disk


@dataclass(frozen=True)
class Fabric:
    nvswitches: int = 0
    required: bool = False
    manager_version: str | None = None
    manager_active: bool | None = None
    # Kernel modules that Fabric Manager needs here, and that are not loaded.
    missing_modules: tuple[str, ...] = ()


@dataclass(frozen=True)
class Host:
    platform: Platform = Platform()
    driver: Driver = Driver()
    fabric: Fabric = Fabric()
    # In PCI order, with those that the driver does not answer for.
    gpus: tuple[Gpu, ...] = ()
    pci: tuple[PciDevice, ...] = ()
    boot_id: str | None = None
    backend: str | None = None

    @property
    def answers(self) -> bool:
        return self.driver.status == "ok"

    def gpu_at(self, address: str) -> Gpu:
        return next(gpu for gpu in self.gpus if gpu.pci_address == address)

    def busy_reasons(self) -> tuple[str, ...]:
        return tuple(f"{gpu.label} {gpu.why_busy()}" for gpu in self.gpus if gpu.busy)
