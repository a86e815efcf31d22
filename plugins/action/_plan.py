# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Reads one host for a playbook, and leaves what it found in the ledger."""

from __future__ import annotations

import contextlib
from typing import cast

from ..module_utils._engine.protocol import HostPlan
from ..module_utils._host import store
from ..module_utils._host.model.errors import GpufleetError, Refused
from ..module_utils._host.model.status import Status
from ..module_utils._host.model.verb import Verb
from ..plugin_utils._awx import SLICED, slice_of
from ..plugin_utils._fleet import commanded_nodes
from ..plugin_utils._link import Reply
from ..plugin_utils._playbook import PlaybookAction
from ..plugin_utils._preview.taking import SNAPSHOT_VARIABLES, ask_for_snapshot
from ..plugin_utils._report.evidence import with_archive
from ..plugin_utils._rollout.approval import approval_of
from ..plugin_utils._rollout.benchmark import record
from ..plugin_utils._rollout.budget import gpu_hosts
from ..plugin_utils._rollout.census import Censuses
from ..plugin_utils._rollout.first_look import first_look
from ..plugin_utils._rollout.limits import counts_nodes, limits_in
from ..plugin_utils._rollout.roster import scheduler_of


class ActionModule(PlaybookAction):
    def act(self) -> Reply:
        if self._task.args.get("step") == "record":
            return self._record()
        if self._task.args.get("step") == "census":
            return self._ask_delegate()
        verb, check_mode, began = Verb(self._task.args["verb"]), bool(self._task.check_mode), self.ledger.began()
        changes_hosts = verb.changes_hosts
        self.looks_for_core_first = verb is Verb.AUDIT  # A fleet that is only ever audited never gets a copy.
        try:
            if not (tags := self.chosen_tags()):
                return self.stay_out()
            self.read_playbook_variables()
            approved = self.read_approval() if changes_hosts else None
            if changes_hosts and slice_of(self.variables):
                raise Refused(SLICED)
            found = self.completed(first_look(self, verb, tags, check_mode=check_mode))
            if changes_hosts:
                plan: HostPlan = cast("HostPlan", found)
                found.update(approval_of(self.name, plan, self.declared, approved))
            if check_mode or not found.get("hold"):  # The scheduler hears of a hold first.
                self.complete_facts(found["status"])
        except GpufleetError as error:
            found = {"status": error.status, "msg": str(error)}
        is_audited = verb is Verb.AUDIT and found["status"] != Status.UNREACHABLE
        found = self.with_warnings(found, self._take_snapshot() if is_audited else ())
        is_unread = found["status"] == Status.FAILED and "rollout" not in found
        if changes_hosts and is_unread and self.has_file(store.CHANGE):  # The change may be what broke its Python.
            found["rollout"] = "blocks"
        found.update(limits_in(self.declared, began) if changes_hosts else {})
        if changes_hosts and not (check_mode or found.get("hold")):  # Otherwise the host's turn does it.
            found = with_archive(self, found)
        self.ledger.write(found, "outcome", self.name)
        changed = found.get("changed") or (check_mode and found["status"] == Status.WOULD_CHANGE)
        enrolled = self.enrol(found["status"], found.get("hostname", ""))
        self._take_census(cast("HostPlan", found), verb)
        return {"changed": changed, **enrolled}

    def _take_census(self, plan: HostPlan, verb: Verb) -> None:
        """A host with nothing to do leaves that to the others, unless none of them can ask about it."""
        # The report says whether a sick host takes jobs, also where a repair does not get to it.
        is_for_report = verb is Verb.AUDIT or (verb is Verb.REPAIR and plan["status"] == Status.WOULD_CHANGE)
        if not ((is_for_report or counts_nodes([plan])) and gpu_hosts({self.name: plan})):
            return
        if not (where := scheduler_of(self.ledger, self.name)):
            return
        if not (verb is Verb.AUDIT or plan["status"] == Status.WOULD_CHANGE or where["only_of_itself"]):
            return
        if where["delegate"]:
            with self.ledger.updating("asking") as asking:
                asking.setdefault(where["key"], self.name)
        else:
            Censuses(self.ledger).take(self, where, commanded_nodes(self.variables) if counts_nodes([plan]) else ())

    def _ask_delegate(self) -> Reply:
        self.delegated = True
        self.read_variables()
        if where := scheduler_of(self.ledger, self.name):
            Censuses(self.ledger).take(self, where, commanded_nodes(self.variables))
        return {}

    def _take_snapshot(self) -> list[str]:
        """Returns the warnings."""
        declared, wanted = self.declared, {}
        for name in ("snapshot_dir", *SNAPSHOT_VARIABLES):
            with contextlib.suppress(Refused):  # The audit says what is wrong with it.
                wanted.update(self.read([name]))
            if "snapshot_dir" not in wanted:
                return []
        self.declare(wanted)
        warnings = ask_for_snapshot(self, self.ledger, str(self.declared["snapshot_dir"]).strip())
        self.declared = declared
        return warnings

    def _record(self) -> Reply:
        outcome = self.ledger.read("outcome", self.name) or {}
        if not outcome.get("to_record"):
            return {"skipped": True, "msg": "There is nothing to record."}
        self.ledger.write(outcome := record(self, outcome), "outcome", self.name)
        return {"changed": bool(outcome.get("changed"))}
