# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: totals
type: aggregate
short_description: Print a run's totals and the next command below Ansible's recap
description:
  - This collection's playbooks end with their totals and the next command to run. Ansible then prints its recap, with a
    line for each host, which pushes them off the screen. With this callback, they come after the recap.
requirements:
  - Name it in C(callbacks_enabled), in the section C(defaults) of ansible.cfg.
author: gpufleet.nvidia contributors (!UNKNOWN)
"""

from typing import Any

from ansible.plugins.callback import CallbackBase
from ansible.utils.display import Display


class CallbackModule(CallbackBase):  # type: ignore[misc]
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "gpufleet.nvidia.totals"
    CALLBACK_NEEDS_ENABLED = True

    def v2_playbook_on_stats(self, stats: Any) -> None:
        if lines := stats.custom.get("_run", {}).get("gpufleet_result", {}).get("totals"):
            Display().display("\n".join(lines))
