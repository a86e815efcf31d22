# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Takes one host through its turn, as far as this task's machine allows."""

from __future__ import annotations

from ansible import constants

from ..module_utils._host.model.errors import Refused
from ..module_utils._host.model.status import Status
from ..plugin_utils._link import Reply
from ..plugin_utils._playbook import PlaybookAction
from ..plugin_utils._report.evidence import with_archive
from ..plugin_utils._rollout.roster import NO_PLAN
from ..plugin_utils._rollout.turn import Turn


class ActionModule(PlaybookAction):
    def act(self) -> Reply:
        ledger, after_failure_of = self.ledger, self._task.args.get("after_failure_of")
        window, self.delegated = ledger.peek(), bool(self._task.delegate_to)
        if window is None:
            raise Refused(NO_PLAN)
        if self.name in window.places:
            if any(place.away for place in window.places.values()):
                with ledger.window() as window:
                    window.places[self.name].away = False
                    window.lose(self.variables["ansible_play_hosts"])
            turn = Turn(self, ledger)
            if after_failure_of == "turn":
                turn.abandon(self._failure())
            else:
                self.read_variables()
                if after_failure_of == "tasks":
                    turn.fail_tasks(self._failure())
                if not (reply := turn.run())["ended"]:
                    return reply
        outcome = self.with_notes(ledger.read("outcome", self.name))
        if outcome["status"] != Status.UNREACHABLE and not (self.delegated or after_failure_of == "turn"):
            outcome = with_archive(self, outcome)
        ledger.write(outcome, "outcome", self.name)
        if not (self.delegated or after_failure_of == "turn"):
            self.complete_facts(outcome["status"])
        changed = outcome.get("changed", False)
        return {"ended": True, "changed": changed, "skipped": outcome["status"] == Status.UNREACHABLE and not changed}

    def say(self, line: str, prefix: str = "") -> None:
        with self.ledger.window() as window:
            number = window.number(self.name)
        super().say(line, prefix + f"[{number} of {window.total}] " * bool(number))

    def _failure(self) -> str:
        """Ansible gives a `rescue` the whole message, also that of a task with `no_log`."""
        task, result = (self.variables.get(f"ansible_failed_{name}") or {} for name in ("task", "result"))
        if task.get("no_log", True) not in (None, False) or result.get("_ansible_no_log") or constants.DEFAULT_NO_LOG:
            return "A task with no_log failed, so its message is not shown."
        return str(result.get("msg") or "A task failed.")
