"""Lets a maintenance that was interrupted go on with the hosts that are left. Pure.

Updates and an owed reboot show on a host. The operator's tasks and `gpu_maintain_reboot: always` do not, so each host
that is through keeps the round: what was asked, when it began, and for which hosts.
"""

from __future__ import annotations

from collections.abc import Mapping

from ...module_utils._engine.protocol import HostPlan, Round
from ...module_utils._host.model.status import Status
from ...module_utils._host.model.values import moment

_LONGEST = 7 * 86_400


def join_round(plans: Mapping[str, HostPlan], now: float) -> tuple[Round, dict[str, HostPlan]]:
    """The round's `began` and `hosts`, and how each host ends that has had its turn in it."""
    had = {
        name: kept
        for name, plan in plans.items()
        if (kept := plan.get("turn", {}).get("round"))
        and kept["asked"] == plan["asked"]
        and now - kept["began"] < _LONGEST
    }
    waiting = {name for name, plan in plans.items() if plan["status"] not in (Status.OK, Status.SKIPPED, Status.HELD)}

    def through(round_: Round) -> set[str]:
        """A turn in a later round counts, as after a retry with --limit."""
        return {name for name, kept in had.items() if kept["began"] >= round_["began"]}

    rounds = {kept["began"]: kept for kept in had.values()}
    unfinished = (kept for _began, kept in sorted(rounds.items()) if waiting & set(kept["hosts"]) - through(kept))
    if (last := next(unfinished, None)) is None:
        asked = (name for name, plan in plans.items() if plan["status"] in (Status.WOULD_CHANGE, Status.DEFERRED))
        return {"began": now, "hosts": sorted(asked)}, {}
    said = f"It has had its turn in the maintenance of {moment(last['began'])}, which this run goes on with."

    def verdict(unmet: str) -> HostPlan:
        status = Status.REFUSED if unmet else Status.OK
        return {"status": status, "msg": f"{unmet} {said}".strip(), "steps": [], "differences": []}

    done = (name for name in through(last) if plans[name]["turn"]["only_asked"] and name in waiting)
    verdicts = {name: verdict(plans[name]["turn"].get("unmet", "")) for name in done}
    return {"began": last["began"], "hosts": last["hosts"]}, verdicts
