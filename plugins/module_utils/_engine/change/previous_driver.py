"""Puts the previous driver back on a host that a new one has left without GPUs, where that takes no reboot."""

from __future__ import annotations

from ..._host import store
from ..._host.model.consent import Consent
from ..._host.model.errors import GpufleetError
from ..._host.model.host import Host
from ..._host.model.plan import Plan
from ..._host.model.verb import Verb
from ..._host.session import Session
from ..._resources.base import Asked
from ..._resources.boot.restore import restore
from ..._resources.driver.resource import Driver
from ..._resources.model import Snapshot
from ..._resources.workloads.apply.refresh import refresh_or_warn
from ..._variables import Declared
from ..model.record import ChangeRecord


def is_unusable(host: Host) -> bool:
    return not host.answers or all(gpu.error for gpu in host.gpus)


def put_driver_back(session: Session, host: Host, declared: Declared, change: ChangeRecord) -> tuple[str, ChangeRecord]:
    """Says how that went. A module that serves no GPU has no job to lose, so it may be reloaded."""
    before = change.before
    version = before["driver"]["version"]
    wiped = host.driver.loaded != version or any(each.boot_id != host.boot_id for each in change.reboots)
    consent = {"allow_reboot": False, "allow_reload": True}
    try:
        driver = Driver(
            Asked({**declared, **consent}, Verb.ROLLBACK, driver_snapshot=Snapshot(before, {"host": ["driver"]}))
        )
        plan = driver.plan(session, host, Plan())
        if plan.reboots or not (plan.steps or plan.refusals):
            raise GpufleetError("That takes a reboot.")
        driver.apply(session, host, plan)
    except GpufleetError as error:
        return f"Driver {version} could not be put back. {error}", change
    if wiped:
        _restore_gpus(session, change)
    return f"Driver {version} was put back.", change.restored() if wiped else change


def _restore_gpus(session: Session, change: ChangeRecord) -> None:
    """The boot restore had no driver to work with, and the change had taken its own parts off the record."""
    if change.before["boot"]:
        store.save(session.machine, store.STATE, {"gpus": change.before["boot"]})
    try:
        restore(session, change.before["gpus"] or change.before["boot"], Consent())
    except GpufleetError as error:
        session.warnings.append(f"The earlier layout and settings cannot be put back. {error}")
    refresh_or_warn(session)
