"""Chooses the least remedy for a sick host, or says why there is none."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from ..._health.model.finding import Finding
from ..._host.model.consent import Consent
from ..._host.model.gpu import Gpu, listed, on_off
from ..._host.model.host import GPU_OPERATOR, Host
from ..._host.model.identity import Identities
from ..._host.model.plan import Step
from ..model.faults import Attempt, as_of_now, count_repairs, identified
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
_SETUP_MAY_CURE = " If gpu_setup does, run it with gpu_hold: false."
RemedyKind = Literal["fabric", "reset", "reboot"]


@dataclass(frozen=True)
class Remedy:
    kind: RemedyKind
    # The GPUs to reset.
    gpus: tuple[Gpu, ...] = ()
    # They are all that the host has, and are reset in one command before Fabric Manager starts.
    renews_fabric: bool = False

    @property
    def kinds(self) -> tuple[RemedyKind, ...]:
        """All that has been tried once this has."""
        return (self.kind, "fabric") if self.renews_fabric else (self.kind,)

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
        if self.renews_fabric:
            return Step("repair", "host", "reset all GPUs, start Fabric Manager, and put the layout back", "host")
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
    return count_repairs(as_of_now(hold.faults, host), earlier) >= MOST_REPAIRS


def treat(
    host: Host,
    failed: Sequence[Finding],
    consent: Consent,
    tried: Collection[str],
    earlier: Sequence[Attempt],
    known: Identities,
    *,
    owns_mig: bool,
) -> Treatment:
    """`tried` are the kinds that this hold has had, and `earlier` the attempts of the holds before it."""
    manager_is_down = _manager_is_down(host, failed)
    names = {each.remedy for each in failed} - ({"configure"} if manager_is_down else set())
    if beyond := next((name for name in _BEYOND_US if name in names), None):
        is_for_setup = beyond == "configure" and not host.driver.is_foreign
        return Treatment((), _BEYOND_US[beyond] + _SETUP_MAY_CURE * is_for_setup)
    if count_repairs(identified(faults_of(host, failed), host, known), earlier) >= MOST_REPAIRS:
        return Treatment((), CHRONIC)
    gpus = [gpu_of(host, each) for each in failed if each.remedy == "reset" and each.check != "cuda"]
    # Without Fabric Manager, GPUs that NVLink joins can only be reset together.
    renews = manager_is_down and (host.fabric.needs_reset or ("fabric" in tried and bool(gpus)))
    gpus = list(host.working_gpus) if renews else gpus
    ladder = [Remedy("fabric")] if manager_is_down and not renews and "reboot" not in names else []
    # The GPU Operator makes its layout again after a boot, and would not notice that a reset has wiped it.
    loses_layout = not owns_mig and any(gpu.mig.current for gpu in gpus if gpu)
    if gpus and all(gpus) and "reboot" not in names and not loses_layout:
        ladder.append(Remedy("reset", tuple({gpu.pci_address: gpu for gpu in gpus if gpu}.values()), renews))
    # A reboot does all that the others do, so nothing is worth trying after it.
    untried = [each for each in (*ladder, Remedy("reboot")) if not {each.kind, "reboot"} & set(tried)]
    lacking = {"reset": "gpu_allow_reload" * (not consent.reload), "reboot": "gpu_allow_reboot" * (not consent.reboot)}
    needs = [f"a {each.kind} needs {lacking[each.kind]}" for each in untried if lacking.get(each.kind)]
    limit = f"Nothing more is allowed: {' and '.join(needs)}." if needs else "A reboot has not cured it."
    return Treatment(tuple(each for each in untried if not lacking.get(each.kind)), limit)


def recent(attempts: Sequence[Attempt], now: float) -> list[Attempt]:
    return [each for each in attempts if now - each["time"] < _REMEMBERED]


def _manager_is_down(host: Host, failed: Sequence[Finding]) -> bool:
    """Or it is known to have started with no reset. Any other that runs is never restarted."""
    fabric = host.fabric
    can_start = host.answers and fabric.required and fabric.manager_version == host.driver.loaded
    can_start &= host.driver.source != GPU_OPERATOR  # It is in the driver's container, which a reboot starts anew.
    is_down = fabric.needs_reset or not fabric.manager_active
    return can_start and is_down and any(each.check == "fabric" for each in failed)
