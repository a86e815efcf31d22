"""What is approved is what runs: a fingerprint of each host's steps and variables, and the check against it."""

from __future__ import annotations

import contextlib
import dataclasses
import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...module_utils._benchmark.model.wanted import percent
from ...module_utils._engine.protocol import HostPlan
from ...module_utils._host.model.errors import Refused
from ...module_utils._host.model.status import Status
from ...module_utils._host.model.values import items, structure
from ...module_utils._variables import PERCENT, VARIABLES, Declared, value_of

_NEW_PLAN = "Make a new plan, and approve that."
_STEPS = "steps"


def approval_of(host: str, plan: HostPlan, declared: Declared, approved: Mapping[str, Any] | None) -> HostPlan:
    """What a plan gains. `approved` has the fingerprints by host, and is None if no approval is asked for."""
    own = fingerprint(plan, declared)
    if approved is None:
        return {"fingerprint": own}
    return {"fingerprint": own, "approved": True, "not_approved": why_not_approved(host, own, approved)}


def fingerprint(plan: HostPlan, declared: Declared) -> str | None:
    """None unless the host has steps to take. The first digest decides, and the short ones only name what differs."""
    if plan["status"] != Status.WOULD_CHANGE:
        return None
    parts = {_STEPS: [plan["verb"], plan["steps"]]}
    for name in sorted(name for name in declared if not VARIABLES[name].harmless):
        if (meaning := _meaning(name, declared)) != _meaning(name, {}):
            parts[name] = meaning
    return "-".join((_digest(parts)[:16], *(f"{name}.{_digest(part)[:4]}" for name, part in parts.items())))


def fingerprints_in(report: str, name: str) -> dict[str, Any]:
    try:
        document = json.loads(report)
        found = {host: outcome["fingerprint"] for host, outcome in document["hosts"].items()}
    except (ValueError, KeyError, TypeError, AttributeError):
        raise Refused(f"{name} is not the report.json of a run of this collection.") from None
    if not document.get("check_mode"):
        raise Refused(f"{name} is the report of a real run, and not of a plan. Make the plan with --check.")
    return found


def why_not_approved(host: str, own: str | None, approved: Mapping[str, Any]) -> str | None:
    if own is None or approved.get(host) == own:
        return None
    if not approved.get(host):
        return f"The approved plan has no steps for this host, and now it has some. {_NEW_PLAN}"
    now, then = _parts_of(own), _parts_of(str(approved[host]))
    changed = (name for name in (_STEPS, *VARIABLES) if _STEPS in then and now.get(name) != then.get(name))
    where = ", ".join("its steps" if name == _STEPS else f"gpu_{name}" for name in changed)
    return f"The plan of this host has changed since it was approved{f', in {where}' if where else ''}. {_NEW_PLAN}"


def _parts_of(text: str) -> dict[str, str]:
    return {part.partition(".")[0]: part for part in text.split("-")[1:]}


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _meaning(name: str, declared: Declared) -> Any:
    """The same for each way to write a value. A secret could be guessed from its digest, so it is only set or not."""
    row, value = VARIABLES[name], declared.get(name)
    if row.secret:
        return value is not None
    if value is not None and name in ("tasks_before", "tasks_after"):
        return Path(value).read_bytes().hex()
    with contextlib.suppress(Refused):  # Whatever uses it refuses it.
        if (value := structure(value_of(declared, name), name)) is not None and row.kind is PERCENT:
            return percent(value, name)
        if row.kind.spec_type == "list":
            return sorted({str(each).strip() for each in items([] if value is None else value, name)})
    return _plain(value)


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return _plain(vars(value))
    if isinstance(value, Mapping):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, (set, frozenset)):
        return sorted(map(_plain, value), key=repr)
    if isinstance(value, (list, tuple)):
        return list(map(_plain, value))
    return None if value is None else str(value).strip()
