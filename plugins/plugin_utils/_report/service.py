"""Whether a host takes jobs, in words."""

from __future__ import annotations

from ...module_utils._host.model.status import Status
from ...module_utils._host.model.values import moment
from .outcomes import Entry, concerns

BROKEN = (Status.FAILED, Status.UNREACHABLE)


def is_unfit(outcome: Entry) -> bool:
    has_failure = any(finding["status"] == "failure" for finding in concerns(outcome))
    return outcome["sick"] or outcome["status"] == Status.UNHEALTHY or (has_failure and outcome["status"] != Status.OK)


def takes_jobs(outcome: Entry) -> bool | None:
    """None where no scheduler has said."""
    return outcome["service"]["takes_jobs"] if outcome["service"] else None


def describe_service(outcome: Entry) -> str:
    """Empty for a host that is fit and at work. The reasons of its claims are told elsewhere."""
    takes, claims = takes_jobs(outcome), outcome["claims"]
    words = {True: "still takes jobs", False: "takes no jobs", None: "may still take jobs"}[takes]
    if not takes and (service := outcome["service"]) and (takes is False or claims):
        owner, reason, since = service["out_by"], service["reason"], service["since"]
    elif claims and not takes:
        owner, reason, since = claims[0]["owner"], "", claims[0]["since"]
    else:
        is_news = claims or is_unfit(outcome) or (takes and outcome["status"] in BROKEN)
        return words * bool(is_news)
    is_told = any(claim["reason"].rstrip(".") in reason for claim in claims)
    when = f" at {moment(since)}" if isinstance(since, (int, float)) else ""
    who = f"taken out by {owner or 'somebody'}{when}"
    why = f": {reason.rstrip('.')}" if reason and not is_told else ""
    return f"{words}, though {who}" if takes is None else f"{words}, {who}{why}"
