"""Opens a module. It stands apart from `_ansible.py`, so that `_core` does not carry the core."""

from __future__ import annotations

import signal
from typing import Any

from ansible.module_utils.basic import AnsibleModule

ArgumentSpec = dict[str, dict[str, Any]]


def open_module(argument_spec: ArgumentSpec) -> AnsibleModule:
    # A connection that drops sends a hangup. A change goes on to its end, or to the end of its undo.
    signal.signal(signal.SIGHUP, lambda _signal, _frame: None)
    return AnsibleModule(argument_spec=argument_spec, supports_check_mode=True)
