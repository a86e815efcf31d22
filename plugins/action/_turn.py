# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Takes one host through its turn, as far as this task's machine allows."""

from __future__ import annotations

from ansible import constants

from ..module_utils._host.model.errors import Refused
from ..plugin_utils._action import NO_PLAN, CoreAction
from ..plugin_utils._link import Reply
from ..plugin_utils._rollout.ledger import Ledger
from ..plugin_utils._rollout.turn import Turn


class ActionModule(CoreAction):
    def act(self) -> Reply:
        self._ledger = ledger = Ledger(constants.DEFAULT_LOCAL_TMP)
        window, self.delegated = ledger.peek(), bool(self._task.delegate_to)
        if window is None:
            raise Refused(NO_PLAN)
        if self.name in window.places:
            if any(place.away for place in window.places.values()):
                with ledger.window() as window:
                    window.places[self.name].away = False
                    window.lose(self.variables["ansible_play_hosts"])
            turn = Turn(self, ledger)
            if why := self._task.args.get("abandon"):
                turn.abandon(why)
            else:
                self.read_variables()
                if why := self._task.args.get("tasks_failed"):
                    turn.fail_tasks(why)
                if not (reply := turn.run())["ended"]:
                    return reply
        outcome = self.with_notes(ledger.read("outcome", self.name))
        ledger.write(outcome, "outcome", self.name)
        return {"ended": True, "changed": outcome.get("changed", False)}

    def say(self, line: str, prefix: str = "") -> None:
        with self._ledger.window() as window:
            count = f"[{window.number(self.name)} of {window.total}]"
        super().say(line, f"{prefix}{count} ")
