"""Stages ECC mode, on all the selected GPUs or on none."""

from __future__ import annotations

from typing import cast

from ..._host.model.errors import NOT_SUPPORTED, DeviceError, GpufleetError, Refused
from ..._host.model.gpu import Gpu, on_off
from ..._host.model.host import Host
from ..._host.model.plan import Plan
from ..._host.model.selector import Selector
from ..._host.session import Session


def take_ecc(session: Session, plan: Plan, enabled: bool, selector: Selector) -> None:
    """The caller holds the lock."""
    if not session.admit(plan):
        return
    steps = {cast("str", step.action): step for step in plan.steps}
    errors = _write(session, dict.fromkeys(steps, enabled))
    after = session.observe()
    failed = [gpu for gpu in after.gpus if gpu.pci_address in steps and gpu.ecc.pending != enabled]
    if failed:
        # A reboot for some of the GPUs would only have to be followed by another.
        _write(session, {address: not enabled for address in steps if address not in errors})
        after = session.observe()
    session.steps += [step for address, step in steps.items() if after.gpu_at(address).ecc.pending == enabled]
    session.reboot_required = any(gpu.ecc.current != gpu.ecc.pending for gpu in selector.select(after))
    report_modes(session, selector.select(after), errors)
    if failed:
        raise _failure(session, after, failed, errors, enabled)


def _write(session: Session, modes: dict[str, bool]) -> dict[str, GpufleetError]:
    errors = {}
    for address, enabled in modes.items():
        try:
            session.gpus.open().set_ecc(address, enabled)
        except GpufleetError as error:
            errors[address] = error
    return errors


def _failure(
    session: Session, host: Host, failed: list[Gpu], errors: dict[str, GpufleetError], enabled: bool
) -> GpufleetError:
    causes = [errors.get(gpu.pci_address) for gpu in failed]
    said = " ".join(
        f"{gpu.label} did not turn ECC {on_off(enabled)}: {cause or gpu.error or 'it kept its mode'}."
        for gpu, cause in zip(failed, causes)
    )
    if session.steps:
        return GpufleetError(f"{said} The change stays pending on {', '.join(step.target for step in session.steps)}.")
    if host.answers and all(isinstance(cause, DeviceError) and cause.code == NOT_SUPPORTED for cause in causes):
        return Refused(f"{said} No GPU was changed. Leave such GPUs out of the selection.")
    return GpufleetError(f"{said} The other GPUs were put back.")


def report_modes(session: Session, gpus: tuple[Gpu, ...], errors: dict[str, GpufleetError]) -> None:
    session.results["gpus"] = [
        {
            "index": gpu.index,
            "pci_address": gpu.pci_address,
            "current": gpu.ecc.current,
            "pending": gpu.ecc.pending,
            "error": str(errors[gpu.pci_address]) if gpu.pci_address in errors else gpu.error,
        }
        for gpu in gpus
    ]
