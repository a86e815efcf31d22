# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The steps of a playbook that are about all hosts: the plan's summary, the report and the verdict."""

from __future__ import annotations

import contextlib
import time
from dataclasses import replace

from ansible import constants
from ansible.utils.display import Display

from ..module_utils._host.model.errors import Refused
from ..plugin_utils._action import NO_PLAN, CoreAction
from ..plugin_utils._link import Reply
from ..plugin_utils._report.outcomes import outcome_of
from ..plugin_utils._report.peers import with_peer_findings
from ..plugin_utils._report.publish import publish, unmet
from ..plugin_utils._report.terminal import printable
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
        outcomes = {name: outcome_of(outcome) for name, outcome in found.items()}
        for name in found:  # The same command may run another of our playbooks.
            ledger.write(None, "outcome", name)
            ledger.write(None, "turn", name)
        ledger.write(unmet(outcomes), "unmet")
        directory = None
        with contextlib.suppress(Refused):  # The table says what is wrong with it.
            self.read_variables(["report_dir"])
            directory = str(self.declared.get("report_dir", ""))
        shown = with_peer_findings(outcomes) if verb == "audit" else outcomes
        return publish(shown, verb, directory, check_mode=bool(self._task.check_mode), diff=self._task.diff)

    def _queue(self, ledger: Ledger, plans: dict[str, Reply], verb: str) -> Reply:
        forks = int(self.variables["ansible_forks"])
        window, verdicts = arrange(plans, forks, verb=verb, limit=self.variables.get("ansible_limit"), now=time.time())
        for name, verdict in verdicts.items():
            plans[name].update(verdict)
            ledger.write(plans[name], "outcome", name)
        Display().display("\n".join(map(printable, summarize(plans, window))))
        ledger.open_window(replace(window, places={}) if self._task.check_mode else window)
        return {}
