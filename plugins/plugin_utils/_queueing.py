"""Gives the pure queue what it needs of Ansible, for a rollout and for its preview. Private to this collection."""

from __future__ import annotations

import time
from collections.abc import Collection, Mapping
from typing import Any

from ansible.utils.display import Display

from ..module_utils._engine.protocol import HostPlan
from ..module_utils._host.model.verb import Verb
from ._declared import as_written
from ._fleet import read_fleet
from ._inventory import own_variables
from ._report.prose import wrapped
from ._rollout.census import Censuses
from ._rollout.limits import counts_nodes
from ._rollout.queue import arrange, summarize
from ._rollout.roster import Roster
from ._rollout.window import Window


def queue_hosts(
    plans: Mapping[str, HostPlan],
    verb: Verb,
    roster: Roster,
    censuses: Censuses,
    *,
    task: Any,
    loader: Any,
    variables: Mapping[str, Any],
) -> tuple[Window, list[str]]:
    """Shows the rollout's plan. Returns its window, and the hosts whose plans have got its verdict."""

    def own_holds(names: Collection[str]) -> list[str]:
        """Those whose hold is the one among their own inventory variables, so that nothing has overridden it."""
        folders = [*task.get_search_path(), loader.get_basedir()]
        own = own_variables(loader, variables["ansible_inventory_sources"], folders, names)
        return [name for name in own if plans[name]["hold_as_written"].items() <= as_written("hold", own[name]).items()]

    forks, limit = int(variables["ansible_forks"]), variables.get("ansible_limit")
    dropped = set(variables["ansible_play_hosts_all"]) - set(variables["ansible_play_hosts"])
    fleet = read_fleet(variables, roster, censuses) if counts_nodes(plans.values()) else None
    window, verdicts = arrange(
        plans, forks, verb=verb, limit=limit, now=time.time(), dropped=dropped, own_holds=own_holds, fleet=fleet
    )
    for name, verdict in verdicts.items():
        plans[name].update({**verdict, "fingerprint": None})
    Display().display("\n".join(part for line in summarize(plans, window) for part in wrapped(line, "    ")))
    return window, list(verdicts)
