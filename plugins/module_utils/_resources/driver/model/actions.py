"""What the steps of a driver plan tell the applier to do."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from ...._host.model.packages import Package
from ...._packages.model import PackageChange, PackageRequest, Target

PACKAGE_CACHE = "/var/cache/gpufleet"


@dataclass(frozen=True)
class AddRepository:
    """Keep the repository that the plan has tried out."""


@dataclass(frozen=True)
class AddEpel:
    """Install EPEL's release package, and plan again with what EPEL offers."""


@dataclass(frozen=True)
class FinishInterrupted:
    """Configure the packages that dpkg left half done."""


@dataclass(frozen=True)
class CachePackages:
    """Download the packages of the driver that is about to be replaced."""

    driver: Target
    packages: tuple[Package, ...]


@dataclass(frozen=True)
class Transact:
    request: PackageRequest = field(hash=False)
    changes: tuple[PackageChange, ...]
    # None removes the driver.
    target: Target | None


@dataclass(frozen=True)
class Pin:
    """Pin the installed packages, and these others for the day that somebody installs them."""

    others: Mapping[str, str] = field(hash=False)


@dataclass(frozen=True)
class Unpin:
    # The packages that stay held, as they were before the pin.
    held: tuple[str, ...] = ()


@dataclass(frozen=True)
class Build:
    target: Target
    kernels: tuple[str, ...]


@dataclass(frozen=True)
class WriteFile:
    path: str
    # None removes it.
    content: str | None


@dataclass(frozen=True)
class RebuildInitramfs:
    kernels: tuple[str, ...]


@dataclass(frozen=True)
class Load:
    version: str


@dataclass(frozen=True)
class Reload:
    # None only unloads.
    version: str | None
    stop_services: tuple[str, ...]


@dataclass(frozen=True)
class EnableFabricManager:
    pass


@dataclass(frozen=True)
class RenewFabric:
    """Reset all GPUs in one command, start Fabric Manager, and put the layout and settings back."""


@dataclass(frozen=True)
class AwaitFabric:
    """Start Fabric Manager if it is not running, and wait until CUDA can use the GPUs."""
