"""The CUDA toolkits of a host, and which packages make up one."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from ..._host.model.packages import Package

LINK = "/usr/local/cuda"
PROFILE = "/etc/profile.d/gpufleet-cuda.sh"
GLOBS = ("cuda-*", "libcu*-[0-9]*", "libnpp*", "libnv*-[0-9]*", "gds-tools-*")
# cuda-compat has the driver's version, and `cuda-13-0`, cuda-runtime and cuda-demo-suite bring a driver.
_COMPONENT = re.compile(
    r"(?:cuda-(?!compat|runtime|demo|\d)|libcu(?!dnn|tensor)|libnpp|libnv(?!idia)|gds-tools).*?-?(\d\d)-(\d\d?)"
    r"(?:-config-common)?"
)
_SHARED = re.compile(r"cuda-toolkit(-\d+)?-config-common")
_PROFILE_TEXT = """\
# Managed by gpufleet.nvidia, format 1: CUDA {release}.
case ":$PATH:" in
*:/usr/local/cuda/bin:*) ;;
*) export PATH="/usr/local/cuda/bin:$PATH" ;;
esac
"""


@dataclass(frozen=True)
class Toolkits:
    # Of all toolkits.
    packages: tuple[Package, ...] = ()
    # The releases that have an nvcc, from a package or not.
    with_nvcc: tuple[str, ...] = ()
    # Where /usr/local/cuda leads, if it is a link.
    link: str | None = None
    # It is an alternative that somebody has set, so that no package moves it.
    is_link_set: bool = False
    is_folder: bool = False
    profile: str | None = None
    # The version of libcuda in each of cuda-compat's folders that is on the loader's path.
    compat: Mapping[str, str] = field(default_factory=dict)

    @property
    def linked(self) -> str | None:
        found = re.fullmatch(rf"{LINK}-(\d+\.\d+)", self.link or "")
        return found[1] if found else None

    @property
    def managed(self) -> str | None:
        """The release that an earlier run has set up."""
        found = re.search(r"format 1: CUDA (\d+\.\d+)\.$", self.profile or "", re.M)
        return found[1] if found else None

    def members(self, *releases: str | None) -> tuple[Package, ...]:
        """With the packages that all toolkits share."""
        own = [each for each in self.packages if release_of(each.name) in set(releases) - {None}]
        return (*own, *(each for each in self.packages if own and is_shared(each.name)))

    def is_unpackaged(self, release: str) -> bool:
        """As on a Deep Learning AMI. Packages would be written over its files."""
        return release in self.with_nvcc and f"cuda-nvcc-{_suffix(release)}" not in {p.name for p in self.packages}

    def is_whole(self, release: str) -> bool:
        members = self.members(release)
        has_all = metapackage(release) in {each.name for each in members} and all(each.configured for each in members)
        return has_all or self.is_unpackaged(release)


@dataclass(frozen=True)
class SetLink:
    folder: str
    # False leaves it to the packages again, if they then choose this folder.
    stays: bool = True


@dataclass(frozen=True)
class DropLink:
    folder: str


@dataclass(frozen=True)
class WriteProfile:
    # None removes it.
    text: str | None


def release_of(name: str) -> str | None:
    """13.0 for a package of that toolkit."""
    found = _COMPONENT.fullmatch(name)
    return f"{found[1]}.{found[2]}" if found else None


def is_shared(name: str) -> bool:
    return _SHARED.fullmatch(name) is not None


def pinned_release(pin: Iterable[str]) -> str | None:
    return next(filter(None, map(release_of, pin)), None)


def metapackage(release: str) -> str:
    return f"cuda-toolkit-{_suffix(release)}"


def folder_of(release: str) -> str:
    return f"{LINK}-{release}"


def profile_for(release: str) -> str:
    return _PROFILE_TEXT.format(release=release)


def _suffix(release: str) -> str:
    return release.replace(".", "-")
