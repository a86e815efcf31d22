"""A host as observed."""

from __future__ import annotations

from dataclasses import dataclass

from .gpu import Gpu

NVIDIA = "10de"
DISPLAY = "0300"
PLATFORMS = ("lambda", "aws", "xe9680", "generic")
BACKENDS = ("auto", "nvml", "nvidia-smi")
DEFAULT_TIMEOUT = 120
# The sources of a driver that is not the package manager's.
RUNFILE, GPU_OPERATOR, UNPACKAGED = FOREIGN_SOURCES = ("runfile", "gpu-operator", "unpackaged")


@dataclass(frozen=True)
class PciDevice:
    """IDs are four lower-case hexadecimal digits."""

    address: str
    vendor: str
    device: str
    subsystem: str | None
    pci_class: str
    bound_to: str | None
    # It is a part of another function, for a guest.
    is_virtual: bool = False
    # The lanes of the port that it sits in, which a guest is not shown.
    port_width: int | None = None

    @property
    def is_gpu(self) -> bool:
        return self.vendor == NVIDIA and self.pci_class in (DISPLAY, "0302") and not self.is_virtual

    @property
    def is_nvswitch(self) -> bool:
        return self.vendor == NVIDIA and self.pci_class == "0680"


@dataclass(frozen=True)
class Platform:
    name: str = "generic"
    instance_type: str | None = None
    private_ip: str | None = None
    image: str | None = None  # dlami or wsl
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
class DriverState:
    status: str = "absent"  # ok, absent, not_loaded, starting, mismatch, unreadable or unresponsive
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
    def is_foreign(self) -> bool:
        return self.source in FOREIGN_SOURCES

    @property
    def is_starting(self) -> bool:
        """The GPU Operator has yet to bring it up, and is not late."""
        return self.status == "starting"

    @property
    def is_unseen(self) -> bool:
        """A preview knows the host only by its instance type."""
        return self.status == "unseen"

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
    # It has stopped since the GPUs were last reset, and they are of a kind that must be reset before it starts again.
    needs_reset: bool = False


@dataclass(frozen=True)
class Means:
    """What advice can count on."""

    has_systemd: bool = True
    # It is a system whose driver packages this collection knows.
    has_packages: bool = True
    # As an administrator types it. None: there is none.
    nvidia_smi: str | None = "nvidia-smi"


@dataclass(frozen=True)
class Host:
    platform: Platform = Platform()
    driver: DriverState = DriverState()
    fabric: Fabric = Fabric()
    # In PCI order, with those that the driver does not answer for.
    gpus: tuple[Gpu, ...] = ()
    pci: tuple[PciDevice, ...] = ()
    boot_id: str | None = None
    backend: str | None = None
    # It is being made into an image. Its `pci` and `fabric` are those of the machines that are to boot it.
    is_image: bool = False
    means: Means = Means()
    # The release of the kernel that it runs.
    kernel: str | None = None

    @property
    def answers(self) -> bool:
        return self.driver.status == "ok"

    @property
    def working_gpus(self) -> tuple[Gpu, ...]:
        """Those that are meant for this host's own work, whether or not they are fit for it."""
        return tuple(gpu for gpu in self.gpus if not gpu.set_aside)

    @property
    def device_ids(self) -> frozenset[str]:
        return frozenset(gpu.device_id or "" for gpu in self.working_gpus)

    def gpu_at(self, address: str) -> Gpu:
        return next(gpu for gpu in self.gpus if gpu.pci_address == address)

    def busy_reasons(self) -> tuple[str, ...]:
        return tuple(f"{gpu.label} {gpu.why_busy()}" for gpu in self.gpus if gpu.busy)
