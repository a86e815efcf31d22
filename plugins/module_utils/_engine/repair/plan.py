"""Chooses the least remedy for a sick host, or says why there is none."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ..._health.model.finding import Finding
from ..._host.model.consent import Consent
from ..._host.model.gpu import Gpu, listed, on_off
from ..._host.model.host import GPU_OPERATOR, Host
from ..._host.model.plan import Step
from ..model.hold import Hold
from ..model.sickness import faults_of, gpu_of

MOST_REPAIRS = 2
CHRONIC = "The fault has come back after two repairs, so it is not repaired again. gpu_hold: false releases the host."
_REMEMBERED = 90 * 86_400
_BEYOND_US = {
    "replace": "Only a replacement can cure that.",
    "power_cycle": "Only a power cycle can cure that.",
    "configure": "No reset or reboot cures that.",
    "none": "No reset or reboot cures that.",
}
RemedyKind = Literal["fabric", "reset", "reboot"]
# As repairs.json has it.
Attempt = Mapping[str, Any]


@dataclass(frozen=True)
class Remedy:
    kind: RemedyKind
    # The GPUs to reset.
    gpus: tuple[Gpu, ...] = ()

    @property
    def effects(self) -> tuple[Step, ...]:
        """A reset applies the modes that somebody has left pending."""
        return tuple(
            Step("repair", gpu.label, f"the reset also turns {name} {on_off(mode.pending)}, which is pending")
            for gpu in self.gpus
            for name, mode in (("ECC", gpu.ecc), ("MIG", gpu.mig))
            if mode.current != mode.pending
        )

    @property
    def step(self) -> Step:
        if self.kind == "reset":
            return Step("repair", listed(gpu.label for gpu in self.gpus), "reset, and put the layout back", "device")
        summary = "start Fabric Manager again" if self.kind == "fabric" else "reboot, and put the layout back"
        return Step("repair", "host", summary, "host")


@dataclass(frozen=True)
class Treatment:
    # The least first. Each is tried only if those before it have not helped.
    remedies: tuple[Remedy, ...]
    # Why nothing more can be tried.
    limit: str


def is_chronic(host: Host, hold: Hold, earlier: Sequence[Attempt]) -> bool:
    """The hold's fault does not show now, as when a drained GPU has cooled down, but it has come back twice."""
    uuids = {gpu.pci_address: gpu.uuid for gpu in host.gpus}
    faults = [{**fault, "uuid": uuids.get(fault["at"] or "")} for fault in hold.faults]
    return _repairs_of(faults, earlier) >= MOST_REPAIRS


def treat(
    host: Host,
    failed: Sequence[Finding],
    consent: Consent,
    tried: Collection[str],
    earlier: Sequence[Attempt],
    *,
    owns_mig: bool,
) -> Treatment:
    """`tried` are the kinds that this hold has had, and `earlier` the attempts of the holds before it."""
    manager_is_down = _manager_is_down(host, failed)
    names = {each.remedy for each in failed} - ({"configure"} if manager_is_down else set())
    if beyond := next((text for name, text in _BEYOND_US.items() if name in names), None):
        return Treatment((), beyond)
    if _repairs_of(faults_of(host, failed), earlier) >= MOST_REPAIRS:
        return Treatment((), CHRONIC)
    gpus = [gpu_of(host, each) for each in failed if each.remedy == "reset" and each.check != "cuda"]
    ladder = [Remedy("fabric")] if manager_is_down and "reboot" not in names else []
    # The GPU Operator makes its layout again after a boot, and would not notice that a reset has wiped it.
    loses_layout = not owns_mig and any(gpu.mig.current for gpu in gpus if gpu)
    if gpus and all(gpus) and "reboot" not in names and not loses_layout:
        ladder.append(Remedy("reset", tuple({gpu.pci_address: gpu for gpu in gpus if gpu}.values())))
    # A reboot does all that the others do, so nothing is worth trying after it.
    untried = [each for each in (*ladder, Remedy("reboot")) if not {each.kind, "reboot"} & set(tried)]
    lacking = {"reset": "gpu_allow_reload" * (not consent.reload), "reboot": "gpu_allow_reboot" * (not consent.reboot)}
    needs = [f"a {each.kind} needs {lacking[each.kind]}" for each in untried if lacking.get(each.kind)]
    limit = f"Nothing more is allowed: {' and '.join(needs)}." if needs else "A reboot has not cured it."
    return Treatment(tuple(each for each in untried if not lacking.get(each.kind)), limit)


def recent(attempts: Sequence[Attempt], now: float) -> list[Attempt]:
    return [each for each in attempts if now - each["time"] < _REMEMBERED]


def _manager_is_down(host: Host, failed: Sequence[Finding]) -> bool:
    """One that runs is never restarted: that has been seen to break NCCL until a reboot."""
    fabric = host.fabric
    can_start = host.answers and fabric.required and fabric.manager_version == host.driver.loaded
    can_start &= host.driver.source != GPU_OPERATOR  # It is in the driver's container, which a reboot starts anew.
    return can_start and not fabric.manager_active and any(each.check == "fabric" for each in failed)


def _repairs_of(faults: Sequence[Mapping[str, str | None]], attempts: Sequence[Attempt]) -> int:
    """All that one hold has tried is one repair."""

    def is_same(now: Mapping[str, str | None], then: Mapping[str, str | None]) -> bool:
        is_replaced = now["uuid"] and then["uuid"] and now["uuid"] != then["uuid"]
        return (now["check"], now["at"]) == (then["check"], then["at"]) and not is_replaced

    holds = (
        {each["hold"] for each in attempts if any(is_same(now, then) for then in each["faults"])} for now in faults
    )
    return max(map(len, holds), default=0)
