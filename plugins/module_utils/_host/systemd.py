"""Services. Nothing here reloads systemd, which can cut running containers off their GPUs."""

from __future__ import annotations

from .machine import Machine
from .recording import recorded

_BOOTED = ("running", "degraded")

# Above systemd's own 90 s, so that a slow service is ended by its own rules and never by us.
_JOB_TIMEOUT = 600


@recorded("has_systemd", assume=True)
def is_present(machine: Machine) -> bool:
    return machine.exists("/run/systemd/system") and machine.which("systemctl") is not None


def is_active(machine: Machine, service: str) -> bool:
    return is_present(machine) and machine.run(["systemctl", "is-active", "--quiet", _unit(service)]).rc == 0


def has_job(machine: Machine, service: str) -> bool:
    """It is starting, or waits to."""
    return is_present(machine) and service in machine.run(["systemctl", "list-jobs", "--full", "--no-legend"]).stdout


def is_enabled(machine: Machine, service: str) -> bool:
    return bool(machine.glob(f"/etc/systemd/system/*.wants/{_unit(service)}"))


def control(machine: Machine, verb: str, service: str) -> None:
    """start, stop, restart, enable or disable."""
    options = ["--no-reload"] if verb in ("enable", "disable") else []
    machine.run(["systemctl", verb, *options, _unit(service)], timeout=_JOB_TIMEOUT).check()


def is_booting(machine: Machine) -> bool:
    """Without systemd nothing tells, so it may be."""
    return not is_present(machine) or machine.run(["systemctl", "is-system-running"]).stdout.strip() not in _BOOTED


def _unit(name: str) -> str:
    return name if name.endswith(".timer") else f"{name}.service"
