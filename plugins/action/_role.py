# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Does a role's work with its gpu_* variables."""

from __future__ import annotations

import functools
import time
import uuid
from collections.abc import Callable
from dataclasses import asdict

from ..module_utils._engine.lifecycle.look import NEEDS_LOOK, OF_A_MODULE, OF_A_ROLE, SchedulerLook
from ..module_utils._engine.lifecycle.returning import KEEP_OUT
from ..module_utils._engine.request import busy_timeout
from ..module_utils._host.model.status import Status
from ..module_utils._variables import VARIABLES, Declared, value_of
from ..plugin_utils._action import CoreAction
from ..plugin_utils._declared import near_misses, without_effect
from ..plugin_utils._draining import Draining, WaitNotice
from ..plugin_utils._link import Lost, NeedsOtherMachine, Reply
from ..plugin_utils._looking import as_sent, with_look
from ..plugin_utils._options import ask_for_plan
from ..plugin_utils._recipients import withholding
from ..plugin_utils._roles import EXPECTATIONS, ROLES, Role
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
        if role.needs and self.declared.get(role.needs) in (None, []):
            if (seen := self.call("count_gpus")).get("failed"):
                return seen
            return {
                "changed": False,
                "skipped": True,
                "msg": f"gpu_{role.needs} is not set.",
                "warnings": seen["warnings"],
            }
        return self._with_look(functools.partial(self._run_module_of, role))

    def _with_look(self, attempt: Callable[[SchedulerLook | None], Reply]) -> Reply:
        """In check mode the gpu_drain role drains nothing, so what it would have done stands for the look."""
        if self._task.check_mode and "gpu_drain_result" in self.variables:
            drain = self.evaluate_plainly("gpu_drain_result")
            if (
                isinstance(drain, dict)
                and drain.get("state") == "drained"
                and drain.get("node")
                and not drain.get("failed")
            ):
                return attempt(SchedulerLook(drain["node"], is_drained=True))
        return with_look(self, attempt, self._task.args.get("earlier"))

    def _run_module_of(self, role: Role, look: SchedulerLook | None) -> Reply:
        """Secrets go only to a host that has asked for them, or that is about to be changed."""
        without_secrets = withholding(self.declared, but=())
        result = self._send(role, self.declared if look and look.is_clear else without_secrets, look)
        if result.get("needs_secrets"):
            result = self._send(role, self.declared, look)
        if result.get(NEEDS_LOOK) and look:
            error = look.objection(OF_A_ROLE)
            return {**result, "status": error.status, "msg": str(error)}
        if result.get("failed"):  # The role has variables in place of the module's option.
            result["msg"] = result.get("msg", "").replace(OF_A_MODULE.advice, OF_A_ROLE.advice)
        return result

    def _send(self, role: Role, declared: Declared, look: SchedulerLook | None) -> Reply:
        options = {
            name.removeprefix(role.prefix): value_of(declared, name) if _is_parsed_here(name) else value
            for name, value in declared.items()
            if name not in role.not_options and not name.startswith("drain_")
        }
        if "drain" in role.reads:
            method = value_of(declared, "drain_method")
            is_allowed = method == "none" or bool(look and look.is_clear)
            options.update({"allow_interrupt": is_allowed} if method or is_allowed else {})
        if role.module == "boot_restore":
            options = with_runtime(
                {"layout": options.pop("mig_layout", None), **options}, check_mode=self._task.check_mode
            )
        return self.run_module(str(role.module), options)

    def _plan(self) -> Reply:
        plan = self.with_notes(ask_for_plan(self))
        plan["warnings"] += [*near_misses(self.variables), *without_effect(self.declared)]
        plan |= {"failed": True} if plan.get("gpus_missing") else {}
        return {**plan, "changed": bool(self._task.check_mode) and plan["status"] == Status.WOULD_CHANGE}

    def _benchmark(self) -> Reply:
        enforce = value_of(self.declared, "benchmark_enforce")
        result = self.call("benchmark")
        return {"changed": False, "failed": enforce and result.get("passed") is False, **result}

    def _reboot(self) -> Reply:
        return self._with_look(self._reboot_after)

    def _reboot_after(self, look: SchedulerLook | None) -> Reply:
        run, patience, started = uuid.uuid4().hex, value_of(self.declared, "reboot_timeout") or 900, time.monotonic()
        try:
            reply = self.call("reboot", run=run, look=as_sent(look))
        except Lost:  # The wait for the host uses the look up.
            reply = self.call_reconnecting(patience, "reboot", run=run)
        while reply.get("next") == "reboot":
            self.await_reboot(reply["boot_id"], reply["in_effect"]["reboot_timeout"])
            reply = self.call_reconnecting(patience, "reboot", run=run)
        return {"changed": reply.get("rebooted", False), **reply, "elapsed": int(time.monotonic() - started)}

    def _drain(self) -> Reply:
        """A result with `delegate` is not the last. The role goes on at that machine, or "" for the host."""
        earlier = self._task.args.get("earlier") or {"state": value_of(self.declared, "drain_state")}
        draining, notice, started = Draining(**earlier), WaitNotice(self), time.monotonic()
        try:
            while draining.stage:
                notice.show(draining.jobs, busy_timeout(self.declared, drains=True) - time.monotonic() + started)
                draining.step(self)
                # The scheduler gets the reason, and a node that somebody has resumed is taken out again.
                if label := draining.result.pop(KEEP_OUT, None):
                    sick = {"sick": draining.result}
                    draining = Draining("drained", hold=label, result=sick, warnings=draining.warnings)
            if self.delegated and not draining.result.get("failed"):
                raise NeedsOtherMachine("")
        except NeedsOtherMachine as machine:
            return {"delegate": str(machine), "draining": asdict(draining)}
        result = {**draining.result, "state": draining.state, "warnings": draining.warnings}
        if sick := result.pop("sick", None):
            problem = f" {result['msg']}" if result.get("failed") else ""
            result.update(sick, msg=sick["msg"] + problem, changed=True, state="resumed")
        return result


def _is_parsed_here(name: str) -> bool:
    """The module's option for it is stricter than the variable, or less so."""
    return bool(VARIABLES[name].kind.choices) or name in EXPECTATIONS
