"""What is approved is what runs: a fingerprint of each host's steps, and the check against it."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...module_utils._change.protocol import HostPlan
from ...module_utils._host.model.errors import Refused
from ...module_utils._host.model.status import Status
from ...module_utils._variables import Declared

_NEW_PLAN = "Make a new plan, and approve that."


def fingerprint(plan: HostPlan, declared: Declared) -> str | None:
    """None unless the host has steps to take. The operator's task files count too, and so does consent,
    which can add a reset or a reboot that no plan foresees."""
    if plan["status"] != Status.WOULD_CHANGE:
        return None
    files = [Path(declared[name]).read_bytes().hex() for name in ("tasks_before", "tasks_after") if name in declared]
    consent = [plan.get("in_effect", {}).get(name) for name in ("allow_reboot", "allow_reload")]
    return hashlib.sha256(json.dumps([plan["steps"], files, consent], sort_keys=True).encode()).hexdigest()[:16]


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
    if approved.get(host):
        return f"The plan of this host has changed since it was approved, in its steps or its consent. {_NEW_PLAN}"
    return f"The approved plan has no steps for this host, and now it has some. {_NEW_PLAN}"
