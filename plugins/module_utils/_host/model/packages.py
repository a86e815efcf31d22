"""Packages, and which of them make up a driver. The same rules serve for deb and RPM."""

from __future__ import annotations

import fnmatch
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from .versions import is_version, upstream_of

# Every name that may belong to a driver has one of these in it.
NAME_PARTS = (
    *("nvidia", "cuda-drivers", "libcuda1", "libcudadebugger1", "libnvcuvid", "libnvoptix"),
    *("libnvsdm", "libxnvctrl", "nvlink5"),
)

_MODULE = re.compile(r"nvidia-dkms|nvidia-(open-)?kernel-(open-)?dkms|kmod-nvidia")
_LIBRARY = re.compile(r"libnvidia-compute|libnvidia-ml1?$|nvidia-driver-(NVML|common)$")
_FABRIC_MANAGER = re.compile(r"nvidia-fabric-?manager(-\d{3})?$|libnvidia-fmdrv1?$")
_TOOL = re.compile(r"nvidia-(settings|modprobe|persistenced|xconfig|libXNVCtrl)|libxnvctrl")
_FOLLOWER = re.compile(
    r"linux-(modules|objects|signatures)-nvidia-(\d|[a-z-]*\d{3})|nvidia-firmware-\d{3}.*-\d{3}\.\d"
    r"|nvidia-(fabricmanager|imex)(-direct|$)"
)
DAEMON = re.compile(r"nvidia-(fabricmanager|imex)-direct")
_BRANCH_SUFFIX = re.compile(r"-(\d{3})(?=-|$)")


def matcher(globs: Sequence[str]) -> Callable[[str], object]:
    return re.compile("|".join(map(fnmatch.translate, globs))).match


@dataclass(frozen=True)
class Package:
    # With ":i386" or ".i686" for the 32-bit twin of a library.
    name: str
    # In full, with any epoch and revision.
    version: str
    source: str = "nvidia"
    # Names only. Alternatives and conflicts that depend on a version are left out.
    depends: frozenset[str] = frozenset()
    provides: frozenset[str] = frozenset()
    conflicts: frozenset[str] = frozenset()
    # Of a prebuilt kernel module: the version of the driver that it belongs to.
    serves: str | None = None
    # Of an installed package.
    configured: bool = True
    held: bool = False
    # Of a package that dnf offers.
    repository: str = ""

    @property
    def upstream(self) -> str:
        return upstream_of(self.version)

    @property
    def base_name(self) -> str:
        return self.name.removesuffix(":i386").removesuffix(".i686")

    @property
    def is_versioned(self) -> bool:
        """It is released with the driver, under the driver's version. The container toolkit, for one, is not."""
        return (
            is_version(self.upstream)
            and any(part in self.name for part in NAME_PARTS)
            and not re.match(r"nvidia-driver-(pinning|assistant|local-repo)|nvidia-firmware-.*\.\d", self.name)
        )

    @property
    def is_tool(self) -> bool:
        """Distributions release these apart from the driver, under versions that look like a driver's."""
        return _TOOL.match(self.name) is not None

    @property
    def is_desktop_tool(self) -> bool:
        return self.is_tool and self.name not in ("nvidia-persistenced", "nvidia-modprobe")

    @property
    def is_follower(self) -> bool:
        """It serves one driver, and goes when that driver goes, but has a version of another kind."""
        return not self.is_versioned and _FOLLOWER.match(self.name) is not None

    @property
    def is_daemon(self) -> bool:
        """From 620 on, Fabric Manager and IMEX have versions of their own, and an upgrade would restart them."""
        return DAEMON.fullmatch(self.name) is not None

    @property
    def successor(self) -> int | None:
        """The branch that this package installs in place of its own, if it is an empty transitional one."""
        own = _BRANCH_SUFFIX.search(self.name)
        others = (_BRANCH_SUFFIX.search(name) for name in self.depends if "nvidia" in name)
        return next((int(other[1]) for other in others if own and other and other[1] != own[1]), None)

    @property
    def is_module(self) -> bool:
        return self._plays(_MODULE)

    @property
    def is_library(self) -> bool:
        return self._plays(_LIBRARY) and self.name == self.base_name

    @property
    def is_fabric_manager(self) -> bool:
        """The part of Fabric Manager that must have the driver's version."""
        return self._plays(_FABRIC_MANAGER)

    @property
    def is_open(self) -> bool:
        return "open" in self.base_name.split("-")

    @property
    def stem(self) -> str:
        """What the package has in common with its counterparts in other branches, flavours and sources."""
        name = re.sub(r"-(\d{3}|server|open|latest)(?=-|$)", "", self.base_name)
        return {"cuda-drivers": "nvidia"}.get(name, name.replace("fabric-manager", "fabricmanager"))

    def clashes_with(self, other: Package) -> bool:
        return self.base_name != other.base_name and bool(
            self.conflicts & {other.name, *other.provides} or other.conflicts & {self.name, *self.provides}
        )

    def _plays(self, role: re.Pattern[str]) -> bool:
        return self.is_versioned and self.successor is None and role.match(self.base_name) is not None


@dataclass(frozen=True)
class Installed:
    """The installed packages that matter here: the driver's, the kernel's and the build tools."""

    packages: tuple[Package, ...] = ()
    # Versions by package name, as our pin or the version locks have them.
    pin: Mapping[str, str] = field(default_factory=dict)
    # The package manager was stopped halfway, over whichever package.
    interrupted: bool = False

    @property
    def members(self) -> tuple[Package, ...]:
        return tuple(package for package in self.packages if package.is_versioned)

    @property
    def holdable(self) -> tuple[Package, ...]:
        return tuple(package for package in self.packages if package.is_versioned or package.is_daemon)

    @property
    def module(self) -> Package | None:
        return next((package for package in self.packages if package.is_module), None)

    @property
    def library(self) -> Package | None:
        return next((package for package in self.packages if package.is_library), None)

    @property
    def fabric_manager(self) -> Package | None:
        return next((package for package in self.packages if package.is_fabric_manager), None)

    @property
    def version(self) -> str | None:
        leader = self.module or self.library
        return leader.upstream if leader else None

    @property
    def source(self) -> str | None:
        leader = self.module or self.library
        return leader.source if leader else None

    @property
    def uses_dkms(self) -> bool:
        return self.module is not None and "dkms" in self.module.name

    @property
    def pinned(self) -> str | None:
        counts = Counter(upstream_of(version) for version in self.pin.values())
        return counts.most_common(1)[0][0] if counts else None

    def get(self, name: str) -> Package | None:
        return next((package for package in self.packages if package.name == name), None)

    def to_pin(self) -> tuple[Package, ...]:
        """All but the desktop's tools, where a distribution releases those on their own."""
        return tuple(each for each in self.holdable if not each.is_desktop_tool or each.upstream == self.version)
