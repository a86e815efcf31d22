"""Which hosts take part in a playbook. Between its plays, only the ledger knows."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from ...module_utils._engine.protocol import HostPlan
from ...module_utils._host.model.status import Status
from .census import AtScheduler
from .ledger import Ledger

NO_PLAN = "No plan was made, so nothing was done. Run the playbook from its start, and do not skip the tag `always`."
_LOST: HostPlan = {
    "status": Status.UNREACHABLE,
    "msg": "Ansible has left it out after an earlier task, which says why.",
}
_FAILED_EARLIER: HostPlan = {
    "status": Status.NOT_STARTED,
    "msg": "An earlier task failed on it, so Ansible has left it out.",
}


@dataclass
class Member:
    """A host for which the playbook's first task ran. The tags, or a `when` on the import, may leave others out."""

    reached: bool = True
    has_tasks: bool = False
    fail_on: list[str] = field(default_factory=list)
    # gpu_report_dir and gpu_export_dir, where they are set.
    folders: dict[str, str] = field(default_factory=dict)
    scheduler: AtScheduler | None = None


def scheduler_of(ledger: Ledger, name: str) -> AtScheduler | None:
    return Member(**ledger.read("member", name) or {}).scheduler


class Roster:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        # All hosts of the first play, in its order.
        self.names: list[str] = ledger.read("roster") or []
        self.members = {name: Member(**kept) for name in self.names if (kept := ledger.read("member", name))}

    @property
    def reached(self) -> list[str]:
        return [name for name, member in self.members.items() if member.reached]

    @property
    def members_first(self) -> list[str]:
        """A `run_once` task is judged by the first host alone, and would be skipped for one that is no member."""
        asking = (self._ledger.read("asking") or {}).values()
        return list(dict.fromkeys((*asking, *self.reached, *self.members, *self.names)))

    def outcomes(self, playing: Collection[str], is_reachable: Callable[[str], bool]) -> dict[str, HostPlan]:
        """A host that Ansible has dropped gets no task, yet the others must know that it could not be looked at."""
        found = {name: self._ledger.read("outcome", name) for name in self.members}
        for name in set(self.names) - set(playing):
            found[name] = found.get(name) or {**(_FAILED_EARLIER if is_reachable(name) else _LOST), "dropped": True}
        return {name: found[name] for name in self.names if name in found}

    def folder(self, variable: str) -> str:
        return next((each.folders[variable] for each in self.members.values() if variable in each.folders), "")
