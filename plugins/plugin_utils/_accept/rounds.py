"""The course of an acceptance: each host alone, then the pairs, then all good hosts together."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

from ...module_utils._accept.model.stage import not_run
from ...module_utils._accept.model.wanted import BURN, DCGM, PAIRS, SPEED, TOGETHER, WITHIN
from ...module_utils._health.model.finding import Finding
from .._report.fleet import compare_with_fleet
from .._report.outcomes import gpu_model, outcome_of
from .._report.peers import with_peer_findings
from . import links, pairs
from .candidate import Candidate

StageOrder = dict[str, Any]
_ALONE, _ALL_TOGETHER = 0, pairs.ROUNDS + 1
# Ansible starts `forks` hosts at a time, and the first must wait for the last. This is ample for each such batch.
_SECONDS_TO_START = 30


@dataclass
class AcceptanceProgress:
    round: int = -1
    # The hosts that may meet, the groups of the round under way, and what has come of the pairs.
    clusters: list[list[str]] = field(default_factory=list)
    groups: list[list[str]] = field(default_factory=list)
    meetings: list[links.Meeting] = field(default_factory=list)


class Course:
    def __init__(
        self, hosts: dict[str, Candidate], progress: AcceptanceProgress, forks: int, *, check_mode: bool
    ) -> None:
        self._hosts, self._progress, self._check_mode = hosts, progress, check_mode
        self._starting = _SECONDS_TO_START * -(-len(hosts) // forks)

    @property
    def title(self) -> str:
        number, groups = self._progress.round, self._progress.groups
        if number == _ALONE:
            return "Testing each host alone."
        if number == _ALL_TOGETHER:
            return f"Testing {sum(map(len, groups))} hosts together."
        return f"Testing {len(groups)} pair{'s' * (len(groups) > 1)}, in round {number} of at most {pairs.ROUNDS}."

    def advance(self) -> dict[str, StageOrder]:
        """Takes in the round that has ended, and gives the orders of the next. There are none at the end."""
        progress = self._progress
        while True:
            self._take_in()
            progress.round, progress.groups = progress.round + 1, []
            if progress.round > _ALL_TOGETHER:
                return {}
            if orders := self._orders():
                return orders

    def _take_in(self) -> None:
        progress, present = self._progress, {name: host for name, host in self._hosts.items() if host.is_present}
        if progress.round < _ALONE:
            outcomes = with_peer_findings({name: outcome_of(host.examined) for name, host in self._hosts.items()})
            for name, host in present.items():
                findings = (Finding(**each) for each in outcomes[name]["findings"])
                host.judge_quick_stages(findings, check_mode=self._check_mode)
        elif progress.round == _ALONE:
            self._compare_with_fleet()
            progress.clusters = _clusters(present)
        for group in progress.groups:
            members = {name: self._hosts[name] for name in group}
            meeting = links.conclude(members, progress.round, TOGETHER if progress.round == _ALL_TOGETHER else PAIRS)
            for host in members.values():
                host.answer = None
                if progress.round == _ALL_TOGETHER:
                    lost = not_run("Another host dropped out of it.")
                    host.stages.setdefault(TOGETHER, links.judge_together(meeting) if meeting else lost)
            progress.meetings += [meeting] if meeting and progress.round < _ALL_TOGETHER else []
        if progress.round == pairs.ROUNDS:
            self._judge_pairs()

    def _orders(self) -> dict[str, StageOrder]:
        progress = self._progress
        if progress.round == _ALONE:
            return {name: order for name, host in self._hosts.items() if host.is_present and (order := _alone(host))}
        for cluster in progress.clusters:
            present = [name for name in cluster if self._hosts[name].is_present]
            if progress.round == _ALL_TOGETHER:
                progress.groups += self._all_good(present)
            else:
                unjudged = [name for name in present if PAIRS not in self._hosts[name].stages]
                progress.groups += map(list, pairs.next_pairs(unjudged, self._standings(cluster)))
        return {name: order for group in progress.groups for name, order in self._meet(group).items()}

    def _meet(self, group: list[str]) -> dict[str, StageOrder]:
        states = [self._hosts[name].state for name in group]
        timeout = max(state["timeout"] for state in states)
        place = {"hosts": len(group), "leader": states[0]["address"], "port": states[0]["port"]}
        place["mib"] = min(state["mib"] for state in states)
        return {
            name: {
                "place": {**place, "position": position, "address": state["address"]},
                "group": group[0],
                "seconds": timeout,
                "deadline": timeout + self._starting,
            }
            for position, (name, state) in enumerate(zip(group, states))
        }

    def _all_good(self, names: list[str]) -> list[list[str]]:
        hosts = {name: self._hosts[name] for name in names}
        good = [name for name, host in hosts.items() if host.pairs and not host.failed]
        for name, host in hosts.items():
            if host.failed:
                host.stages[TOGETHER] = not_run("It is only for hosts that have passed the other stages.")
            elif len(good) < 3 or name not in good:
                host.stages[TOGETHER] = not_run("It needs three hosts of one kind that have passed in pairs.")
        return [good] if len(good) >= 3 else []

    def _standings(self, cluster: list[str]) -> pairs.Standings:
        names = set(cluster)
        trials = [links.trial_of(each) for each in self._progress.meetings if each["hosts"][0] in names]
        return pairs.Standings(trials, max(self._hosts[name].state["tolerance"] for name in cluster))

    def _judge_pairs(self) -> None:
        own = defaultdict(list)
        for meeting in self._progress.meetings:
            for name in meeting["hosts"]:
                own[name].append(meeting)
        for cluster in self._progress.clusters:
            standings = self._standings(cluster)
            for name, host in ((name, self._hosts[name]) for name in cluster):
                # A host that dropped out has missed the rounds that could have cleared it.
                if host.is_present or name in standings.cleared:
                    host.stages.setdefault(PAIRS, links.judge_pairs(name, host, own[name], standings))

    def _compare_with_fleet(self) -> None:
        for stage in (SPEED, BURN, WITHIN):
            measured = {
                name: (host.stages[stage]["results"], (host.examined if stage == SPEED else host.state)["tolerance"])
                for name, host in self._hosts.items()
                if stage in host.stages
            }
            for name, findings in compare_with_fleet(measured).items():
                self._hosts[name].add_findings(stage, findings)
            for name in measured if stage != SPEED else ():
                self._hosts[name].note_unjudged(stage)


def _alone(host: Candidate) -> StageOrder | None:
    state, stages = host.state, [name for name in (BURN, WITHIN, DCGM) if name not in host.stages]
    order = {"stages": stages, "mib": state["mib"], "floor": state["floors"][WITHIN], "seconds": state["longest"] + 120}
    return order if stages else None


def _clusters(hosts: dict[str, Candidate]) -> list[list[str]]:
    """Only hosts of one kind meet, and none that could be mistaken for another."""
    waiting = {name: host for name, host in hosts.items() if PAIRS not in host.stages}
    addresses, clusters = Counter(host.state["address"] for host in waiting.values()), defaultdict(list)
    for name, host in waiting.items():
        state, found = host.state, host.examined
        if addresses[state["address"]] > 1:
            why = f"It needs an address of its own, and another host has {state['address']}. Set gpu_private_ip."
        elif any(
            host.stages.get(each, {}).get("status") == "failure" and not host.stages[each]["results"]
            for each in (BURN, WITHIN)
        ):
            why = "It needs PyTorch to work on the host alone."
        else:
            platform = (found["host"]["platform"], found["host"]["instance_type"])
            clusters[platform, gpu_model(found), state["ranks"], state["backend"]].append(name)
            continue
        host.stages[PAIRS] = host.stages[TOGETHER] = not_run(why)
    return list(clusters.values())
