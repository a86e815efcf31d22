"""A sick host's turn: hold it, save the evidence, wait for its jobs, try the least remedy, and look again."""

from __future__ import annotations

import contextlib
import functools
import time
from collections.abc import Callable
from dataclasses import replace

from ..._drain.system.record import note_new_devices
from ..._health.rules.xids import last_entry
from ..._health.system.probes import read_kernel_log
from ..._host import store
from ..._host.hardware import remember_gpus
from ..._host.model.errors import Deferred, GpufleetError
from ..._host.model.host import Host
from ..._host.model.plan import Plan, Step
from ..._host.model.status import Status
from ..._host.model.verb import Verb
from ..._resources.driver.apply.fabric import await_fabric
from ..._resources.driver.apply.reset import all_reset, reset_each
from ..._variables import value_of
from .. import proof, soaking
from ..execution import Execution
from ..lifecycle.claims import settle_holds
from ..lifecycle.gate import Act
from ..lifecycle.hold_file import add_hold, is_held, load_holds, owes_resume
from ..lifecycle.holding import STILL_WORKS, hold_step, holds_to_end, release_steps, tell_monitor
from ..lost_modules import bring_back
from ..model.approval import covers
from ..model.faults import identified
from ..model.hold import Hold
from ..model.sickness import faults_of, hold_for
from ..protocol import AskRollout, TakeOut, TurnReply
from ..request import Request
from ..restoring import giving_up_at_last, put_back, puts_mig_back, restore_saved_gpus
from .evidence import EVIDENCE, NEW_FINDINGS, describe_case, save_evidence
from .history import forget_reboot, note_attempt
from .plan import Remedy
from .planning import IF_NOT_CURED, Diagnosis, diagnose, kinds_of_repair, plan_repair, reboot_for


