"""A package that has a systemd unit reloads systemd, which can take the GPUs from running containers."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ..._host import gpu_operator
from ..._host.machine import Machine
from ..._host.model.gpu import listed
from ..._host.model.system import Distribution
from ..workloads.model.containers import TOOLKIT_PACKAGES
from ..workloads.system.containers import running_containers

# systemd makes a unit of an init script too.
_SERVICE = re.compile(r"/systemd/system/|/init\.d/")


def reload_risk(machine: Machine, distribution: Distribution, names: Iterable[str], *, will_reboot: bool) -> str | None:
    """A reboot ends the containers anyway. The toolkit is guarded even then, as in a setup."""
    if not (exposed := [each.name for each in running_containers(machine) if each.has_gpus]):
        return None
    if will_reboot and machine.exists(gpu_operator.READY):  # The Operator's own containers never end before that.
        return None
    listing = ["rpm", "--query", "--list"] if distribution.family == "rpm" else ["dpkg-query", "--listfiles"]

    def reloads(name: str) -> bool:
        if name in TOOLKIT_PACKAGES:
            return True
        return not will_reboot and bool(_SERVICE.search(machine.run([*listing, name]).stdout))

    if name := next(filter(reloads, names), None):
        return f"Updating {name} reloads systemd, which can cut containers off their GPUs: {listed(exposed)}."
    return None
