"""What the inventory and the schedulers say of the whole fleet, also beyond --limit. Private to this collection."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

from ansible.errors import AnsibleError

from ..module_utils._drain.model.node import Standing
from ..module_utils._host.model.errors import Refused
from ..module_utils._variables import Declared, value_of
from ._declared import read_declared
from ._rollout.capacity import Fleet, Outsider
from ._rollout.census import Censuses, node_names, own_node
from ._rollout.limits import limits_in
from ._rollout.roster import Roster

_OF_OUTSIDERS = ("failure_domain", "domain_batch_size", "drain_node", "hold")


def read_fleet(variables: Mapping[str, Any], roster: Roster, censuses: Censuses) -> Fleet:
    nodes: dict[str, Standing] = {}
    asked = {name: member.scheduler for name, member in roster.members.items() if member.scheduler}
    for where in {each["key"]: each for each in asked.values()}.values():
        nodes.update(censuses.nodes(where))
    # An extra variable shows on every host, and holds only those of the run.
    own_hold = _declared(variables, str(variables["inventory_hostname"]), "hold").get("hold")
    outsiders, hosts_by_node = {}, {}
    for name in (name for name in variables["groups"]["all"] if name not in roster.members):
        declared, is_held = _declared(variables, name, *_OF_OUTSIDERS), False
        with contextlib.suppress(Refused):
            is_held = bool(value_of(declared, "hold")) and declared["hold"] != own_hold
        outsiders[name] = Outsider(limits_in(declared, 0).get("limits", {}), is_held)
        names = [str(declared["drain_node"]).strip()] if "drain_node" in declared else node_names(name)
        hosts_by_node.update(dict.fromkeys([each for each in names if each in nodes][:1], name))
    for name, where in asked.items():
        node = own_node(where, censuses.nodes(where))
        hosts_by_node.update(dict.fromkeys([node.name] if node else where["names"], name))
    problems = {name: problem for name, where in asked.items() if (problem := censuses.problem(where))}
    renamed = {node: name for node, name in hosts_by_node.items() if node != name}
    return Fleet(list(nodes.values()), renamed, outsiders, problems)


def commanded_nodes(variables: Mapping[str, Any]) -> Iterator[str]:
    """The nodes of all hosts that the operator's commands drain."""
    for name in variables["groups"]["all"]:
        declared = _declared(variables, name, "drain_method", "drain_node")
        if str(declared.get("drain_method")).strip().lower() == "command":
            yield str(declared.get("drain_node", name)).strip()


def _declared(variables: Mapping[str, Any], host: str, *names: str) -> Declared:
    """Without what cannot be evaluated, as when it needs the facts of a host that is not in the run."""
    own, declared = variables["hostvars"][host], {}
    for name in names:
        with contextlib.suppress(AnsibleError):
            declared.update(read_declared([name], own, own.__getitem__, lambda _name, path: path))
    return {name: value for name, value in declared.items() if isinstance(value, (str, int)) and "{{" not in str(value)}
