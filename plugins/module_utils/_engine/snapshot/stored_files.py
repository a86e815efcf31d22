"""What a snapshot keeps of the collection's own files on a host. A key that is not named here is left out."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any

from ..._host import store
from .privacy import THIS_BOOT, hidden

Content = Mapping[str, Any]
_OF_A_CHANGE = (
    *("before", "times", "touched", "outdated", "keep", "unkept", "resetting", "attempt", "acting", "tags", "claim"),
    *("is_waiting", "owed", "repair", "repaired", "failed", "finished", "undone", "sound"),
)


def _only(content: object, *keys: str) -> Any:
    """What is damaged stays so, and a preview refuses it as the host would."""
    return {key: content[key] for key in keys if key in content} if isinstance(content, Mapping) else "damaged"


def _with_boots(content: Any, boot_id: str | None, *keys: str) -> dict[str, Any]:
    boots = _only(content, *keys) if isinstance(content, Mapping) else {}
    return {key: boot and (THIS_BOOT if boot == boot_id else f"boot {boot}") for key, boot in boots.items()}


def _change(change: Content, boot_id: str | None) -> Content:
    """Its messages may name jobs, and its steps repositories."""
    notes = change.get("turn") if isinstance(change.get("turn"), Mapping) else {}
    ending = {"status": "", "msg": "", "resume": False} if notes and notes.get("ending") else None
    return {
        **_only(change, *_OF_A_CHANGE),
        **_with_boots(change, boot_id, "boot_id", "kept_in"),
        "run": "hidden",
        "turn": {"rollback": None, "warnings": [], "ending": ending},
        "figures": {workload: {} for workload in change.get("figures") or ()},
        "steps": [
            _amended(step, ("resource", "interrupts", "disturbs"), target="", summary="") for step in change["steps"]
        ],
        "reboots": [
            _amended(each, ("keys", "rollback", "upkeep"), **_with_boots(each, boot_id, "boot_id"))
            for each in change["reboots"]
        ],
    }


def _amended(content: object, keys: tuple[str, ...], **others: object) -> object:
    return {**_only(content, *keys), **others} if isinstance(content, Mapping) else "damaged"


def _hold(hold: Any) -> Any:
    """Only an operator's reason is ever compared. A check words its own anew from time to time."""
    if not (isinstance(hold, Mapping) and isinstance(hold.get("reason"), str)):
        return "damaged"
    reason = hidden(hold["reason"]) if hold.get("by") == "operator" else f"it has failed its {hold.get('by')} check"
    return {**_only(hold, "by", "since"), "reason": reason}


def _holds(first: Content, _boot_id: str | None) -> Content:
    others = first.get("others", [])
    return {**_hold(first), "others": list(map(_hold, others)) if isinstance(others, list) else "damaged"}


def _monitor(settings: Content, _boot_id: str | None) -> Content:
    """It is compared whole with what the inventory asks for."""
    drain = dict(settings["drain"])
    if isinstance(environment := drain.get("environment"), Mapping):
        drain["environment"] = {name: hidden(str(text)) for name, text in environment.items()}
    return {**settings, "drain": drain}


def _clocks(record: Content, boot_id: str | None) -> Content | None:
    return (
        {"boot_id": THIS_BOOT, "gpus": record["gpus"]} if record.get("boot_id") == boot_id and record["gpus"] else None
    )


def _but_holds(steps: object) -> object:
    """A step that places or releases a hold gives its reason."""
    return [step for step in steps if not re.search(r"\bhold\b", str(step))] if isinstance(steps, list) else "damaged"


def _soaks(content: Content, boot_id: str | None) -> Content:
    def kept(soak: Content) -> object:
        others = {"steps": _but_holds(soak.get("steps")), **_with_boots(soak, boot_id, "boot_id")}
        return _amended(soak, ("kinds", "since", "passed"), **others)

    return {
        "soaks": {
            verb: kept(soak) if isinstance(soak, Mapping) else "damaged" for verb, soak in content["soaks"].items()
        }
    }


def _baselines(content: Content, _boot_id: str | None) -> Content:
    """A plan asks only whether a workload has any."""
    return {"workloads": {name: {"any": {"median": 1}} for name, entries in content["workloads"].items() if entries}}


KEPT: dict[str, Callable[[Content, str | None], Content | None]] = {
    store.STATE: lambda content, _boot: _only(content, "gpus"),
    store.HANDOVER: lambda content, _boot: _only(content, "environment", "cdi", "slurm"),
    store.DRAIN: lambda content, _boot: _only(content, "method", "node", "kept"),
    store.HALT: lambda content, _boot: {"hosts": content["hosts"], "steps": _but_holds(content["steps"])},
    store.SOAK: _soaks,
    store.MONITOR: _monitor,
    store.CLOCKS: _clocks,
    store.HOLD: _holds,
    store.CHANGE: _change,
    store.BASELINES: _baselines,
    # A setup asks only whether it can be read.
    store.LAST_CHANGE: lambda _content, _boot: None,
}
