"""Whether CUDA can use a host's GPUs as far as the NVLink fabric goes. nvidia-smi works either way."""

from __future__ import annotations

from ...._host.model.catalogue import RACK_SCALE
from ...._host.model.gpu import listed
from ...._host.model.host import Host
from ...._host.model.plan import Plan, RenamingStep
from ...._host.model.system import BRIDGE_MODULES
from ..model.actions import AwaitFabric, EnableFabricManager, WriteFile
from ..model.system import FABRIC_MODULES_FILE, System

_STATES = {"not_started": "has not started", "in_progress": "is still in progress", "failed": "has failed"}


def is_rack_scale(host: Host) -> bool:
    """A board of such GPUs that is not part of a rack reports no fabric."""
    return any(gpu.device_id in RACK_SCALE and gpu.fabric_state for gpu in host.gpus)


def has_switches(host: Host) -> bool:
    return host.fabric.required or bool(host.platform.expected_nvswitches) or is_rack_scale(host)


def fabric_problem(host: Host) -> str | None:
    """None if the fabric is ready, or if there is none."""
    fabric = host.fabric
    problem = _manager_problem(host) if fabric.required and not fabric.manager_active else _training_problem(host)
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
        summary = "wait until the fabric is ready" if running else "start it, and wait until the fabric is ready"
        steps.append(RenamingStep("driver", "Fabric Manager", summary, action=AwaitFabric()))
    return Plan(steps=tuple(steps))


def _manager_problem(host: Host) -> str:
    version, loaded = host.fabric.manager_version, host.driver.loaded
    if version and loaded and version != loaded:
        return f"Fabric Manager is {version} and the loaded driver is {loaded}. It starts only when they are equal."
    return "The host has NVSwitches, and Fabric Manager is not running."


def _training_problem(host: Host) -> str | None:
    for state, words in _STATES.items():
        labels = [gpu.label for gpu in host.gpus if gpu.fabric_state == state]
        if labels and (has_switches(host) or state != "not_started"):
            return f"Joining the NVLink fabric {words} on {listed(labels)}."
    return None
