# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Does a role's work with its gpu_* variables."""

from __future__ import annotations

import time
import uuid
from dataclasses import asdict

from ..module_utils._change.request import busy_timeout
from ..module_utils._variables import VARIABLES, value_of
from ..plugin_utils._action import CoreAction
from ..plugin_utils._declared import near_misses, without_effect
from ..plugin_utils._draining import Draining, WaitNotice
from ..plugin_utils._link import Elsewhere, Reply
from ..plugin_utils._options import ask_for_plan
from ..plugin_utils._recipients import withholding
from ..plugin_utils._roles import EXPECTATIONS, ROLES
from ..plugin_utils._runtime import with_runtime


class ActionModule(CoreAction):
    def act(self) -> Reply:
        arguments, self.delegated = self._task.args, bool(self._task.args.get("delegated"))
        role = ROLES[arguments["role"]]
        self.read_variables(role.variables)
        shared = {name: arguments[name] for name in ("backend", "timeout") if name in arguments}  # module_defaults
        self.declare({**shared, **arguments.get("defaults", {}), **self.declared, **arguments.get("fixed", {})})
        if not role.module:
            result: Reply = getattr(self, f"_{arguments['role'].removeprefix('gpu_')}")()
            return result
        is_idle = role.needs and self.declared.get(role.needs) in (None, [])
        # A public module cannot ask for its secrets, so a first look says whether the host has a use for them.
        if is_idle or withholding(self.declared, but=()) != self.declared:
            if (seen := self.call("count_gpus")).get("failed"):
                return seen
            if is_idle:
                return {
                    "changed": False,
                    "skipped": True,
                    "msg": f"gpu_{role.needs} is not set.",
                    "warnings": seen["warnings"],
                }
            if not seen["gpus"]:
                self.declared = withholding(self.declared, but=())
        options = {
            name.removeprefix(role.prefix): value_of(self.declared, name) if _is_parsed_here(name) else value
            for name, value in self.declared.items()
            if name not in role.not_options
        }
        if role.module == "boot_restore":
            options = with_runtime(
                {"layout": options.pop("mig_layout", None), **options}, check_mode=self._task.check_mode
            )
        return self.run_module(role.module, options)

    def _plan(self) -> Reply:
        plan = self.with_notes(ask_for_plan(self))
        plan["warnings"] += [*near_misses(self.variables), *without_effect(self.declared)]
        plan |= {"failed": True} if plan.get("gpus_missing") else {}
        return {**plan, "changed": bool(self._task.check_mode) and plan["status"] == "would_change"}

    def _benchmark(self) -> Reply:
        enforce = value_of(self.declared, "benchmark_enforce")
        result = self.call("benchmark")
        return {"changed": False, "failed": enforce and result.get("passed") is False, **result}

    def _reboot(self) -> Reply:
        run, patience = uuid.uuid4().hex, value_of(self.declared, "reboot_timeout") or 900
        started, reply = time.monotonic(), self.insist(patience, "reboot", run=run)
        while reply.get("next") == "reboot":
            self.await_reboot(reply["boot_id"], reply["in_effect"]["reboot_timeout"])
            reply = self.insist(patience, "reboot", run=run)
        return {"changed": reply.get("rebooted", False), **reply, "elapsed": int(time.monotonic() - started)}

    def _drain(self) -> Reply:
        """A result with `delegate` is not the last. The role goes on at that machine, or "" for the host."""
        earlier = self._task.args.get("earlier") or {"state": value_of(self.declared, "drain_state")}
        draining, notice, started = Draining(**earlier), WaitNotice(self), time.monotonic()
        try:
            while draining.stage:
                notice.show(draining.jobs, busy_timeout(self.declared, drains=True) - time.monotonic() + started)
                draining.step(self)
            if self.delegated and not draining.result.get("failed"):
                raise Elsewhere("")
        except Elsewhere as machine:
            return {"delegate": str(machine), "draining": asdict(draining)}
        return {**draining.result, "warnings": draining.warnings}


def _is_parsed_here(name: str) -> bool:
    """The module's option for it is stricter than the variable, or less so."""
    return bool(VARIABLES[name].kind.choices) or name in EXPECTATIONS
