"""Which CUDA runs on which driver and GPU."""

from __future__ import annotations

from dataclasses import dataclass

from ..._host.model.driver_support import NEWEST, support_for
from ..._host.model.gpu import listed
from ..._host.model.host import Host
from ..._host.model.plan import Plan
from ..._host.model.versions import branch_of, numeric

# Every toolkit of a major version runs from its first driver on.
_FIRST_DRIVER = {11: "450.80.02", 12: "525.60.13", 13: "580"}
# The driver branch that each toolkit came with. An older one cannot compile its PTX.
_PAIRED_BRANCH = {
    "11.4": 470,
    "11.8": 520,
    "12.0": 525,
    "12.1": 530,
    "12.2": 535,
    "12.3": 545,
    "12.4": 550,
    "12.5": 555,
    "12.6": 560,
    "12.8": 570,
    "12.9": 575,
    "13.0": 580,
    "13.1": 590,
    "13.2": 595,
    "13.3": 610,
    "13.4": 615,
    "13.5": 620,
}
# The last major version that builds for an architecture, and the first toolkit that does.
_LAST_MAJOR = {"Kepler": 11, "Maxwell, Pascal or Volta": 12}
_FIRST_TOOLKIT = {"Hopper": "11.8", "Ada": "11.8", NEWEST: "12.8"}


@dataclass(frozen=True)
class Foundation:
    """The driver and the GPUs that a host will have once the plan has run."""

    # A version, or only a branch.
    driver: str
    architectures: frozenset[str] = frozenset()
    # The plan brings this driver.
    is_new: bool = False
    # As the driver itself reports it, which only one that runs does.
    reported_cuda: str | None = None

    @property
    def cuda_major(self) -> int:
        if self.reported_cuda:
            return numeric(self.reported_cuda)[0]
        driver = numeric(self.driver)
        reached = (major for major, first in _FIRST_DRIVER.items() if driver >= numeric(first)[: len(driver)])
        return max(reached, default=min(_FIRST_DRIVER) - 1)

    def last_major_of(self, architecture: str) -> int:
        return min(self.cuda_major, _LAST_MAJOR.get(architecture, self.cuda_major))


def foundation_of(host: Host, coming: Plan) -> Foundation | None:
    """None if the host neither has a driver nor gets one."""
    present = host.driver.library or host.driver.on_disk or host.driver.loaded
    if (driver := coming.driver or present) is None:
        return None
    devices = host.device_ids if host.gpus else (each.device for each in host.pci if each.is_gpu)
    architectures = frozenset(support_for(device).architecture for device in devices if device)
    is_new = driver != present
    return Foundation(driver, architectures, is_new, host.driver.cuda if host.answers and not is_new else None)


def why_not_on(release: str, foundation: Foundation) -> str | None:
    """Why what is built with this toolkit would not run, with the toolkit that would do. It follows its subject."""
    major = numeric(release)[0]
    # Only a driver that runs can tell what a branch supports that is newer than the tables.
    is_known = foundation.reported_cuda or branch_of(foundation.driver) <= max(_PAIRED_BRANCH.values())
    if dropped := sorted(each for each in foundation.architectures if major > _LAST_MAJOR.get(each, major)):
        why = f"no longer supports this host's {listed(dropped)} GPUs"
    elif major > foundation.cuda_major and is_known:
        needed = f"driver {_FIRST_DRIVER[major]} or later" if major in _FIRST_DRIVER else "a newer driver"
        why = f"needs {needed}, and the host {'would have' if foundation.is_new else 'has'} {foundation.driver}"
    else:
        return None
    best = best_toolkit(foundation)
    return f"{why}." + f" CUDA {best} would do." * bool(best)


def best_toolkit(foundation: Foundation) -> str | None:
    last = min(map(foundation.last_major_of, foundation.architectures), default=foundation.cuda_major)
    paired = (each for each, branch in _PAIRED_BRANCH.items() if branch <= branch_of(foundation.driver))
    return max((each for each in paired if numeric(each)[0] <= last), key=numeric, default=None)


def limits_of(release: str, foundation: Foundation) -> tuple[str, ...]:
    """Of a toolkit that runs."""
    limits = [
        f"CUDA {release} cannot build for {each} GPUs, which then run only its PTX. That takes CUDA {first}."
        for each, first in _FIRST_TOOLKIT.items()
        if each in foundation.architectures and numeric(release) < numeric(first)
    ]
    if branch_of(foundation.driver) < (paired := _PAIRED_BRANCH.get(release, 0)):
        limits.append(
            f"Driver {foundation.driver} runs CUDA {release}'s binaries, but not its PTX or its newest features. "
            f"Those take driver {paired} or later."
        )
    return tuple(limits)
