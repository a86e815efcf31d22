"""How a public module changes a host: lock, observe, plan, gate, apply, plan again."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._host.model.errors import GpufleetError, Refused
from .._host.model.plan import Plan, combined
from .._host.model.secrecy import require_sent
from .._host.model.values import switch
from .._host.model.verb import Verb
from .._host.session import Session
from .._resources.base import Asked, Resource
from .verifying import require_met

# What allow_interrupt comes to. False says that the caller has its own way to drain the node, and has not used it.
_DRAIN_METHOD = {True: "none", False: "command", None: None}


def apply_alone(session: Session, options: Mapping[str, Any], *resources: Resource) -> None:
    """`options` are the module's."""
    allowed = switch(options.get("allow_interrupt"), "allow_interrupt")
    with session.writing(), session.scratch:
        host = session.observe()
        parts: dict[Resource, Plan] = {}
        for each in resources:
            parts[each] = each.plan(session, host, Plan(driver=combined(parts.values()).driver))
        plan = combined(parts.values())
        if plan.disturbs and not plan.refusals:
            _pass_gate(session, plan, allowed)
        if plan.refusals or plan.deferrals:
            session.admit(plan)  # It raises, before any of the resources has begun.
        if plan.steps and not session.check_mode:
            require_sent(*options.values())
        if plan.renames_devices and not session.check_mode:
            _note_new_devices(session)
        for resource, part in parts.items():
            resource.apply(session, host, part)
        left = _verify(session, resources) if session.steps and not session.check_mode else plan
        session.warnings += left.shortfalls


def stack_parts(options: Mapping[str, Any], tag: str) -> list[Resource]:
    """What lies above the driver, as a setup with this tag has it. `options` are a module's."""
    from .._resources.order import RESOURCES
    from .._variables import VARIABLES

    given = {name: value for name, value in options.items() if value is not None}
    declared = {f"driver_{name}" if f"driver_{name}" in VARIABLES else name: value for name, value in given.items()}
    return [kind(Asked(declared, tags=[tag])) for kind in RESOURCES if kind.tag == "stack"]


def _pass_gate(session: Session, plan: Plan, allowed: bool | None) -> None:
    """Every import costs every host at every run, and few runs come here."""
    from .lifecycle.gate import Act
    from .lifecycle.look import OF_A_MODULE
    from .lifecycle.passing import pass_gate

    pass_gate(session, Verb.ALONE, {"drain_method": _DRAIN_METHOD[allowed]}, Act(plan), None, OF_A_MODULE)


def _note_new_devices(session: Session) -> None:
    """A hold's drain has not looked at the devices, so its resume could not tell that they are others now."""
    from .._drain.system.record import load_record, note_new_devices

    if (record := load_record(session.machine)) and record.mig_devices is None:
        note_new_devices(session.machine)


def _verify(session: Session, resources: tuple[Resource, ...]) -> Plan:
    session.gpus.close()  # Success is what a fresh reader sees, and not the handle that wrote.
    host = session.observe()
    try:
        left = {each: each.plan(session, host, Plan()) for each in resources}
        require_met(host, left)
    except Refused as refusal:  # That would say that nothing was changed.
        raise GpufleetError(f"After the change, the host is not as wanted. {refusal}") from refusal
    return combined(left.values())
