"""Starts Fabric Manager if it is not running, and waits until CUDA can use the GPUs."""

from __future__ import annotations

import contextlib

from ...._host import systemd
from ...._host.driver_state import fabric_service
from ...._host.machine import Machine, wait_for
from ...._host.model.errors import GpufleetError
from ...._host.model.plan import Step
from ...._host.session import Session
from ..plan.fabric import fabric_problem
from ..system import modules

# systemd gives up on a unit that is started more than five times in ten seconds.
_INTERVAL = 2.5


def await_fabric(session: Session, step: Step, timeout: float) -> None:
    """Waiting alone is no change, so the step is recorded only if something has to be started."""
    machine, service = session.machine, fabric_service(session.machine)
    problem = None

    def ready() -> bool:
        nonlocal problem
        host = session.observe()
        if not host.fabric.manager_active:
            if step not in session.steps:
                session.steps.append(step)
            # Right after a boot the switches may not be up yet, and the next try works.
            for name in host.fabric.missing_modules:
                with contextlib.suppress(GpufleetError):
                    modules.load(machine, name, session.timeout)
            with contextlib.suppress(GpufleetError):
                systemd.control(machine, "start", service)
            host = session.observe()
        problem = fabric_problem(host)
        return problem is None

    if not wait_for(ready, timeout, _INTERVAL):
        raise GpufleetError(
            f"The NVLink fabric is not ready after {timeout:g} s, so CUDA will fail with error 802. "
            f"{problem}{_last_words(machine, service)}"
        )


def _last_words(machine: Machine, service: str) -> str:
    if not machine.which("journalctl"):
        return ""
    journal = machine.run(["journalctl", "--boot", "--quiet", "--lines=8", "--output=cat", f"--unit={service}.service"])
    return f"\nFrom the journal of {service}:\n{journal.stdout.strip()}" if journal.stdout.strip() else ""
