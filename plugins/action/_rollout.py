# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The steps of a playbook that need every host's plan or outcome."""

from __future__ import annotations

import re
import uuid
from dataclasses import replace
from typing import cast

from ansible import constants

from ..module_utils._engine.protocol import HostPlan
from ..module_utils._host.model.errors import Refused
from ..module_utils._host.model.status import Status
from ..module_utils._host.model.verb import Verb
from ..plugin_utils._action import CoreAction
from ..plugin_utils._link import Reply
from ..plugin_utils._queueing import queue_hosts
from ..plugin_utils._rollout.benchmark import compare
from ..plugin_utils._rollout.budget import needs_no_place
from ..plugin_utils._rollout.census import Censuses, own_node
from ..plugin_utils._rollout.ending import choose_reporter, conclude, in_batches
from ..plugin_utils._rollout.ledger import Ledger
from ..plugin_utils._rollout.pace import binding_limit
from ..plugin_utils._rollout.roster import NO_PLAN, Roster
from ..plugin_utils._rollout.service import service_of


class ActionModule(CoreAction):
    _requires_connection = False

    def act(self) -> Reply:
        self._ledger = Ledger(constants.DEFAULT_LOCAL_TMP)
        roster, step, verb = Roster(self._ledger), self._task.args["step"], self._task.args.get("verb")
        if not roster.members:
            raise Refused(NO_PLAN)
        if step == "roll_call":
            self._ledger.write(token := uuid.uuid4().hex, "roll_call")
            return {"skipped": self.name not in roster.reached, "token": token}
        found = roster.outcomes(self.variables["ansible_play_hosts"], self._was_in_roll_call)
        if step == "queue":
            self._queue(roster, found, Verb(verb))
        elif step == "compare":
            compare(measured := {name: cast("Reply", found[name]) for name in roster.members})
            for name, outcome in measured.items():
                self._ledger.write(outcome, "outcome", name)
        else:
            self._conclude(roster, found, Verb(verb))
        return {} if self.name in roster.reached else {"skipped": True}

    def _was_in_roll_call(self, name: str) -> bool:
        """What a `run_once` task registers goes to a host that has failed too, but not to one that is unreachable."""
        token = self._ledger.read("roll_call")
        return bool(token) and self.variables["hostvars"][name].get("gpufleet_roll_call", {}).get("token") == token

    def _may_read_results(self) -> bool:
        """Older cores let the import's `when` see what each item of a loop has set for another host."""
        has_some = "gpu_result" in self.variables or "nvidia" in self.variables.get("ansible_facts", {})
        return bool(self._task.when and (has_some or re.search("gpu_result|nvidia", str(self._task.when))))

    def _queue(self, roster: Roster, plans: dict[str, HostPlan], verb: Verb) -> None:
        of_ansible = {"task": self._task, "loader": self._loader, "variables": self.variables}
        window, judged = queue_hosts(plans, verb, roster, Censuses(self._ledger), **of_ansible)
        self._ledger.write(None, "asking")  # The report need not ask again.
        for name in judged:
            self._ledger.write(plans[name], "outcome", name)
        queued = [name for name, each in window.places.items() if not (each.is_through or needs_no_place(plans[name]))]
        self._ledger.write({"hosts": queued, "limit": binding_limit(window)}, "pace")
        self._ledger.open_window(replace(window, places={}) if self._task.check_mode else window)

    def _add_standing(self, roster: Roster, found: dict[str, HostPlan]) -> None:
        censuses, pace = Censuses(self._ledger), self._ledger.read("pace") or {"hosts": ()}
        for name, member in roster.members.items():
            if (outcome := found[name]) and outcome["status"] != Status.SKIPPED:
                where, moments = member.scheduler, outcome.get("timeline", {}).keys()
                may_have_acted = outcome.get("changed") or outcome["status"] == Status.FAILED
                is_outdated = moments and (may_have_acted or moments & {"draining", "out", "soaking"})
                node = own_node(where, censuses.nodes(where)) if where and not is_outdated else None
                outcome["service"] = service_of(outcome, node, has_scheduler=bool(where))
        for name in pace["hosts"]:
            found[name]["limit"] = pace["limit"]

    def _conclude(self, roster: Roster, found: dict[str, HostPlan], verb: Verb) -> None:
        fail_on = {name: member.fail_on for name, member in roster.members.items()}
        self._add_standing(roster, found)
        outcomes, failing = conclude(found, verb, fail_on, check_mode=bool(self._task.check_mode))
        for name, outcome in outcomes.items():
            self._ledger.write(outcome, "result", name)
        playing = set(self.variables["ansible_play_hosts"])
        reporter = choose_reporter([name for name in roster.members if name in playing], outcomes, failing)
        others = [name for name in outcomes if name != reporter]
        seen = (name for name in others if outcomes[name]["status"] != Status.UNREACHABLE)
        with_facts = {name for name in seen if self._ledger.has("facts", name)}
        self._ledger.write(in_batches(others, with_facts, one_by_one=self._may_read_results()), "batches")
        self._ledger.write({"hosts": list(outcomes), "failing": failing, "reporter": reporter}, "ending")
