"""Whether CUDA can use a host's GPUs as far as the NVLink fabric goes. nvidia-smi works either way."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ...._host.model.catalogue import RACK_SCALE
from ...._host.model.consent import Consent
from ...._host.model.gpu import listed
from ...._host.model.host import Host
from ...._host.model.plan import Plan, RebootNeed, RenamingStep, ResettingStep
from ...._host.model.system import BRIDGE_MODULES
from ..model.actions import AwaitFabric, EnableFabricManager, RenewFabric, WriteFile
from ..model.system import FABRIC_MODULES_FILE, Blocker, System
from .activation import describe_obstacle, unstoppable, why_left_alone

_STATES = {"not_started": "has not started", "in_progress": "is still in progress", "failed": "has failed"}
START = RenamingStep("driver", "Fabric Manager", "start it, and wait until the fabric is ready", action=AwaitFabric())
RENEW = ResettingStep(
    "driver", "Fabric Manager", "reset all GPUs since it has stopped, and put the layout back", "host", RenewFabric()
)
_WHY_RESET = "All GPUs must be reset before it starts again, or NCCL cannot use NVLink multicast."


def is_rack_scale(host: Host) -> bool:
    """A board of such GPUs that is not part of a rack reports no fabric."""
    return any(gpu.device_id in RACK_SCALE and gpu.fabric_state for gpu in host.gpus)


def has_switches(host: Host) -> bool:
    return host.fabric.required or bool(host.platform.expected_nvswitches) or is_rack_scale(host)


def fabric_problem(host: Host) -> str | None:
    """None if the fabric is ready, or if there is none."""
    fabric = host.fabric
    is_down = fabric.required and (fabric.needs_reset or not fabric.manager_active)
    problem = _manager_problem(host) if is_down else _training_problem(host)
    if problem and fabric.missing_modules:
        problem += f" These kernel modules are needed and not loaded: {listed(fabric.missing_modules)}."
    return problem


def plan_fabric(host: Host, system: System, *, driver_restarts: bool, awaits_reboot: bool) -> Plan:
    """A running Fabric Manager is never restarted: that has been seen to break NCCL until a reboot."""
    if not host.fabric.required:
        return Plan()
    steps = []
    if host.fabric.missing_modules and FABRIC_MODULES_FILE not in system.files:
        content = "".join(f"{line}\n" for line in ("# Managed by gpufleet.nvidia, format 1.", *BRIDGE_MODULES))
        summary = f"load {' and '.join(BRIDGE_MODULES)} at boot"
        steps.append(RenamingStep("driver", "Fabric Manager", summary, action=WriteFile(FABRIC_MODULES_FILE, content)))
    if not system.fabric_enabled:
        steps.append(RenamingStep("driver", "Fabric Manager", "start it at boot", action=EnableFabricManager()))
    if not awaits_reboot and (driver_restarts or fabric_problem(host)):
        running = host.fabric.manager_active and not driver_restarts
        is_kept = running and not host.fabric.needs_reset
        steps.append(replace(START, summary="wait until the fabric is ready") if is_kept else START)
    return Plan(steps=tuple(steps))


def plan_renewal(host: Host, consent: Consent, blockers: Sequence[Blocker]) -> Plan:
    """The reset that Fabric Manager may need first, on a host that gets neither a reload nor a reboot anyway."""
    if not host.fabric.needs_reset:
        return Plan()
    in_the_way = unstoppable(blockers, consent)
    if consent.reload and not in_the_way:
        return Plan((RENEW,), deferrals=why_left_alone(host))
    if consent.reboot:
        return Plan(reboots=(RebootNeed("fabric", "a Fabric Manager that has stopped", staged=True),))
    remedy = "Set gpu_allow_reload: true to reset them while the host is idle, or gpu_allow_reboot: true."
    if consent.reload:
        remedy = f"{describe_obstacle(in_the_way, 'reset')} Or set gpu_allow_reboot: true."
    return Plan(refusals=(f"Fabric Manager has stopped. {_WHY_RESET} {remedy}",))


def _manager_problem(host: Host) -> str:
    version, loaded = host.fabric.manager_version, host.driver.loaded
    if version and loaded and version != loaded:
        return f"Fabric Manager is {version} and the loaded driver is {loaded}. It starts only when they are equal."
    if host.fabric.manager_active:
        return "Fabric Manager was started again with no reset of the GPUs, so NCCL cannot use NVLink multicast."
    return "The host has NVSwitches, and Fabric Manager is not running." + f" {_WHY_RESET}" * host.fabric.needs_reset


def _training_problem(host: Host) -> str | None:
    for state, words in _STATES.items():
        labels = [gpu.label for gpu in host.gpus if gpu.fabric_state == state]
        if labels and (has_switches(host) or state != "not_started"):
            return f"Joining the NVLink fabric {words} on {listed(labels)}."
    return None
