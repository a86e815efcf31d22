"""Asks the schedulers which nodes are out of service. One answer serves all hosts that it lists."""

from __future__ import annotations

import functools
import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import TypedDict

from ...module_utils._drain.model.node import Standing
from ...module_utils._drain.model.wanted import CENSUS, parse_drain
from ...module_utils._host.model.errors import GpufleetError, Refused
from ...module_utils._variables import Declared, prefixed
from .._link import RECONNECT, Link, Lost
from .ledger import Ledger

# A scheduler that is down takes long to say so, and not every host need find that out.
_MOST_FAILURES = 3
_NOT_OF_THE_SCHEDULER = ("node", "keep", "evict")


class AtScheduler(TypedDict):
    """Where to ask about a host."""

    # The same for all hosts that one answer may serve.
    key: str
    # What its node may be called, the likeliest first.
    names: list[str]
    delegate: str | None
    # The scheduler has to be asked for each node by its name.
    by_name: bool
    # The status command speaks of the one host that it was written for.
    only_of_itself: bool


def at_scheduler(name: str, declared: Declared, hostname: str = "") -> AtScheduler | None:
    """None without a drain method that can be used."""
    try:
        drain = parse_drain(options := prefixed(declared, "drain_"))
    except Refused:
        return None
    if drain is None:
        return None
    by_name = bool(drain.commands and any("{node}" in word for word in drain.commands.status))
    shared = {key: value for key, value in options.items() if key not in _NOT_OF_THE_SCHEDULER}
    only_of_itself = bool(drain.commands) and not by_name
    return {
        "key": hashlib.sha256(json.dumps([shared, name * only_of_itself], sort_keys=True).encode()).hexdigest(),
        "names": [drain.node or name] if drain.node or drain.commands else node_names(name, hostname),
        "delegate": drain.delegate,
        "by_name": by_name,
        "only_of_itself": only_of_itself,
    }


def node_names(name: str, hostname: str = "") -> list[str]:
    """Those that a drain tries. Where the host has not said its own, the start of its inventory name stands in."""
    names = (hostname, hostname.partition(".")[0], name) if hostname else (name, name.partition(".")[0])
    return list(dict.fromkeys((*names, *map(str.lower, names))))


def ask(link: Link, names: Sequence[str]) -> list[Standing]:
    """Raises NeedsOtherMachine unless this task runs where the scheduler's programs are."""
    call = link.call if link.delegated else functools.partial(link.call_reconnecting, RECONNECT)
    try:
        reply = call("drain", at_scheduler=True, stage=CENSUS, state=CENSUS, names=list(dict.fromkeys(names)))
    except Lost as lost:
        if not link.delegated:
            raise
        reply = {"failed": True, "msg": f"Cannot reach {link.declared.get('drain_delegate', 'the controller')}: {lost}"}
    if reply.get("failed"):
        raise GpufleetError(reply["msg"])
    return [Standing(**each) for each in reply["nodes"]]


def own_node(where: AtScheduler, nodes: Mapping[str, Standing]) -> Standing | None:
    return next((nodes[name] for name in where["names"] if name in nodes), None)


def uncounted(problem: str) -> str:
    return f"The scheduler did not say which nodes are out of service, and the limits count those. {problem}"


class Censuses:
    """The answers from before the rollout, in the ledger."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._nodes = ledger, dict[str, dict[str, Standing]]()

    def take(self, link: Link, where: AtScheduler, peers: Iterable[str]) -> None:
        """Unless an answer lists the host already. Two clusters may have the same variables."""
        kept = self._ledger.read("census", where["key"]) or {"nodes": {}, "problems": []}
        if kept["nodes"].keys() & set(where["names"]) or len(kept["problems"]) >= _MOST_FAILURES:
            return
        try:
            nodes, problems = ask(link, [*where["names"], *(peers if where["by_name"] else ())]), []
        except GpufleetError as error:
            nodes, problems = [], [str(error)]
        with self._ledger.updating("census", where["key"]) as kept:
            kept["nodes"] = {**kept.get("nodes", {}), **{node.name: asdict(node) for node in nodes}}
            kept["problems"] = [*kept.get("problems", ()), *problems]

    def nodes(self, where: AtScheduler) -> dict[str, Standing]:
        if (key := where["key"]) not in self._nodes:
            kept = self._ledger.read("census", key) or {"nodes": {}}
            self._nodes[key] = {name: Standing(**each) for name, each in kept["nodes"].items()}
        return self._nodes[key]

    def problem(self, where: AtScheduler) -> str | None:
        if own_node(where, self.nodes(where)):
            return None
        return next(iter((self._ledger.read("census", where["key"]) or {}).get("problems", ())), None)
