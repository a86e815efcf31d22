"""What a hold means to a run. A held host is kept out of its scheduler, and nothing else is done to it."""

from __future__ import annotations

import time
from dataclasses import replace
from typing import Any

from .._drain.model.hold import Hold
from .._drain.model.wanted import parse_drain
from .._drain.system.daemons import refuse_undrained
from .._drain.system.hold import load_hold, save_hold
from .._drain.system.record import matching_record
from .._host.machine import Machine
from .._host.model.host import Host
from .._host.model.plan import HarmlessStep, Plan, Step
from .._host.model.status import Status
from .._host.model.verb import Verb
from .._host.pci import read_pci
from .._host.platform import read_platform
from .._host.session import Session
from .._variables import Declared, prefixed, value_of
from .request import Request

RELEASE = HarmlessStep("hold", "host", "release the hold, once the host is healthy")


def hold_step(reason: str) -> Step:
    return HarmlessStep("hold", "host", f"hold it out of service: {reason}")


def wanted_hold(machine: Machine, declared: Declared) -> Hold | None:
    """The hold that the host is to have. None if it is to be in service."""
    reason, hold = value_of(declared, "hold"), load_hold(machine)
    if not reason:
        return hold if reason is None else None
    if not (hold or _should_have_gpus(machine)):
        return None
    return replace(hold, reason=reason, by="operator") if hold else Hold(reason, "operator", time.time())


def _should_have_gpus(machine: Machine) -> bool:
    pci = read_pci(machine)
    return any(device.is_gpu for device in pci) or bool(read_platform(machine, pci, None).expected_gpus)


def describe_hold(machine: Machine, declared: Declared) -> dict[str, Any] | None:
    """The whole plan of a host that is held, or is to be. It asks nothing of the GPUs, which may hang."""
    if (hold := wanted_hold(machine, declared)) is None:
        return None
    drain, is_new = parse_drain(prefixed(declared, "drain_")), hold != load_hold(machine)
    if is_new and not declared.get("drain_method"):
        refuse_undrained(machine).raise_if_blocked()
    if drain:
        matching_record(machine, drain)
    return {
        "status": Status.WOULD_CHANGE if is_new else Status.HELD,
        "msg": "" if is_new else str(hold),
        "steps": [hold_step(hold.reason).describe()] * is_new,
        "differences": [],
        "reboot_required": False,
        "provisional": False,
        "case": hold.case,
        # Somebody may have resumed the node since, so each run tells the scheduler again.
        "hold": hold.label if is_new or drain else None,
    }


def place_hold(session: Session, declared: Declared) -> dict[str, Any]:
    """Once the scheduler has it."""
    with session.writing():
        hold = wanted_hold(session.machine, declared)
        if hold is None or hold == load_hold(session.machine):
            return {"steps": [], "msg": str(hold or "")}
        save_hold(session.machine, hold)
    return {"steps": [hold_step(hold.reason).describe()], "msg": str(hold)}


def why_not_released(session: Session, host: Host, request: Request, plan: Plan) -> str | None:
    """A setup's change may be what cures the host, so it is then judged only afterwards."""
    if plan.disturbs and request.verb is not Verb.MAINTAIN:
        return None
    from .._health.check import check_health
    from .._health.model.finding import explained, failures

    failed = failures(check_health(session, host), request["health_ignore"] or ())
    return f"It stays held, since it is not healthy. {explained(failed)}" if failed else None
