# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The steps that end a playbook: each host's verdict and facts, and the report."""

from __future__ import annotations

import json
from pathlib import Path

from ansible import constants
from ansible.utils.display import Display

from ..module_utils._host.model.errors import Refused
from ..module_utils._host.model.status import Status
from ..module_utils._host.model.verb import Verb
from ..plugin_utils._action import CoreAction
from ..plugin_utils._awx import slice_of
from ..plugin_utils._link import Reply
from ..plugin_utils._preview.taking import save_taken
from ..plugin_utils._report.export import export
from ..plugin_utils._report.outcomes import Entries, gpu_model
from ..plugin_utils._report.publish import publish, show_totals
from ..plugin_utils._rollout.ledger import Ledger
from ..plugin_utils._rollout.roster import NO_PLAN, Roster


class ActionModule(CoreAction):
    _requires_connection = False

    def act(self) -> Reply:
        self._ledger, arguments = Ledger(constants.DEFAULT_LOCAL_TMP), self._task.args
        if arguments["step"] == "facts":
            return self._facts(str(arguments["host"]))
        if not (ending := self._ledger.read("ending")):
            raise Refused(NO_PLAN)
        if arguments["step"] == "report":
            outcomes = {name: self._ledger.read("result", name) for name in ending["hosts"]}
            try:
                return self._report(outcomes, ending["failing"], Verb(arguments["verb"]))
            except Exception:  # The task that would sum up is not reached.
                Display().display("\n".join(self._ledger.read("totals") or ()))
                raise
        why, has_reported = ending["failing"].get(self.name), arguments["step"] == "finish"
        if has_reported:
            show_totals(self._ledger.read("totals"))
        # A host that is unreachable gets no more tasks, so the one that reports must first do that.
        if why == Status.UNREACHABLE and (has_reported or ending["reporter"] != self.name):
            return {"unreachable": True, "msg": self._ledger.read("result", self.name)["msg"]}
        if has_reported:
            return self._facts(self.name)
        if why in (None, Status.UNREACHABLE):
            return {"skipped": True}
        return {"failed": True, "msg": f"{why}; the table below says why."}

    def _facts(self, name: str) -> Reply:
        facts = self._ledger.read("facts", name)
        return {"ansible_facts": {"nvidia": json.loads(facts)}} if facts else {}

    def _report(self, outcomes: Entries, failing: dict[str, str], verb: Verb) -> Reply:
        check_mode, slice_, roster = bool(self._task.check_mode), slice_of(self.variables), Roster(self._ledger)
        directory = roster.folder("report_dir")
        directory += f"/slice-{slice_}" if directory and slice_ else ""
        result = publish(
            outcomes,
            verb.value,
            directory,
            check_mode=check_mode,
            diff=self._task.diff,
            failing=failing,
            variables=self.variables,
            is_last=False,
        )
        artifacts = result["ansible_stats"]["data"]
        self._ledger.write(artifacts["gpufleet_result"]["totals"], "totals")
        if slice_:  # AWX merges the slices' artifacts by their names.
            artifacts[f"gpufleet_result_{slice_}"] = artifacts["gpufleet_result"]
        if verb.changes_hosts:
            # A workflow gives it to its later jobs. The run that it was for uses it up.
            planned = {name: each["fingerprint"] for name, each in outcomes.items() if each["fingerprint"]}
            artifacts["gpu_approved_plan"] = planned if check_mode else ""
        for line in save_taken(self._ledger, roster.members, check_mode=check_mode) if verb is Verb.AUDIT else ():
            Display().display(line)
        if verb is Verb.AUDIT and (folder := roster.folder("export_dir")):
            found = {name: self._ledger.read("outcome", name) for name in roster.members}
            variables = {name: each["export"] for name, each in found.items() if each.get("export")}
            models = {name: gpu_model(outcomes[name]) for name in variables}
            Display().display(export(Path(folder).expanduser().absolute(), variables, models, check_mode=check_mode))
        return result
