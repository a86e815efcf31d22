"""Puts what the all-reduces between hosts have shown into each host's stages."""

from __future__ import annotations

import statistics
from collections.abc import Mapping, Sequence
from typing import Any

from ...module_utils._accept.model.stage import Stage, all_reduce_result, not_run, stage
from ...module_utils._accept.model.wanted import PAIRS, TOGETHER
from ...module_utils._accept.rules.nccl_log import SOCKETS
from ...module_utils._benchmark.rules.figures import figure
from ...module_utils._health.model.finding import HOST, Finding, failures
from ...module_utils._host.model.gpu import listed
from .candidate import Candidate
from .pairs import Standings, Trial

# One all-reduce between hosts: its round, hosts, samples, floor, size, network and problem.
Meeting = dict[str, Any]
_OWN_LINKS = "Check this host's cables, its ports on the switches, and that its firewall lets the other hosts in."
_CORRUPTION = "Wrong sums may come and go. Test this host's memory and RDMA cards before it gets any work."
_SWITCHES = "No single host is at fault. Look at the switches, and at the links between them."


def conclude(members: Mapping[str, Candidate], round_number: int, name: str) -> Meeting | None:
    """None if a member dropped out or has a fault of its own, since the others then had no chance."""
    answers = [each.answer for each in members.values() if each.answer]
    faulty = [each for each in members.values() if each.answer and _note_own_faults(each, each.answer, name)]
    if faulty or len(answers) < len(members):
        return None
    # One that was still waiting when time ran out knows least.
    problems = sorted((each["problem"] for each in answers if each["problem"]), key=lambda text: "in time" in text)
    floors = [each.state["floors"][PAIRS] for each in members.values()]
    return {
        "round": round_number,
        "hosts": list(members),
        "samples": [] if problems else min((each["samples"] for each in answers), key=statistics.median),
        "floor": min(floors) if all(floors) else None,
        "mib": min(each.state["mib"] for each in members.values()),
        "network": answers[0]["network"]
        or ("TCP" if next(iter(members.values())).state["backend"] == "gloo" else None),
        "problem": next(iter(problems), None),
        "wrong": any(each["wrong"] for each in answers),
    }


def trial_of(meeting: Meeting) -> Trial:
    first, second = meeting["hosts"]
    return Trial(
        (first, second), statistics.median(meeting["samples"]) if meeting["samples"] else None, meeting["floor"]
    )


def judge_pairs(name: str, host: Candidate, meetings: Sequence[Meeting], standings: Standings) -> Stage:
    """`meetings` are this host's."""
    trials = [(trial_of(each), each) for each in meetings]
    host.pairs = [
        {
            **{key: meeting[key] for key in ("round", "floor", "problem")},
            "partner": trial.partner_of(name),
            "figure": trial.figure,
            "passed": standings.passes(trial),
        }
        for trial, meeting in trials
    ]
    if not trials:
        return not_run("It needs another idle host of its kind, with a private address of its own.")
    best, meeting = max(trials, key=lambda each: each[0].figure or 0)
    results = [_result("all_reduce_pair", f"with {best.partner_of(name)}", meeting, standings.median)] * bool(
        best.figure
    )
    failed = [(trial.partner_of(name), each) for trial, each in trials if not standings.passes(trial)]
    partners = listed(partner for partner, _meeting in failed)
    if corrupt := [(partner, each) for partner, each in failed if each["wrong"] and partner in standings.cleared]:
        message = f"The all-reduce with {corrupt[0][0]} gave wrong sums. {corrupt[0][1]['problem']}"
        return stage("failure", "", [Finding(PAIRS, HOST, "failure", message, _CORRUPTION)], results)
    if name in standings.cleared:
        message = f"The all-reduce with {listed(standings.witnesses(name))} failed, although each passed with others."
        warnings = [Finding(PAIRS, HOST, "warning", message, _SWITCHES)] * bool(standings.witnesses(name))
        unjudged = " There is no floor, and no other pair to compare with." * (len(standings.of) < 3 and not best.floor)
        unjudged += " NCCL's log does not name its network." * (host.state["has_rdma"] and not meeting["network"])
        return stage("partial" if unjudged else "pass", f"{_reached(meeting)}.{unjudged}", warnings, results)
    what = _what_went_wrong(failed[-1][1], standings.usual)
    if witnesses := standings.witnesses(name):
        message = (
            f"This host's links are at fault: it failed with {listed(witnesses)}, which passed with others. {what}"
        )
    else:
        message = f"It failed with {partners}, and no host that had passed was left to tell which is at fault. {what}"
    return stage("failure", "", [Finding(PAIRS, HOST, "failure", message, _OWN_LINKS)], results)


def judge_together(meeting: Meeting) -> Stage:
    count, floor = len(meeting["hosts"]), meeting["floor"]
    results = [_result("all_reduce_together", f"{count} hosts", meeting, None)] if meeting["samples"] else []
    if results and results[0]["median"] >= (floor or 0):
        unjudged = " There is no floor to hold it to." * (not floor)
        return stage("partial" if unjudged else "pass", f"{_reached(meeting)}.{unjudged}", (), results)
    message = f"These {count} hosts passed in pairs, and failed all together. {_what_went_wrong(meeting, 0)}"
    return stage("failure", "", [Finding(TOGETHER, HOST, "failure", message, _SWITCHES)], results)


def _note_own_faults(host: Candidate, answer: Mapping[str, Any], name: str) -> bool:
    findings = [Finding(**each) for each in answer["findings"]]
    if answer["network"] == SOCKETS and host.state["has_rdma"]:
        message = "NCCL fell back to sockets, although the host has RDMA cards."
        advice = "Install rdma-core and, for EFA, aws-ofi-nccl. Give any variables in gpu_accept_environment."
        findings.append(Finding(name, HOST, "failure", message, advice, "configure"))
    if failures(findings):
        host.stages[name] = stage("failure", "", findings)
    else:
        host.examined["warnings"] = [*host.examined.get("warnings", ()), *(each.message for each in findings)]
    return bool(failures(findings))


def _result(metric: str, label: str, meeting: Meeting, fleet_median: float | None) -> dict[str, Any]:
    samples = meeting["samples"] or [0]
    return {**all_reduce_result(metric, label, samples, meeting["floor"]), "fleet_median": fleet_median}


def _reached(meeting: Meeting) -> str:
    over = f" over {meeting['network']}" if meeting["network"] else ""
    speed = figure(statistics.median(meeting["samples"]), "GB/s")
    return f"An all-reduce of {meeting['mib']} MiB among {len(meeting['hosts'])} hosts reached {speed}{over}"


def _what_went_wrong(meeting: Meeting, usual: float) -> str:
    if meeting["problem"]:
        return str(meeting["problem"])
    if statistics.median(meeting["samples"]) < (meeting["floor"] or 0):
        return f"{_reached(meeting)}, below its floor of {figure(meeting['floor'])}."
    return f"{_reached(meeting)}, where good pairs reach {figure(usual)}."
