"""A sick host's turn: hold it, save the evidence, wait for its jobs, try the least remedy, and look again."""

from __future__ import annotations

import functools
import time
from dataclasses import replace
from typing import Any

from .._change.execution import Execution
from .._change.holding import RELEASE, hold_step
from .._change.keeping import giving_up_at_last, put_back, restore_kept
from .._change.protocol import AskRollout, Drain, End, TakeOut, TurnReply
from .._change.request import Request
from .._drain.model.hold import Hold
from .._drain.system.hold import is_held, load_hold, release, save_hold
from .._drain.system.record import owes_resume
from .._health.plan.xids import last_entry
from .._health.system.probes import read_kernel_log
from .._host import store
from .._host.model.errors import Deferred, GpufleetError
from .._host.model.host import Host
from .._host.model.plan import Plan, Reboot
from .._host.model.status import Status
from .._resources.driver.apply.fabric import await_fabric
from .._variables import value_of
from . import remedies
from .evidence import EVIDENCE, NEW_FINDINGS, describe_case, save_evidence
from .history import forget_reboot, note_attempt
from .plan import Remedy, faults_of, hold_for
from .survey import Diagnosis, diagnose, is_the_operators, plan_repair


class Repair(Execution):
    def _go_on(self) -> TurnReply:
        session, journal, request = self._session, self._journal, self._request()
        if is_the_operators(session.machine, self._declared):
            if self._has_rebooted():
                restore_kept(session, journal, request.observe(session), request)
            return self._stop(Status.HELD, str(load_hold(session.machine)))
        if journal.is_ours and journal.turn.waits and (waiting := self._await_jobs(request)):
            return waiting
        while True:
            host = self._host = request.observe(session)
            diagnosis = diagnose(session, host, request, journal.turn.unmade)
            session.results["findings"] = [finding.describe() for finding in diagnosis.findings]
            if not journal.is_ours and (reply := self._open(host, request, diagnosis)):
                return reply
            if journal.change.resetting and host.answers:  # An earlier run was cut off there.
                self._put_back_after_reset(request)
            if not diagnosis.failed:
                return self._release(host, request)
            hold = diagnosis.hold or hold_for(host, diagnosis.failed, time.time())
            if request.drain and not self._order.held:
                return self._reply(TakeOut(hold.label))
            hold = self._hold(host, diagnosis, hold)
            if not diagnosis.treatment.remedies:
                return self._give_up(host, diagnosis, hold)
            remedy = diagnosis.treatment.remedies[0]
            journal.turn = replace(journal.turn, waits=True, frees_gpus=remedy.kind == "reset")
            if reply := self._await_jobs(request) or self._try(remedy, request, diagnosis, hold):
                return reply

    def _open(self, host: Host, request: Request, diagnosis: Diagnosis) -> TurnReply | None:
        journal, plan = self._journal, plan_repair(self._session.machine, diagnosis, request)
        plan.raise_if_blocked()
        if not plan.steps:
            return self._end_untouched(Status.HELD if diagnosis.hold else Status.OK, diagnosis.verdict)
        self._require_approved(plan)
        if self._order.permit is None:
            return self._reply(AskRollout([]))
        journal.open(host, request, Plan())
        journal.turn = replace(journal.turn, kinds=[])
        self._session.steps += [step for step in plan.steps if step == NEW_FINDINGS]
        journal.note(host, request, {})
        return None

    def _hold(self, host: Host, diagnosis: Diagnosis, hold: Hold) -> Hold:
        session = self._session
        if not diagnosis.hold:
            save_hold(session.machine, hold)
            session.steps.append(hold_step(hold.reason))
        if not hold.case:
            hold = replace(hold, case=save_evidence(session, host, diagnosis.failed))
            save_hold(session.machine, hold)
            session.steps.append(EVIDENCE)
        session.results["case"] = hold.case
        self._journal.save()
        return hold

    def _await_jobs(self, request: Request) -> TurnReply | None:
        if self._has_rebooted():
            return None
        busy = self._session.observe().busy_reasons()
        plan = Plan(deferrals=(f"A repair needs an idle host, and {'; '.join(busy)}.",) if busy else ())
        if request.drain and not self._order.drained:
            return self._reply(Drain(plan.deferrals, self._journal.turn.frees_gpus))
        return self._wait(plan, request.busy_timeout)

    def _try(self, remedy: Remedy, request: Request, diagnosis: Diagnosis, hold: Hold) -> TurnReply | None:
        session, journal = self._session, self._journal
        host = request.observe(session)
        journal.note(host, request, {})
        note = functools.partial(note_attempt, session.machine, hold, remedy.kind, faults_of(host, diagnosis.failed))
        if remedy.kind == "reboot":
            note()
            return self._try_reboot(host, request, hold)
        if busy := host.busy_reasons():
            raise Deferred(f"Nothing was tried, since {'; '.join(busy)}.")
        try:
            if remedy.kind == "fabric":
                await_fabric(session, remedy.step, value_of(self._declared, "driver_fabric_timeout"))
                note()
            else:
                note(resets=self._reset(remedy, request))
        except GpufleetError as error:
            # A later run tries it again, since its cause may be a service that nobody had allowed us to stop.
            journal.turn = replace(journal.turn, unmade=[*journal.turn.unmade, remedy.kind])
            session.warnings.append(str(error))
        session.gpus.close()
        if remedy.kind == "reset":
            self._put_back_after_reset(request)
        journal.save()
        return None

    def _try_reboot(self, host: Host, request: Request, hold: Hold) -> TurnReply | None:
        reply = None
        try:
            reply = self._reboot(host, request, Plan(reboots=(Reboot(f"repair {hold.since}", "the repair", True),)))
        finally:
            if not self._journal.is_going_down(host.boot_id):
                forget_reboot(self._session.machine)
        return reply

    def _reset(self, remedy: Remedy, request: Request) -> dict[str, Any]:
        """Returns where the kernel's log stood, for each GPU."""
        session = self._session
        logged = last_entry(read_kernel_log(session.machine, session.timeout) or "")
        self._journal.change = self._journal.change.begin_reset()
        self._journal.save()
        remedies.reset(session, remedy.gpus, request.consent)
        session.steps.append(remedy.step)
        return {gpu.pci_address: logged for gpu in remedy.gpus}

    def _put_back_after_reset(self, request: Request) -> None:
        session, journal = self._session, self._journal
        with giving_up_at_last(session, journal, request):
            put_back(session, request.observe(session), journal.change.keep, request)
        journal.change = journal.change.end_reset()

    def _release(self, host: Host, request: Request) -> TurnReply:
        session, journal = self._session, self._journal
        if is_held(session.machine) and host.answers:
            host = restore_kept(session, journal, host, request)
            put_back(session, host, journal.change.keep, request)
            self._host = request.observe(session)
        journal.change = journal.change.proved()
        if hold := load_hold(session.machine):
            session.results["case"] = hold.case
            session.steps.append(RELEASE)
            note_attempt(session.machine, hold, "release", hold.faults)  # It counts though it took no remedy of ours.
            journal.save()
            release(session.machine)
        return self._end(Status.CHANGED, f"It is healthy again. It was held for this: {hold.reason}." if hold else "")

    def _give_up(self, host: Host, diagnosis: Diagnosis, hold: Hold) -> TurnReply:
        """The case gets the findings that are left, and keeps what a lost GPU no longer tells."""
        session, first, change = self._session, hold.case or {}, self._journal.change
        if self._has_rebooted() and host.answers:
            put_back(session, host, change.keep, self._request())
            answering = {gpu.pci_address for gpu in host.gpus if not gpu.error}
            left = {address: entry for address, entry in change.keep.items() if address not in answering}
            self._journal.change = change.keeping(left)
        case = describe_case(session, host, diagnosis.failed, first["evidence"])
        now, present = {gpu["pci_address"]: gpu for gpu in case["gpus"]}, {gpu.pci_address for gpu in host.gpus}
        for gpu in (each for each in first["gpus"] if each["pci_address"] in now or each["pci_address"] not in present):
            told = {key: value for key, value in now.get(gpu["pci_address"], {}).items() if value is not None}
            now[gpu["pci_address"]] = {**gpu, **told}
        case["gpus"] = list(now.values())
        save_hold(session.machine, hold := replace(hold, case=case))
        session.results["case"] = case
        return self._end(Status.HELD, replace(diagnosis, hold=hold).verdict)

    def _stop(self, status: Status, why: str) -> TurnReply:
        why = f"{why} It stays held." if status != Status.HELD and is_held(self._session.machine) else why
        return self._end(status, why) if self._journal.is_ours else self._end_untouched(status, why)

    def _end(self, status: Status, why: str) -> TurnReply:
        resume = status == Status.CHANGED and owes_resume(self._session.machine)
        self._journal.change = self._journal.change.ended(status, why, resume=resume)
        self._journal.save()
        return self._after_ending()

    def _finish(self) -> TurnReply:
        """A repair is no change to roll back. A change that was waiting for its reboot goes on waiting."""
        journal = self._journal
        change, status = journal.change, self._ending.status
        # A later run needs the record of what has yet to be put back.
        is_wiped = change.resetting or (change.keep and change.owes_restore(self._session.observe()))
        if is_wiped or (status == Status.FAILED and owes_resume(self._session.machine)):
            journal.save()
        elif change.tags:
            journal.change = change.left_by_repair()
            journal.save()
        else:
            self._session.machine.remove(store.CHANGE)
        return self._reply(End())
