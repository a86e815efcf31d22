"""A plan: what would change, what that interrupts, and what stands in the way."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import ClassVar, Literal, TypeVar

from .errors import Deferred, Refused

T = TypeVar("T")
Interrupts = Literal["nothing", "device", "host"]


@dataclass(frozen=True)
class Step:
    resource: str
    target: str
    summary: str
    interrupts: Interrupts = "nothing"
    # What the resource's applier is to do. None: the step is foreseen, and planned again once the device can answer.
    action: object = None
    # It changes the GPUs or the driver, and so gets a canary and a health check.
    disturbs: ClassVar[bool] = True
    # The devices' UUIDs or the driver's files will be others afterwards.
    renames_devices: ClassVar[bool] = False
    # It only stages something. What it `interrupts` is left to the reboot, which is a step of its own.
    is_staging: ClassVar[bool] = False
    # It wipes the GPUs' layout and settings, which a later run must put back if this one is cut off.
    resets_gpus: ClassVar[bool] = False

    def describe(self) -> dict[str, str]:
        return {name: getattr(self, name) for name in ("resource", "target", "summary", "interrupts")}


class HarmlessStep(Step):
    disturbs = False


class StagingStep(Step):
    is_staging = True


class RenamingStep(Step):
    renames_devices = True


class ResettingStep(RenamingStep):
    resets_gpus = True


@dataclass(frozen=True)
class RebootNeed:
    """A change that takes effect only at a reboot."""

    # Names the change from run to run, so that no change gets two reboots: "ecc 0000:19:00.0 off".
    key: str
    # It follows "reboots for", as in "kernel 6.8.0-90".
    reason: str
    # The host is seen to be waiting for the reboot, rather than expected to once the steps have run.
    staged: bool
    # The label of the GPU that it is about.
    gpu: str | None = None


@dataclass(frozen=True)
class Difference:
    """One line of `--diff`."""

    target: str
    before: str
    after: str


@dataclass(frozen=True)
class Plan:
    steps: tuple[Step, ...] = ()
    reboots: tuple[RebootNeed, ...] = ()
    refusals: tuple[str, ...] = ()
    deferrals: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    differences: tuple[Difference, ...] = ()
    # Rests on the catalogue or on stale data, and is checked again before it is applied.
    provisional: bool = False
    # What was asked for and cannot be had, though the rest is done. The host then ends as refused.
    shortfalls: tuple[str, ...] = ()
    # The driver that gpu_driver_version comes to, and "open" or "proprietary". A preview may know only its branch.
    driver: str | None = field(default=None, compare=False)
    driver_flavour: str | None = field(default=None, compare=False)

    def __add__(self, other: Plan) -> Plan:
        return Plan(
            steps=self.steps + other.steps,
            reboots=self.reboots + other.reboots,
            refusals=_distinct(self.refusals + other.refusals),
            deferrals=_distinct(self.deferrals + other.deferrals),
            warnings=_distinct(self.warnings + other.warnings),
            differences=_distinct(self.differences + other.differences),
            provisional=self.provisional or other.provisional,
            shortfalls=_distinct(self.shortfalls + other.shortfalls),
            driver=other.driver or self.driver,
            driver_flavour=other.driver_flavour or self.driver_flavour,
        )

    @property
    def renames_devices(self) -> bool:
        return any(step.renames_devices for step in self.steps)

    @property
    def disturbs(self) -> bool:
        return any(step.disturbs for step in self.steps)

    @property
    def interrupts(self) -> bool:
        return any(step.interrupts != "nothing" and not step.is_staging for step in self.steps)

    def raise_if_blocked(self) -> None:
        if self.refusals:
            raise Refused(" ".join(self.refusals))
        if self.deferrals:
            raise Deferred(" ".join(self.deferrals))


def combined(plans: Iterable[Plan]) -> Plan:
    return sum(plans, Plan())


def _distinct(things: tuple[T, ...]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(things))
