"""Puts back the layout and settings that our reboot or reset has wiped, though somebody made them by hand."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from .._drain.system.record import note_new_devices
from .._host import store
from .._host.model.errors import Deferred, GpufleetError
from .._host.model.host import Host
from .._host.session import Session
from .._resources.boot.plan.steps import managed_parts
from .._resources.boot.resource import Boot
from .._resources.boot.restore import restore
from .._resources.mig.owners import other_mig_owners
from .._resources.workloads.apply.refresh import refresh_handover
from .._saved.parts import with_record, without
from .._saved.state import Saved
from .journal import Journal
from .request import Request


def restore_saved_gpus(session: Session, journal: Journal, host: Host, request: Request) -> Host:
    """If that is owed. What the request is about to replace is left out."""
    if not (journal.change.owes_restore(host) and host.answers):
        return host
    # After a reboot the scheduler's agent has started on the GPUs as the boot left them.
    if not journal.change.resetting and remakes_mig(session, journal, host, request):
        note_new_devices(session.machine)
    with giving_up_at_last(session, journal, request):
        _restore(session, host, _owed(session, journal, host, request), request)
    journal.change = journal.change.restored().end_reset()
    journal.save()
    return session.observe()


def remakes_mig(session: Session, journal: Journal, host: Host, request: Request) -> bool:
    """Whether what is owed takes a whole GPU away, which the scheduler may have given to a job by now."""
    is_owed = journal.change.owes_restore(host) and host.answers
    return is_owed and _has_layout(session, host, _owed(session, journal, host, request), request)


def puts_mig_back(session: Session, host: Host, seen: Saved, request: Request) -> bool:
    """The same, for `put_back`."""
    return _has_layout(session, host, with_record(seen, store.load_saved(session.machine)), request)


def put_back(session: Session, host: Host, seen: Saved, request: Request) -> None:
    """For the GPUs that answer after a remedy: what is recorded for boot, and what was `seen` of the rest."""
    answering = {gpu.pci_address for gpu in host.gpus if not gpu.error}
    saved = with_record(seen, store.load_saved(session.machine))
    _restore(session, host, {address: entry for address, entry in saved.items() if address in answering}, request)


@contextlib.contextmanager
def giving_up_at_last(session: Session, journal: Journal, request: Request) -> Iterator[None]:
    """Nobody has declared what is kept, so nobody could make a later run give up on it. Upkeep tries twice."""
    try:
        yield
    except GpufleetError as error:
        if any(gpu.busy for gpu in session.observe().gpus if gpu.pci_address in journal.change.saved_gpus):
            raise Deferred(f"The layout and settings have yet to be put back. {error}") from error
        if request.verb.is_upkeep and not journal.change.has_failed_to_restore:
            journal.change = journal.change.restore_failed()
            raise GpufleetError(f"The layout and settings are not back. {error}") from error
        journal.change = journal.change.with_saved_gpus({})
        session.warnings.append(f"What was set by hand cannot be put back. {error}")


def is_mig_handed_over(session: Session, request: Request) -> bool:
    """By the GPU Operator, now or for the run that saved a layout."""
    return request.ignores_gpu_operator or any("mig" in each for each in store.load_saved(session.machine).values())


def _owed(session: Session, journal: Journal, host: Host, request: Request) -> Saved:
    change, boot = journal.change, request.resource(Boot)
    managed = managed_parts(host, boot.layout, boot.settings)
    replaced = {key: [part for part in parts if part in managed.get(key, ())] for key, parts in change.outdated.items()}
    saved_gpus = without(change.saved_gpus, replaced)
    # No boot restore follows a reset.
    return with_record(saved_gpus, store.load_saved(session.machine)) if change.resetting else saved_gpus


def _has_layout(session: Session, host: Host, saved: Saved, request: Request) -> bool:
    ours = _left_to_us(session, host, saved, request)
    layouts = ((gpu, ours.get(gpu.pci_address, {}).get("mig", {})) for gpu in host.gpus if not gpu.error)
    return any(mig.get("enabled") and (mig.get("instances") or not gpu.mig.current) for gpu, mig in layouts)


def _left_to_us(session: Session, host: Host, saved: Saved, request: Request) -> Saved:
    owned = other_mig_owners(session.machine, ignore_gpu_operator=is_mig_handed_over(session, request))
    # Instances that exist now were made by the host's own means.
    return without(saved, {gpu.pci_address: ["mig"] for gpu in host.gpus if owned or gpu.instances})


def _restore(session: Session, host: Host, saved: Saved, request: Request) -> None:
    restore(session, _left_to_us(session, host, saved, request), request.consent)
    refresh_handover(session)