class Repair(Execution):
    def _go_on(self) -> TurnReply:
        session, journal, request = self._session, self._journal, self._request()
        # A long wait does not check the health again at every look.
        if journal.run_notes.waits and not self._has_rebooted() and (reply := self._await_node(request, ())):
            return reply
        if self._has_rebooted():
            bring_back(session, journal.change)
        while True:
            host = self._host = session.observe()
            diagnosis = diagnose(session, host, request, journal.run_notes.unmade)
            session.results["findings"] = [finding.describe() for finding in diagnosis.findings]
            reply = None if journal.is_ours else self._open(host, request, diagnosis)
            if reply := reply or self._before_restoring(host, request):
                return reply
            if journal.change.resetting and host.answers:  # An earlier run was cut off there.
                self._put_back_after_reset(request)
            if not (diagnosis.failed or diagnosis.treatment.limit):
                return self._release(host, request)
            hold = diagnosis.hold or hold_for(host, diagnosis.failed, time.time())
            if request.drain and not self._order.held:
                return self._reply(TakeOut(load_holds(session.machine).adding(hold).label))
            if not diagnosis.failed:
                return self._end(Status.HELD, diagnosis.verdict, is_fit=False)
            hold = self._hold(host, diagnosis, hold)
            if not diagnosis.treatment.remedies:
                return self._give_up(host, diagnosis, hold)
            if not set(kinds := kinds_of_repair(diagnosis)) <= set(self._order.permit or ()):
                return self._reply(AskRollout(kinds))
            remedy = diagnosis.treatment.remedies[0]
            journal.run_notes = replace(journal.run_notes, kinds=kinds, waits=True, frees_gpus=remedy.kind == "reset")
            steps = (remedy.step, *remedy.effects)
            if reply := self._await_node(request, steps) or self._try(remedy, request, diagnosis, hold):
                return reply

    def _open(self, host: Host, request: Request, diagnosis: Diagnosis) -> TurnReply | None:
        journal, plan = self._journal, plan_repair(self._session, host, diagnosis, request)
        plan.raise_if_blocked()
        if not plan.steps:
            return self._end_untouched(Status.HELD if is_held(self._session.machine) else Status.OK, diagnosis.verdict)
        self._require_approved(plan)
        if self._order.permit is None:
            return self._reply(AskRollout(kinds_of_repair(diagnosis)))
        journal.open(host, request, Plan(), self._order.controller)
        store.with_spare_room(self._session.machine, journal.save)
        journal.run_notes = replace(journal.run_notes, kinds=[])
        self._session.machine.remove(store.HALT)
        self._session.steps += [step for step in plan.steps if step == NEW_FINDINGS]
        tell_monitor(self._session, request.declared)
        remember_gpus(self._session.machine, self._session.gpus, host)
        journal.note(host, request, {})
        return None

    def _is_approved(self, plan: Plan) -> bool:
        """Each remedy must have been named, first or as a further one. That covers the order to reboot."""
        named = [{**step, "summary": step["summary"].removeprefix(IF_NOT_CURED)} for step in self._order.approved or ()]
        steps = (step for step in plan.steps if (step.resource, step.interrupts) != ("reboot", "host"))
        return self._order.approved is None or covers([*self._order.approved, *named], steps)

    def _hold(self, host: Host, diagnosis: Diagnosis, hold: Hold) -> Hold:
        session = self._session
        if not diagnosis.hold:
            add_hold(session.machine, hold)
            session.steps.append(hold_step(hold.reason))
        if not hold.case:
            case = save_evidence(session, host, diagnosis.failed, diagnosis.known)
            hold = replace(hold, case=case, faults=identified(hold.faults, host, diagnosis.known))
            add_hold(session.machine, hold)
            session.steps.append(EVIDENCE)
            self._gate.note_slow_work()
        session.results["case"] = hold.case
        self._journal.save()
        return hold

    def _await_node(self, request: Request, steps: tuple[Step, ...]) -> TurnReply | None:
        busy = self._session.observe().busy_reasons()
        plan = Plan(steps, deferrals=(f"A repair needs an idle host, and {'; '.join(busy)}.",) if busy else ())
        frees_gpus = self._journal.run_notes.frees_gpus
        return self._pass_gate(Act(plan, interrupts=True), request.busy_timeout, frees_gpus=frees_gpus)

    def _try(self, remedy: Remedy, request: Request, diagnosis: Diagnosis, hold: Hold) -> TurnReply | None:
        session, journal = self._session, self._journal
        host = session.observe()
        journal.note(host, request, {})
        faults = identified(faults_of(host, diagnosis.failed), host, diagnosis.known)
        note = functools.partial(note_attempt, session.machine, hold, remedy.kind, faults)
        if remedy.kind == "reboot":
            note()
            soaking.note_change(session.machine, self._order, kinds_of_repair(diagnosis))
            return self._try_reboot(host, request, hold)
        if busy := host.busy_reasons():
            raise Deferred(f"Nothing was tried, since {'; '.join(busy)}.")
        try:
            if remedy.kind == "fabric":
                await_fabric(session, remedy.step, value_of(self._declared, "driver_fabric_timeout"))
                note()
            else:
                self._reset(remedy, request, note)
        except GpufleetError as error:
            # A later run tries it again, since its cause may be a service that nobody had allowed us to stop.
            journal.run_notes = replace(journal.run_notes, unmade=[*journal.run_notes.unmade, *remedy.kinds])
            session.warnings.append(str(error))
        session.gpus.close()
        self._gate.note_slow_work()
        if remedy.kind == "reset":
            self._put_back_after_reset(request)
        journal.save()
        return None

    def _try_reboot(self, host: Host, request: Request, hold: Hold) -> TurnReply | None:
        try:
            return self._reboot(host, request, reboot_for(hold))
        finally:
            if not self._journal.is_going_down(host.boot_id):
                forget_reboot(self._session.machine)

    def _reset(self, remedy: Remedy, request: Request, note: Callable[..., None]) -> None:
        """`note` is told where the kernel's log stood, for each GPU."""
        session = self._session
        logged = last_entry(read_kernel_log(session.machine, session.timeout) or "")
        self._journal.change = self._journal.change.begin_reset()
        self._journal.save()
        session.machine.write(store.DEVICES_WIPED, f"{int(time.time())}\n")
        with contextlib.ExitStack() as services:
            if remedy.renews_fabric:
                services.enter_context(all_reset(session, remedy.gpus, request.consent))
            else:
                reset_each(session, remedy.gpus, request.consent)
            session.steps.append(remedy.step)
            note(resets={gpu.pci_address: logged for gpu in remedy.gpus})
            if remedy.renews_fabric:
                await_fabric(session, remedy.step, value_of(self._declared, "driver_fabric_timeout"))

    def _put_back_after_reset(self, request: Request) -> None:
        session, journal = self._session, self._journal
        with giving_up_at_last(session, journal, request):
            put_back(session, session.observe(), journal.change.saved_gpus, request)
        journal.change = journal.change.end_reset()

    def _put_back(self, host: Host, request: Request) -> TurnReply | None:
        """What a reboot has wiped, whoever ordered it. The scheduler's agent has started without that."""
        session, seen = self._session, self._journal.change.saved_gpus
        if puts_mig_back(session, host, seen, request):
            if reply := self._pass_gate(Act(interrupts=True), request.busy_timeout):
                return reply
            note_new_devices(session.machine)
        put_back(session, host, seen, request)
        return None

    def _release(self, host: Host, request: Request) -> TurnReply:
        session, journal = self._session, self._journal
        if is_held(session.machine) and host.answers:
            host = restore_saved_gpus(session, journal, host, request)
            if reply := self._put_back(host, request):
                return reply
            self._host = session.observe()
        journal.change = journal.change.repaired_host()
        ended = holds_to_end(session.machine, Verb.REPAIR, request.word)
        session.results["case"] = ended.case
        session.steps += release_steps(ended)
        if hold := ended.sickness:
            note_attempt(session.machine, hold, "release", hold.faults)  # It counts though it took no remedy of ours.
        journal.save()
        settle_holds(session.machine, Verb.REPAIR, request.word, host, ())
        reasons = "; ".join(each.reason for each in ended)
        why = f"It is healthy again. It was held for this: {reasons}." if ended else ""
        return self._end(Status.CHANGED, why, is_fit=True)

    def _give_up(self, host: Host, diagnosis: Diagnosis, hold: Hold) -> TurnReply:
        """The case gets the findings that are left, and keeps what a lost GPU no longer tells."""
        session, first, change = self._session, hold.case or {}, self._journal.change
        if self._has_rebooted() and host.answers:
            if reply := self._put_back(host, self._request()):
                return reply
            answering = {gpu.pci_address for gpu in host.gpus if not gpu.error}
            left = {address: entry for address, entry in change.saved_gpus.items() if address not in answering}
            self._journal.change = change.with_saved_gpus(left)
        case = describe_case(session, host, diagnosis.failed, diagnosis.known, first["evidence"])
        now, present = {gpu["pci_address"]: gpu for gpu in case["gpus"]}, {gpu.pci_address for gpu in host.gpus}
        for gpu in (each for each in first["gpus"] if each["pci_address"] in now or each["pci_address"] not in present):
            told = {key: value for key, value in now.get(gpu["pci_address"], {}).items() if value is not None}
            now[gpu["pci_address"]] = {**gpu, **told}
        case["gpus"] = list(now.values())
        add_hold(session.machine, hold := replace(hold, case=case))
        session.results["case"] = case
        session.warnings += [STILL_WORKS] * (not self._request().drain)
        return self._end(Status.HELD, replace(diagnosis, hold=hold).verdict, is_fit=False)

    def _stop(self, status: Status, why: str) -> TurnReply:
        if not self._journal.is_ours:
            return self._end_untouched(status, why)
        if status is Status.HELD and self._has_rebooted():  # A hold has come during the reboot.
            restore_saved_gpus(self._session, self._journal, self._session.observe(), self._request())
        return self._end(status, why, is_fit=False)

    def _finish(self) -> None:
        """A repair is no change to roll back. A change that was unfinished, or waiting for its reboot, stays so."""
        journal, change = self._journal, self._journal.change
        # A later run needs the record of what has yet to be put back.
        is_wiped = change.resetting or (change.saved_gpus and change.owes_restore(self._session.observe()))
        # And of what the host had before its reboot, if it has not been found whole since.
        is_unproved = change.reboots and proof.has_losses(self._session, change)
        if is_wiped or is_unproved or (self._ending.status == Status.FAILED and owes_resume(self._session.machine)):
            journal.save()
        elif change.tags or change.work:
            journal.change = change.left_by_repair()
            journal.save()
        else:
            self._session.machine.remove(store.CHANGE)
