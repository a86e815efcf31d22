"""The first look that a playbook takes at a host. For most hosts of most runs it is the only one."""

from __future__ import annotations

import hashlib
from pathlib import Path

from ...module_utils._host.model.errors import Refused
from ...module_utils._host.model.status import Status
from ...module_utils._host.model.verb import Verb
from ...module_utils._variables import Declared, is_whole_run
from .._link import Link, Reply
from .benchmark import measure


def first_look(link: Link, verb: Verb, tags: list[str], *, check_mode: bool) -> Reply:
    if verb is Verb.BENCHMARK:
        return measure(link)
    if verb.is_upkeep and not is_whole_run(tags):
        raise Refused(f"Tags choose among the resources of a setup, and gpu_{verb}.yml has none. Run without tags.")
    tags = [] if verb.is_upkeep else tags
    plan = link.call("plan", tags=tags, verb=verb)
    if verb is Verb.MAINTAIN:
        plan["asked"] = _asked(link.declared)
        # A host that takes no turn has its audits to tell too.
        if (left := plan.get("turn", {}).get("updates_left")) is not None and not check_mode:
            plan["warnings"] += filter(None, [link.call("note_updates", left=left).get("msg")])
    if (
        verb is Verb.SETUP
        and plan["status"] in (Status.OK, Status.REBOOT_REQUIRED)
        and plan["turn"]["stale"]
        and not check_mode
    ):
        # Only the collection's own files are behind. That disturbs nothing, and so takes no turn.
        plan.update({**link.call("refresh"), "warnings": plan["warnings"]})
    return {**plan, "tags": tags, "verb": verb}


def _asked(declared: Declared) -> str:
    """What makes two runs the same maintenance. A host that ran a task file has not run its next edition."""
    files = (_digest(declared.get(name, "")) for name in ("tasks_before", "tasks_after"))
    choices = (str(declared.get(name, "")).strip().lower() for name in ("maintain_upgrade", "maintain_reboot"))
    return "|".join((*choices, *files))


def _digest(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest() if Path(path).is_file() else path
