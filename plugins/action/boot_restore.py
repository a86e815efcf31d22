# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Sends the copies that the host runs at boot."""

from __future__ import annotations

from ..plugin_utils._action import CoreAction
from ..plugin_utils._link import Reply
from ..plugin_utils._runtime import with_runtime


class ActionModule(CoreAction):
    def act(self) -> Reply:
        return self.run_module("boot_restore", with_runtime(self._task.args, check_mode=self._task.check_mode))
