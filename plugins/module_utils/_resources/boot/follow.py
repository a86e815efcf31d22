"""Keeps the boot record from bringing back what a module has replaced."""

from __future__ import annotations

from collections.abc import Sequence

from ..._host import store
from ..._host.session import Session
from ..._saved.parts import followed, only, pending_modes, without
from ..._saved.state import saved_host
from ..mig.model import Layout
from ..settings.model import SettingsEntry
from .plan.steps import managed_parts


def follow_change(session: Session, layout: Layout = (), settings: Sequence[SettingsEntry] = ()) -> None:
    """The caller holds the lock. What is not recorded stays so."""
    if session.check_mode or not (session.steps and (saved := store.load_saved(session.machine))):
        return
    host = session.observe()
    live, managed = (
        saved_host(host, store.load_clocks(session.machine, host.boot_id)),
        managed_parts(host, layout, settings),
    )
    staged = {address: parts for address, parts in pending_modes(host).items() if "mig" in managed.get(address, ())}
    store.save(session.machine, store.STATE, {"gpus": without(followed(saved, only(live, managed)), staged)})
