# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Reads one host for a playbook, and leaves what it found in the ledger."""

from __future__ import annotations

from ansible import constants

from ..module_utils._host.model.errors import GpufleetError, Refused
from ..module_utils._variables import value_of
from ..plugin_utils._action import CoreAction
from ..plugin_utils._awx import SLICED, slice_of
from ..plugin_utils._declared import chosen_tags, near_misses, without_effect
from ..plugin_utils._link import Reply
from ..plugin_utils._report.outcomes import notices
from ..plugin_utils._rollout.approval import fingerprint, why_not_approved
from ..plugin_utils._rollout.benchmark import record
from ..plugin_utils._rollout.ledger import Ledger
from ..plugin_utils._rollout.survey import survey


class ActionModule(CoreAction):
    def act(self) -> Reply:
        verb, check_mode, ledger = (
            self._task.args["verb"],
            bool(self._task.check_mode),
            Ledger(constants.DEFAULT_LOCAL_TMP),
        )
        if verb == "record":
            return self._record(ledger)
        lasting, changes_hosts = list(near_misses(self.variables)), verb not in ("audit", "benchmark")
        try:
            tags = chosen_tags(self.variables["ansible_run_tags"], self.variables["ansible_skip_tags"], self._task.tags)
            self.read_variables()
            approved = self.read_approval() if changes_hosts else None
            ledger.write(value_of(self.declared, "fail_on"), "fail_on", self.name)
            if changes_hosts and slice_of(self.variables):
                raise Refused(SLICED)
            found = self.with_notes(survey(self, verb, tags, check_mode=check_mode))
            found["fingerprint"] = own = fingerprint(found, self.declared) if changes_hosts else None
            if approved is not None:
                found.update(approved=True, not_approved=why_not_approved(self.name, own, approved))
            lasting += without_effect(self.declared) if found["status"] != "refused" else ()
        except GpufleetError as error:
            found = {"status": error.status, "msg": str(error)}
        warnings = [*lasting, *found.get("warnings", ())]
        found.update(lasting=lasting, warnings=warnings, findings=[*found.get("findings", ()), *notices(warnings)])
        ledger.write(found, "outcome", self.name)
        return {"changed": found.get("changed") or (check_mode and found["status"] == "would_change")}

    def _record(self, ledger: Ledger) -> Reply:
        outcome = ledger.read("outcome", self.name) or {}
        if outcome.get("to_record"):
            ledger.write(outcome := record(self, outcome), "outcome", self.name)
        return {"changed": bool(outcome.get("changed"))}
