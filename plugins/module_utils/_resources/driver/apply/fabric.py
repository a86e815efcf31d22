"""Starts Fabric Manager if it is not running, and waits until CUDA can use the GPUs."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from ...._host import systemd
from ...._host.driver_state import fabric_service
from ...._host.fabric_starts import count_starts, note_stale
from ...._host.machine import Machine, wait_for
from ...._host.model.consent import Consent
from ...._host.model.driver_support import needs_reset_between_starts
from ...._host.model.errors import Deferred, GpufleetError
from ...._host.model.gpu import listed
from ...._host.model.host import Host
from ...._host.model.plan import Step
from ...._host.session import Session
from ...._saved.state import Saved
from ...boot.restore import restore
from ...workloads.apply.refresh import refresh_or_warn
from ..plan.fabric import START, fabric_problem
from ..system import modules
from .reset import all_reset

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
            if needs_reset_between_starts(host.pci) and count_starts(machine, service):
                raise GpufleetError(f"{fabric_problem(host)}{_last_words(machine, service)}")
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


def renew_fabric(session: Session, step: Step, saved: Saved, consent: Consent, timeout: float) -> None:
    """`saved` is from before any package changed, since one that stops the daemons costs the GPUs their settings."""
    host = session.observe()
    if reasons := host.busy_reasons():
        raise Deferred(f"The GPUs were not reset, since {listed(reasons)}.")
    session.steps.append(step)
    try:
        with all_reset(session, host.working_gpus, consent):
            await_fabric(session, START, timeout)
    except GpufleetError:
        with contextlib.suppress(GpufleetError):  # It must not hide why the fabric is not back.
            restore(session, saved, consent)
        raise
    restore(session, saved, consent)
    refresh_or_warn(session)


@contextlib.contextmanager
def noting_restarts(machine: Machine, host: Host) -> Iterator[None]:
    """A package's scripts may start Fabric Manager again, and so does a change that has to go back."""
    if not (host.fabric.required and needs_reset_between_starts(host.pci)):
        yield
        return
    before = count_starts(machine, fabric_service(machine))
    try:
        yield
    finally:
        if count_starts(machine, fabric_service(machine)) > max(before, 1):
            note_stale(machine)


def _last_words(machine: Machine, service: str) -> str:
    if not machine.which("journalctl"):
        return ""
    journal = machine.run(["journalctl", "--boot", "--quiet", "--lines=8", "--output=cat", f"--unit={service}.service"])
    return f"\nFrom the journal of {service}:\n{journal.stdout.strip()}" if journal.stdout.strip() else ""
