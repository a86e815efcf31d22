"""What a maintenance may do to a host's packages and kernel."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from ..._host.model.consent import Consent
from ..._host.model.system import Distribution
from ..._host.model.versions import numeric
from ..._packages.model import PackageChange, Upgrade, Withheld

RESOURCE = "updates"
# The target of steps. It is no package's name.
KERNEL = "next kernel"
_DEB_IMAGE = re.compile(r"linux-image-(?:unsigned-)?(\d.*?)(?:-unsigned)?")
_RPM_IMAGE = re.compile(r"kernel(?:[\d.]*|-core|-64k-core|-rt-core|-uek-core)")
# Each kernel has its own of these, so they can be added and taken away again without touching any other package.
_DEB_PART = re.compile(r"linux-.*\d+\.\d+\.\d+")
_RPM_PART = re.compile(r"kernel(?:[\d.]*|-64k|-rt|-uek)(?:-core|-devel|-modules(?:-core|-extra)?)?")
_OF_SCHEDULER = re.compile(
    r"(.*-)?(lib)?slurm.*|kube(let|adm|ctl)(-.*)?|kubernetes.*|k3s.*|rke2.*"
    r"|openpbs.*|pbspro.*|(ht)?condor(-.*)?|gridengine.*|lsf-.*"
)


@dataclass(frozen=True)
class WantedUpdates:
    # The value of gpu_maintain_upgrade.
    scope: str
    kernel: str | None
    has_scheduler: bool
    freezes_toolkit: bool
    always_reboots: bool
    consent: Consent
    # The packages of what lies above the driver, with their versions.
    frozen: Mapping[str, str] = field(default_factory=dict, hash=False)


@dataclass(frozen=True)
class NewKernel:
    release: str
    # Its own packages, without those that make the host follow the newest kernel.
    packages: tuple[PackageChange, ...]


@dataclass(frozen=True)
class Module:
    """How a kernel gets what its boot takes: a module for the installed driver, and the host's other modules."""

    release: str
    # Headers and tools, or prebuilt modules.
    needs: Mapping[str, str | None] = field(hash=False)
    is_for_driver: bool = True
    # The other modules that it has yet to get.
    others: tuple[str, ...] = ()


@dataclass(frozen=True)
class Update:
    """A kernel is installed first and alone, so that it can be removed again if it gets no module."""

    upgrade: Upgrade | None = field(hash=False)
    kernel: NewKernel | None = None
    module: Module | None = None
    # The kernel that the boot loader is to be set to.
    default: str | None = None
    changes: tuple[PackageChange, ...] = ()
    # What the plan leaves out, and what the package manager does.
    left: tuple[Withheld, ...] = ()
    withheld: tuple[Withheld, ...] = ()
    will_reboot: bool = False

    @property
    def begins_with_kernel(self) -> bool:
        return bool(self.kernel or self.module or self.default)


def is_of_scheduler(name: str) -> bool:
    return _OF_SCHEDULER.fullmatch(name) is not None


def is_rpm_part(name: str) -> bool:
    return _RPM_PART.fullmatch(name) is not None


def flavour_of(release: str) -> str:
    return "".join(letter for letter in release if letter.isalpha())


def supersedes(release: str, other: str) -> bool:
    """A host may follow several lines of kernels, such as Ubuntu's first and its HWE one, and boots only one."""
    return flavour_of(release) == flavour_of(other) and numeric(release) > numeric(other)


def new_kernel(
    changes: Sequence[PackageChange], distribution: Distribution, boots: Callable[[str], bool] = bool
) -> NewKernel | None:
    """The newest that these changes bring. One that the host `boots` goes before the others."""
    if distribution.family != "rpm":
        parts = tuple(change for change in changes if change.before is None and _DEB_PART.match(change.name))
        releases = [found[1] for part in parts if (found := _DEB_IMAGE.fullmatch(part.name))]
    else:
        parts = tuple(change for change in changes if change.after and _RPM_PART.fullmatch(change.name))
        releases = [
            f"{(part.after or '').rpartition(':')[2]}.{distribution.architecture}{'+64k' * ('64k' in part.name)}"
            for part in parts
            if _RPM_IMAGE.fullmatch(part.name)
        ]
    best = max(releases, key=lambda each: (boots(each), "64k" in each, numeric(each)), default=None)
    return NewKernel(best, parts) if best else None
