"""One host's plan in a preview, from its snapshot or its instance type. With neither, its variables are checked."""

from __future__ import annotations

import functools
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, cast

from ...module_utils._engine.image.model import parse_image
from ...module_utils._engine.protocol import HostPlan
from ...module_utils._engine.request import Request
from ...module_utils._engine.snapshot.privacy import HIDDEN, private_texts
from ...module_utils._host.core_copy import Runtime
from ...module_utils._host.model.errors import GpufleetError
from ...module_utils._host.model.status import Status
from ...module_utils._host.model.values import shown
from ...module_utils._host.recording import OnlyHostKnows
from ...module_utils._operations import perform
from ...module_utils._secrets import masked
from ...module_utils._variables import TAGS, Declared, value_of
from .._recipients import monitor_needs_environment, withholding
from .._runtime import DIGESTS
from .files import damaged, load_snapshot
from .presumed import names_single_gpus, presumed_hosts
from .stand_in import HostSnapshot, SnapshotMachine, SnapshotSession

Basis = Literal["snapshot", "instance type", "variables"]
_UNSURE = "Only the host can tell whether it is as wanted: its snapshot does not hold all that these variables need."
_NO_ENVIRONMENT = "Its monitor cannot be judged without gpu_drain_environment, which is not at hand."
_ONLY_VARIABLES = "Only its variables were checked, since {}."
_HIDDEN = "(not in the snapshot)"


@dataclass(frozen=True)
class Previewed:
    plan: HostPlan
    # None: it was refused before any plan could be made.
    basis: Basis | None = None


def preview_host(
    declared: Declared, tags: Collection[str], path: Path | None, lacking: Collection[str] = ()
) -> Previewed:
    """`path` is where its snapshot would be. `lacking` are the secrets that have a stand-in in `declared`."""
    try:
        declared = withholding(declared, but=())  # As a host gets them for its plan.
        if "image_for" in declared:
            parse_image(declared["image_for"], "gpu_image_for")
            return _checked(declared, tags, "only its builder can plan an image")
        if path and (snapshot := load_snapshot(path, private_texts(declared))):
            plan = _from_file(snapshot, path, declared, tags)
            if "drain_environment" in lacking and set(tags) == set(TAGS) and monitor_needs_environment(declared):
                _make_provisional(plan, _NO_ENVIRONMENT)
            return Previewed(plan, "snapshot")
        return _without_snapshot(declared, tags)
    except GpufleetError as error:
        return Previewed(masked({"status": error.status, "msg": str(error)}, declared))


def _from_file(snapshot: HostSnapshot, path: Path, declared: Declared, tags: Collection[str]) -> HostPlan:
    try:
        plan = plan_from(snapshot, declared, tags)
    except (ValueError, TypeError, LookupError, AttributeError, StopIteration, ArithmeticError) as error:
        # Values that each have their type can still be such as no host has.
        raise damaged(path, f"no plan can be made from it ({type(error).__name__}: {error})") from None
    plan["msg"] = HIDDEN.sub(_HIDDEN, plan["msg"])
    plan["warnings"] = [HIDDEN.sub(_HIDDEN, each) for each in plan["warnings"]]
    for step in plan.get("steps", ()):
        step.update(target=HIDDEN.sub(_HIDDEN, step["target"]), summary=HIDDEN.sub(_HIDDEN, step["summary"]))
    for claim in plan.get("claims", ()):
        claim["reason"] = HIDDEN.sub(_HIDDEN, claim["reason"])
    return plan


def _without_snapshot(declared: Declared, tags: Collection[str]) -> Previewed:
    instance_type = str(value_of(declared, "instance_type") or "").strip()
    if not instance_type:
        return _checked(declared, tags, "it has no snapshot and no gpu_instance_type")
    if not (candidates := presumed_hosts(instance_type)):
        return _checked(declared, tags, f"it has no snapshot, and the GPUs of {shown(instance_type)} are not known")
    if names_single_gpus(Request(declared, tags)):
        return _checked(declared, tags, "it has no snapshot, and they name GPUs by what only the host has")
    plans = (plan_from(each, declared, tags) for each in candidates)
    plan = min(plans, key=lambda each: each["status"] == Status.REFUSED)
    if plan["status"] == Status.SKIPPED:
        plan["msg"] = f"Its variables suit a {instance_type}. With no snapshot, only the host can tell more."
    plan.update({"provisional": True, "host": None})
    return Previewed(plan, "instance type")


def _checked(declared: Declared, tags: Collection[str], why: str) -> Previewed:
    for name in ("backend", "timeout"):
        value_of(declared, name)
    Request(declared, tags).driver.require_consistent()
    return Previewed({"status": Status.SKIPPED, "msg": _ONLY_VARIABLES.format(why), "provisional": True}, "variables")


def plan_from(snapshot: HostSnapshot, declared: Declared, tags: Collection[str]) -> HostPlan:
    """By the operation that answers `gpu_setup --check` on a host."""
    machine = SnapshotMachine(snapshot)
    request = {"declared": declared, "details": {"tags": tags}, "shipped": Runtime(DIGESTS, {}), "check_mode": True}
    try:
        reply = perform("plan", **request, start=functools.partial(SnapshotSession, machine))
    except OnlyHostKnows:
        reply = {}
    plan = cast("HostPlan", reply if "status" in reply else {"status": Status.OK, "provisional": True, "warnings": []})
    if plan.setdefault("provisional", False) or machine.has_assumed:
        _make_provisional(plan, _UNSURE)
    if "turn" in plan:
        plan["turn"]["boot_id"] = snapshot.same_machine_as
    return plan


def _make_provisional(plan: HostPlan, why: str) -> None:
    """Such a plan is never `ok`."""
    plan["provisional"] = True
    if plan["status"] == Status.OK:
        plan.update({"status": Status.SKIPPED, "msg": why})
