"""The operating system around the driver, as observed."""

from __future__ import annotations

from dataclasses import dataclass, field

from ...._host.model.packages import Installed
from ...._host.model.system import Distribution, Kernel
from ...._packages.model import Target

FABRIC_MODULES_FILE = "/etc/modules-load.d/gpufleet-nvidia-fabric.conf"
# The options that the loaded module was given, once the file has others. A reboot clears it.
LOADED_OPTIONS_FILE = "/run/gpufleet-nvidia-options.loaded"

# Units of the driver's own packages. They stop for a reload without being listed in stop_services.
OWN_SERVICES = ("nvidia-fabricmanager", "nvidia-imex", "nvidia-persistenced")


@dataclass(frozen=True)
class System:
    distribution: Distribution
    running: Kernel
    next_boot: Kernel
    installed: Installed = field(default_factory=Installed)
    # runfile, gpu-operator, unpackaged or unknown, if the driver is not a package manager's.
    foreign_owner: str | None = None
    # Whether the package manager is able to keep a pin: dnf needs a plugin.
    can_pin: bool = True
    # Our files' contents by path, for those that exist.
    files: dict[str, str] = field(default_factory=dict)
    # Those that the loaded module shows, without their "NVreg_".
    parameters: dict[str, str] = field(default_factory=dict)
    fabric_service: str = "nvidia-fabricmanager"
    fabric_enabled: bool = False
    has_subnet_manager: bool = False
    # Secure Boot would reject a module that DKMS builds. It is looked up only where one may have to be built.
    signed_only: bool = False

    @property
    def kernels(self) -> tuple[Kernel, ...]:
        """Those that need a module."""
        return (self.running,) if self.next_boot.release == self.running.release else (self.running, self.next_boot)

    @property
    def flavour(self) -> str | None:
        module = self.installed.module
        return ("open" if module.is_open else "proprietary") if module else self.running.flavour

    @property
    def driver(self) -> Target | None:
        """The one that the packages amount to."""
        version, source = self.installed.version, self.installed.source
        return Target(version, source, self.flavour or "proprietary") if version and source else None


@dataclass(frozen=True)
class Toolchain:
    """What decides whether a module that DKMS builds will compile and load."""

    secure_boot: bool = False
    signing_key: str | None = None
    # None: the key exists, but there is no mokutil to ask.
    key_enrolled: bool | None = False
    # Major versions of gcc.
    kernel_compiler: int | None = None
    compilers: frozenset[int] = frozenset()


@dataclass(frozen=True)
class Blocker:
    """A process that keeps the module from unloading, and is not a job."""

    description: str
    service: str | None
