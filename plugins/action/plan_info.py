# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Asks the core for a plan. The request travels as one value that Ansible does not log."""

from __future__ import annotations

from ..plugin_utils._action import CoreAction
from ..plugin_utils._link import Reply
from ..plugin_utils._options import NESTED, PLAN_OPTIONS, as_variables, ask_for_plan


class ActionModule(CoreAction):
    _VALID_ARGS = frozenset(("rollback", *NESTED, *(row.name for row in PLAN_OPTIONS)))

    def act(self) -> Reply:
        self.declare(as_variables(self._task.args))
        return self.with_notes(ask_for_plan(self, rollback=self._task.args.get("rollback")))
