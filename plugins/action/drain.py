# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Takes one stage of a drain. The request travels as one value that Ansible does not log."""

from __future__ import annotations

from ..plugin_utils._action import CoreAction
from ..plugin_utils._link import Reply
from ..plugin_utils._options import as_variables, ask_for_stage

_STAGES = ["recall", "inspect", "record", "drain", "wait", "evict", "resume", "forget"]
_OPTIONS = {
    "stage": {"type": "str", "required": True, "choices": _STAGES},
    "state": {"type": "str", "choices": ["drained", "resumed"], "default": "drained"},
    "drain": {"type": "dict", "default": {}},
    "inventory_name": {"type": "str", "default": ""},
    "busy_timeout": {"type": "raw"},
    "health_ignore": {"type": "raw"},
    "progress": {"type": "dict", "default": {}},
}


class ActionModule(CoreAction):
    def act(self) -> Reply:
        _validation, options = self.validate_argument_spec(_OPTIONS)
        self.declare(as_variables(options))
        return ask_for_stage(self, options)
