# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The steps of a playbook that are about all hosts: the plan's summary, the report and the verdict."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.utils.display import Display

from ..module_utils._host.model.errors import Refused
from ..plugin_utils._action import NO_PLAN, CoreAction
from ..plugin_utils._awx import slice_of
from ..plugin_utils._link import Reply
from ..plugin_utils._report.export import export
from ..plugin_utils._report.outcomes import concerns, gpu_model, outcome_of
from ..plugin_utils._report.peers import with_peer_findings
from ..plugin_utils._report.prose import wrapped
from ..plugin_utils._report.publish import publish, unmet
from ..plugin_utils._rollout.benchmark import compare
from ..plugin_utils._rollout.ledger import Ledger
from ..plugin_utils._rollout.queue import arrange, summarize


class ActionModule(CoreAction):
    _requires_connection = False

    def act(self) -> Reply:
        ledger, step, verb = Ledger(constants.DEFAULT_LOCAL_TMP), self._task.args["step"], self._task.args.get("verb")
        if step == "judge":
            status = (ledger.read("unmet") or {}).get(self.name)
            return {"failed": True, "msg": f"{status}; the table above says why." if status else NO_PLAN}
        # Ansible leaves out a host that it lost in the operator's tasks, and the report must not.
        found = {name: ledger.read("outcome", name) for name in self.variables["ansible_play_hosts_all"]}
        playing = set(self.variables["ansible_play_hosts"])
        found = {name: outcome for name, outcome in found.items() if outcome or name in playing}
        if not any(found.values()):
            raise Refused(NO_PLAN)
        if step == "queue":
            return self._queue(ledger, {name: plan for name, plan in found.items() if plan}, verb)
        if step == "compare":
            compare(measured := {name: outcome for name, outcome in found.items() if outcome})
            for name, outcome in measured.items():
                ledger.write(outcome, "outcome", name)
            return {}
        return self._report(ledger, found, verb)

    def _report(self, ledger: Ledger, found: dict[str, Any], verb: str) -> Reply:
        check_mode, slice_ = bool(self._task.check_mode), slice_of(self.variables)
        outcomes = {name: outcome_of(outcome) for name, outcome in found.items()}
        outcomes = with_peer_findings(outcomes) if verb == "audit" else outcomes
        failing = {}
        for name, outcome in outcomes.items():
            if why := _signal(ledger.read("fail_on", name) or (), outcome, found[name] or {}):
                failing[name] = f"{why}, which gpu_fail_on names"
            for key in ("outcome", "turn", "fail_on"):  # The same command may run another of our playbooks.
                ledger.write(None, key, name)
        ledger.write({**failing, **unmet(outcomes)}, "unmet")
        with contextlib.suppress(Refused):  # The table says what is wrong with it.
            self.read_variables(["report_dir", "export_dir"])
        directory = str(self.declared.get("report_dir", "")).strip()
        directory += f"/slice-{slice_}" if directory and slice_ else ""
        result = publish(outcomes, verb, directory, check_mode=check_mode, diff=self._task.diff, failing=failing)
        artifacts = result["ansible_stats"]["data"]
        if slice_:  # AWX merges the slices' artifacts by their names.
            artifacts[f"gpufleet_result_{slice_}"] = artifacts["gpufleet_result"]
        if verb in ("setup", "rollback", "maintain", "repair"):
            # A workflow gives it to its later jobs. The run that it was for uses it up.
            planned = {name: each["fingerprint"] for name, each in outcomes.items() if each["fingerprint"]}
            artifacts["gpu_approved_plan"] = planned if check_mode else ""
        if verb == "audit" and "export_dir" in self.declared:
            variables = {name: each["export"] for name, each in found.items() if each and each.get("export")}
            models = {name: gpu_model(outcomes[name]) for name in variables}
            folder = Path(str(self.declared["export_dir"]).strip()).expanduser().absolute()
            Display().display(export(folder, variables, models, check_mode=check_mode))
        return result

    def _queue(self, ledger: Ledger, plans: dict[str, Reply], verb: str) -> Reply:
        forks = int(self.variables["ansible_forks"])
        window, verdicts = arrange(plans, forks, verb=verb, limit=self.variables.get("ansible_limit"), now=time.time())
        for name, verdict in verdicts.items():
            plans[name].update(verdict, fingerprint=None)
            ledger.write(plans[name], "outcome", name)
        Display().display("\n".join(part for line in summarize(plans, window) for part in wrapped(line, "    ")))
        ledger.open_window(replace(window, places={}) if self._task.check_mode else window)
        return {}


def _signal(fail_on: Collection[str], outcome: Reply, found: Reply) -> str | None:
    present = {
        "drift": outcome["status"] == "would_change",
        "reboot_required": outcome["status"] == "reboot_required" or found.get("owes_reboot"),
        "warning": concerns(outcome),
    }
    return next((signal for signal in fail_on if present[signal]), None)
