# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Prints how each host ended, publishes it, and writes the report files."""

from __future__ import annotations

from typing import Any

from ansible.errors import AnsibleActionFail
from ansible.plugins.action import ActionBase

from ..plugin_utils._report.outcomes import outcome_of, result_of_plan
from ..plugin_utils._report.peers import with_peer_findings
from ..plugin_utils._report.publish import publish

_OPTIONS = {
    "hosts": {"type": "list", "elements": "str", "required": True},
    "variable": {"type": "str", "default": "gpu_result"},
    "plan_variable": {"type": "str"},
    "directory": {"type": "path"},
    "title": {"type": "str", "choices": ["setup", "audit", "rollback", "benchmark"], "default": "setup"},
    "compare_peers": {"type": "bool", "default": False},
}


class ActionModule(ActionBase):  # type: ignore[misc]
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        result, task = super().run(tmp, task_vars), self._task
        _validation, options = self.validate_argument_spec(_OPTIONS)
        applying, hostvars = (
            options["title"] in ("setup", "rollback") and not task.check_mode,
            (task_vars or {})["hostvars"],
        )
        outcomes = {}
        for name in options["hosts"]:
            if name not in hostvars:
                raise AnsibleActionFail(f"hosts: {name} is not in the inventory.")
            given, plan = (key and hostvars[name].get(key) for key in (options["variable"], options["plan_variable"]))
            outcomes[name] = outcome_of(given or (plan and result_of_plan(plan, applying=applying)))
        shown = with_peer_findings(outcomes) if options["compare_peers"] else outcomes
        published = publish(
            shown,
            options["title"],
            options["directory"],
            check_mode=bool(task.check_mode),
            diff=task.diff,
            variables=task_vars,
        )
        return {**result, **published}
