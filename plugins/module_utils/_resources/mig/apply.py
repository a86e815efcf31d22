"""Applies a MIG layout to all of a host's GPUs or to none."""

from __future__ import annotations

import contextlib
import time
from dataclasses import replace

from ..._host import store
from ..._host.model.consent import Consent
from ..._host.model.errors import Deferred, GpufleetError, Refused
from ..._host.model.host import Host
from ..._host.model.plan import Plan
from ..._host.session import Session
from ..._saved.state import saved_mig
from .model import Layout, mig_entry
from .plan.picture import draw_gpu
from .writer import Blocked, MigWriter


def take_mig(session: Session, host: Host, plan: Plan, layout: Layout, consent: Consent, stage_only: bool) -> None:
    """The caller holds the lock."""
    if not session.admit(plan):
        return
    first_step = len(session.steps)
    with contextlib.ExitStack() as until_done:
        writer = MigWriter(session, host, consent, until_done)
        try:
            left = writer.converge(layout, consent, stage_only=stage_only)
        except GpufleetError as error:
            raise _undo(session, writer, host, error, first_step) from error
        finally:
            session.machine.write(store.DEVICES_CHANGED, f"{int(time.time())}\n")
    session.reboot_required = any(reboot.staged for reboot in left.reboots)


def _undo(session: Session, writer: MigWriter, before: Host, error: GpufleetError, first_step: int) -> GpufleetError:
    """Put back every GPU that was touched, and return the error to end with."""
    harmed = [before.gpu_at(address).label for address in sorted(writer.harmed)]
    first_undo = len(session.steps)
    left = []
    for gpu in map(before.gpu_at, sorted(writer.touched)):
        try:
            writer.observe()
            if writer.converge((mig_entry(gpu.pci_address, saved_mig(gpu)),), Consent(reboot=True)).reboots:
                raise GpufleetError("Its mode waits for a reboot.")
        except GpufleetError as second:
            left.append((gpu, second))
    session.steps[first_undo:] = [
        replace(step, summary=f"undo: {step.summary}") if step.resource == "mig" else step
        for step in session.steps[first_undo:]
    ]
    session.differences.clear()
    if left:
        now = {gpu.pci_address: draw_gpu(gpu) for gpu in writer.observe().gpus}
        states = " ".join(
            f"{gpu.label} was {draw_gpu(gpu)} and is left as {now.get(gpu.pci_address, 'gone from the bus')}: {second}"
            for gpu, second in left
        )
        return GpufleetError(f"{error} Undoing the change failed too. {states} The next run goes on from there.")
    if harmed:
        return GpufleetError(
            f"{error} The previous layout is back. Instances made again on {', '.join(harmed)} may have new UUIDs."
        )
    session.steps[first_step:] = [step for step in session.steps[first_step:] if step.resource != "mig"]
    kind = (
        Deferred if isinstance(error, (Blocked, Deferred)) else Refused if isinstance(error, Refused) else GpufleetError
    )
    return kind(f"{error} The GPUs are as they were.")
