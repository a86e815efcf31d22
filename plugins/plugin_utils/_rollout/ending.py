"""Which hosts fail a run, and which one stays to report on all. Pure."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from ...module_utils._engine.protocol import HostPlan
from ...module_utils._host.model.status import Status
from ...module_utils._host.model.verb import Verb
from .._report.outcomes import Entries, Entry, outcome_of, why_failing
from .._report.peers import with_peer_findings

_NO_TURN: HostPlan = {"status": Status.NOT_STARTED, "msg": "Ansible never gave it its turn.", "fingerprint": None}


def conclude(
    found: Mapping[str, HostPlan], verb: Verb, fail_on: Mapping[str, Collection[str]], *, check_mode: bool
) -> tuple[dict[str, Entry], dict[str, str]]:
    """Each host's entry in the report, and why it fails the run if it does."""
    outcomes = {name: outcome_of(outcome) for name, outcome in found.items()}
    if verb is Verb.AUDIT:
        outcomes = with_peer_findings(outcomes)
    elif verb.changes_hosts and not check_mode:
        unchanged = [name for name, outcome in outcomes.items() if outcome["status"] == Status.WOULD_CHANGE]
        outcomes.update({name: outcome_of({**found[name], **_NO_TURN}) for name in unchanged})
    reasons = {
        name: why_failing(outcome, fail_on.get(name, ()), owes_reboot=bool((found[name] or {}).get("owes_reboot")))
        for name, outcome in outcomes.items()
    }
    return outcomes, {name: why for name, why in reasons.items() if why}


def choose_reporter(candidates: Collection[str], outcomes: Entries, failing: Collection[str]) -> str:
    """A host that has failed still runs a block's `always`. One that is unreachable does not, so it comes last."""
    return min(candidates, key=lambda name: (outcomes[name]["status"] == Status.UNREACHABLE, name in failing))


def in_batches(hosts: Sequence[str], with_facts: Collection[str], *, one_by_one: bool) -> list[dict[str, list[str]]]:
    """The hosts that get their result and facts in one loop."""
    batches = [[name] for name in hosts] if one_by_one or len(hosts) < 2 else [list(hosts)]
    return [{"hosts": batch, "with_facts": [name for name in batch if name in with_facts]} for batch in batches]
