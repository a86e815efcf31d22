# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The steps of gpu_accept.yml. No step waits for a host that has not begun, so any number of forks will do."""

from __future__ import annotations

import secrets
import time
from collections.abc import Callable
from dataclasses import asdict

from ansible.utils.display import Display

from ..module_utils._engine.lifecycle.look import SchedulerLook
from ..module_utils._host.model.errors import GpufleetError, Refused
from ..module_utils._host.model.status import Status
from ..module_utils._variables import is_whole_run
from ..plugin_utils._accept.candidate import Candidate
from ..plugin_utils._accept.rounds import AcceptanceProgress, Course
from ..plugin_utils._declared import near_misses, without_effect
from ..plugin_utils._link import RECONNECT, Reply
from ..plugin_utils._looking import as_sent, with_look
from ..plugin_utils._playbook import PlaybookAction
from ..plugin_utils._report.outcomes import notices
from ..plugin_utils._rollout.roster import NO_PLAN, Roster


class ActionModule(PlaybookAction):
    part = "_accept.operations"

    def act(self) -> Reply:
        """A result with `delegate` is not the last of its step: the scheduler has to be asked on that machine."""
        step, self.delegated = self._task.args["step"], bool(self._task.args.get("delegated"))
        if step == "arrange":
            return self._arrange()
        if step == "record":
            return self._record()
        if step == "examine":
            result = self._examine()
        elif order := self.ledger.read("order", self.name):
            result = self._take_part(self._start if step == "start" else self._collect, order)
        else:
            result = {}
        return {**result, "step": step} if "draining" in result else result

    def _examine(self) -> Reply:
        warnings = list(near_misses(self.variables))
        try:
            if not (tags := self.chosen_tags()):
                return self.stay_out()
            if not is_whole_run(tags):
                raise Refused("Tags choose among the resources of a setup. Run gpu_accept without tags.")
            self.read_playbook_variables()
            found = with_look(
                self, lambda look: self.call("examine", look=as_sent(look)), self._task.args.get("earlier")
            )
            if "draining" in found:
                return found
            warnings += without_effect(self.declared)
        except GpufleetError as error:
            found = {"status": error.status, "msg": str(error)}
        candidate = Candidate({**found, "warnings": [*warnings, *found.get("warnings", ())]})
        self.ledger.write(asdict(candidate), "candidate", self.name)
        return self.enrol(found["status"])

    def _arrange(self) -> Reply:
        ledger, check_mode = self.ledger, bool(self._task.check_mode)
        if not (hosts := {name: Candidate(**ledger.read("candidate", name)) for name in Roster(ledger).members}):
            raise Refused(NO_PLAN)
        progress = AcceptanceProgress(**ledger.read("progress") or {})
        course = Course(hosts, progress, int(self.variables["ansible_forks"]), check_mode=check_mode)
        orders, token = course.advance(), secrets.token_hex(8)
        ledger.write(asdict(progress) if orders else None, "progress")
        for name, host in hosts.items():
            ledger.write(asdict(host) if orders else None, "candidate", name)
            ledger.write(name in orders and {**orders[name], "token": token}, "order", name)
            if not orders:
                outcome = host.outcome(check_mode=check_mode)
                findings = [*outcome.get("findings", ()), *notices(outcome.get("warnings", ()))]
                ledger.write({**outcome, "findings": findings}, "outcome", name)
                verdict = None if check_mode else host.verdict_to_record()
                ledger.write(verdict and asdict(verdict), "verdict", name)
        if orders:
            Display().display(course.title)
        return {"more": bool(orders)}

    def _record(self) -> Reply:
        if not (verdict := self.ledger.read("verdict", self.name)):
            return {}
        outcome = self.ledger.read("outcome", self.name)
        try:
            self.read_variables()
            reply = self.call("record", **verdict)
        except GpufleetError as error:
            reply = {"failed": True, "status": error.status, "msg": str(error)}
        if reply.get("failed"):
            status = Status.FAILED if verdict["failed"] else reply["status"]
            reply = {"status": status, "msg": f"The host does not have this verdict on record. {reply['msg']}"}
        said = f"{outcome['msg']} {reply.get('msg', '')}".strip()
        self.ledger.write({**outcome, **reply, "msg": said}, "outcome", self.name)
        return {"changed": reply.get("changed", False)}

    def _take_part(self, step: Callable[[Candidate, Reply], Reply], order: Reply) -> Reply:
        host = Candidate(**self.ledger.read("candidate", self.name))
        try:
            self.read_variables()
            reply = step(host, order)
        except GpufleetError as error:
            reply = {"failed": True, "status": error.status, "msg": str(error)}
        if "draining" in reply:
            return reply
        if reply.get("failed"):
            host.drop_out(reply["status"], reply["msg"])
            self.ledger.write(None, "order", self.name)
            self.ledger.write(True, "dropped", order["token"], order.get("group", self.name))
        self.ledger.write(asdict(host), "candidate", self.name)
        return {}

    def _start(self, _host: Candidate, order: Reply) -> Reply:
        def attempt(look: SchedulerLook | None) -> Reply:
            return self.call_reconnecting(RECONNECT, "start", token=order["token"], order=order, look=as_sent(look))

        reply = with_look(self, attempt, self._task.args.get("earlier"))
        self.ledger.write(time.time(), "last_start")
        return reply

    def _collect(self, host: Candidate, order: Reply) -> Reply:
        deadline = self.ledger.read("last_start") + order["seconds"]
        reply: Reply = {"running": True}
        while reply.get("running"):
            is_in_vain = self.ledger.read("dropped", order["token"], order.get("group", self.name))
            seconds = 0 if is_in_vain else max(deadline - time.time(), 0)
            reply = self.call_reconnecting(RECONNECT, "collect", token=order["token"], seconds=seconds)
        host.stages.update(reply.get("stages", {}))
        if "port_errors" in reply:
            host.note_port_errors(reply["port_errors"])
        host.answer = reply if "samples" in reply else None
        return reply
