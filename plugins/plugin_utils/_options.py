"""The options of the public plugins that stand in front of the core, as variables. Private to this collection."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..module_utils._host.model.values import is_unset, mapping, switch
from ..module_utils._host.model.verb import Verb
from ..module_utils._variables import GROUPS, VARIABLES
from ._link import Link, Reply

# Each of these options of plan_info is a mapping of variables, which have this prefix.
NESTED = {"driver": "driver_", "drain": "drain_", "benchmark": "benchmark_", "handover": ""}
_FLAT = ("ecc", "mig", "settings", "stack", "consent", "reboot", "rollout", "monitor", "platform", "access")
_ON_THE_CONTROLLER = ("mig_parted_file", "mig_parted_label", "report_dir", "tasks_before", "tasks_after")
_PRIVATE = ("turn", "hold", "new_hold", "may_be_out", "case")
PLAN_OPTIONS = [row for group in _FLAT for row in GROUPS[group] if row.name not in _ON_THE_CONTROLLER]


def as_variables(options: Mapping[str, Any]) -> dict[str, Any]:
    declared = {}
    for group, prefix in NESTED.items():
        names = [name.removeprefix(prefix) for name in VARIABLES if name.startswith(prefix)]
        # The container toolkit comes from the driver's repository.
        names += [row.name.removeprefix("driver_") for row in GROUPS["repository"]] * (group == "handover")
        for name, value in mapping(options.get(group) or {}, group, names).items():
            if not is_unset(value):
                declared[prefix + name if prefix + name in VARIABLES else f"driver_{name}"] = value
    return {**declared, **{name: value for name, value in options.items() if name in VARIABLES}}


def ask_for_plan(link: Link, *, rollback: object = False) -> Reply:
    """What plan_info returns."""
    plan = link.call("plan", verb=Verb.ROLLBACK if switch(rollback, "rollback") else Verb.SETUP)
    return {"changed": False, **{key: value for key, value in plan.items() if key not in _PRIVATE}}


def ask_for_stage(link: Link, options: Mapping[str, Any]) -> Reply:
    """What the drain module returns. Its caller has chosen the machine."""
    return link.call("drain", **{name: options[name] for name in ("stage", "state", "inventory_name", "progress")})
