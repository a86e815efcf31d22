"""nvidia-persistenced. While it runs, NVML and nvidia-smi set persistence mode through it, and not the old way.

The driver calls the old way deprecated, so only a host that lacks the service, or has masked it, gets that.
"""

from __future__ import annotations

from collections.abc import Sequence

from ..._host import systemd
from ..._host.holders import list_pids
from ..._host.machine import Machine, has_file
from ..._host.model.host import GPU_OPERATOR, Host
from ..._host.model.plan import HarmlessStep, Plan, Step
from ..._host.recording import recorded
from ..._host.services import RESOURCE
from .plan import SetSetting

DAEMON = "nvidia-persistenced"
# It runs because we started it, and so is ours to stop.
STARTED_BY_US = "/run/gpufleet-persistenced.started"
START = HarmlessStep(RESOURCE, DAEMON, "start the service, for persistence mode")
STOP = HarmlessStep(RESOURCE, DAEMON, "stop the service, which was started only for persistence mode")


def modes_set_by(steps: Sequence[Step]) -> dict[str, bool]:
    """By PCI address."""
    actions = (step.action for step in steps if isinstance(step.action, SetSetting))
    return {action.address: action.value for action in actions if action.name == "persistence_mode"}


def with_daemon(machine: Machine, host: Host, plan: Plan) -> Plan:
    """A plan that sets no persistence mode costs no look at the host."""
    if not (modes := modes_set_by(plan.steps)) or START in plan.steps or STOP in plan.steps:
        return plan
    if any(modes.values()):
        return Plan((START,)) + plan if _is_installed(machine, host) and not is_running(machine) else plan
    stays_on = any(modes.get(gpu.pci_address, gpu.settings.persistence_mode) for gpu in host.gpus)
    return plan + Plan((STOP,)) if not stays_on and has_file(machine, STARTED_BY_US) and is_running(machine) else plan


def record_daemon(machine: Machine, host: Host) -> None:
    _is_installed(machine, host)
    is_running(machine)
    has_file(machine, STARTED_BY_US)


@recorded("persistenced_runs", assume=False)
def is_running(machine: Machine) -> bool:
    """As a service or not. The kernel keeps 15 characters of a name."""
    return any(machine.value(f"/proc/{pid}/comm") == DAEMON[:15] for pid in list_pids(machine))


@recorded("persistenced_installed", assume=False)
def _is_installed(machine: Machine, host: Host) -> bool:
    """As a service that nobody has masked. A bare daemon could not be stopped for a reload, and started again."""
    if host.driver.source == GPU_OPERATOR or not systemd.is_present(machine):
        return False
    query = ("systemctl", "show", "--value", "--property=LoadState", f"{DAEMON}.service")
    return machine.run(query).stdout.strip() == "loaded"
