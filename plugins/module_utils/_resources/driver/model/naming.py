"""What each source calls the packages of a compute driver, branch by branch. {b} stands for the branch."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True)
class Names:
    """Dependencies are left out, unless they are loose enough to arrive at another version."""

    open_module: str
    proprietary_module: str | None
    libraries: tuple[str, ...]
    # Installed where the version has them.
    tools: tuple[str, ...] = ()
    # The part of Fabric Manager that has the driver's version, and the part that has its own.
    fabric_manager: str | None = None
    fabric_daemon: str | None = None
    fabric_tools: tuple[str, ...] = ()
    # IMEX is never added, but follows the driver where it is installed.
    imex: tuple[str, ...] = ()
    # Tools that the source releases under versions of their own.
    own_tools: tuple[str, ...] = ()

    def module(self, flavour: str) -> str | None:
        return self.open_module if flavour == "open" else self.proprietary_module


_DAEMONS = ("nvidia-persistenced", "nvidia-modprobe")
_NVIDIA_UBUNTU = Names(
    "nvidia-dkms-{b}-open",
    "nvidia-dkms-{b}",
    ("libnvidia-compute-{b}",),
    ("nvidia-utils-{b}", "nvidia-compute-utils-{b}", *_DAEMONS),
    "nvidia-fabricmanager-{b}",
    fabric_tools=("libnvidia-nscq-{b}",),
)
# Branches before 550 lack nvidia-driver-cuda, and once installed cannot be told from Debian's own packages.
_NVIDIA_DEBIAN = replace(
    _NVIDIA_UBUNTU,
    open_module="nvidia-kernel-open-dkms",
    proprietary_module="nvidia-kernel-dkms",
    libraries=("nvidia-driver-cuda",),
    tools=_DAEMONS,
)
_NVIDIA_RPM = replace(
    _NVIDIA_DEBIAN,
    open_module="kmod-nvidia-open-dkms",
    proprietary_module="kmod-nvidia-latest-dkms",
    fabric_manager="nvidia-fabric-manager",
)
_SERVER = replace(
    _NVIDIA_UBUNTU,
    open_module="nvidia-dkms-{b}-server-open",
    proprietary_module="nvidia-dkms-{b}-server",
    libraries=("libnvidia-compute-{b}-server", "nvidia-utils-{b}-server"),
    tools=("nvidia-compute-utils-{b}-server",),
)
_DEBIAN = Names(
    "nvidia-open-kernel-dkms",
    "nvidia-kernel-dkms",
    ("libnvidia-ml1", "libcuda1", "nvidia-smi"),
    ("firmware-nvidia-gsp",),
    own_tools=_DAEMONS,
)

# Fabric Manager and its siblings lose their suffix at 580, and the driver at 590.
_AT_580 = {"fabric_manager": "nvidia-fabricmanager", "fabric_tools": ("libnvidia-nscq",), "imex": ("nvidia-imex",)}
_AT_590 = {"open_module": "nvidia-dkms-open", "proprietary_module": "nvidia-dkms", "libraries": ("libnvidia-compute",)}
# At 620 the proprietary module ends, and Fabric Manager and IMEX split into a daemon and a library.
_AT_620 = {"proprietary_module": None, "fabric_daemon": "nvidia-fabricmanager-direct"}
_AT_620_DEB = {**_AT_620, "fabric_manager": "libnvidia-fmdrv1", "imex": ("libnvidia-imex1", "nvidia-imex-direct")}
_AT_620_RPM = {**_AT_620, "fabric_manager": "libnvidia-fmdrv", "imex": ("libnvidia-imex", "nvidia-imex-direct")}

# By source and family of distributions: the first names, and what changes from each branch on.
_TABLE: dict[tuple[str, str], tuple[Names, dict[int, Mapping[str, Any]]]] = {
    ("nvidia", "ubuntu"): (_NVIDIA_UBUNTU, {580: {**_AT_580, "tools": _DAEMONS}, 590: _AT_590, 620: _AT_620_DEB}),
    ("nvidia", "debian"): (_NVIDIA_DEBIAN, {580: _AT_580, 620: _AT_620_DEB}),
    ("nvidia", "rpm"): (_NVIDIA_RPM, {580: _AT_580, 620: _AT_620_RPM}),
    ("ubuntu", "ubuntu"): (_SERVER, {}),
    ("lambda", "ubuntu"): (_SERVER, {}),
    ("debian", "debian"): (_DEBIAN, {}),
}

SOURCE_TITLES = {
    "nvidia": "NVIDIA's repository",
    "ubuntu": "Ubuntu's archive",
    "lambda": "Lambda's repository",
    "debian": "Debian's archive",
    "runfile": "NVIDIA's .run installer",
    "gpu-operator": "the Kubernetes GPU Operator",
    "unpackaged": "something other than a package, such as the host's image",
    "unknown": "something other than a known package",
}


def sources_for(family: str) -> list[str]:
    return [source for source, served in _TABLE if served == family]


def names_for(source: str, family: str, branch: int) -> Names:
    names, renames = _TABLE[source, family]
    for since, changes in renames.items():
        if branch >= since:
            names = replace(names, **changes)

    def filled(value: str | tuple[str, ...] | None) -> Any:
        if isinstance(value, tuple):
            return tuple(name.format(b=branch) for name in value)
        return value and value.format(b=branch)

    return Names(**{part: filled(value) for part, value in vars(names).items()})
