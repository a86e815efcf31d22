"""From a host that we pinned at any version, the package manager finds a way to every other."""

import json

import pytest
from gpusim.host.packages.model import NVIDIA_RELEASES
from support.sweeps import further

pytestmark = pytest.mark.booted
VERSIONS = [release.version for release in NVIDIA_RELEASES if release.has_driver]
FROM_570 = [version for version in VERSIONS if version >= "570"]

# What a plan does for each version, with the package lists read only once.
SIMULATE = """
import functools, json, sys
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.errors import Refused
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.session import Session
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.driver.model.wanted import parse_driver
from ansible_collections.gpufleet.nvidia.plugins.module_utils._packages.repositories import Repositories
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.driver.sourcing import Sourcer
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.driver.system.system import read_system

session, after = Session(), {}
host, system = session.observe(), read_system(session.machine)
with Repositories(session.machine, system.distribution, parse_driver({"version": "installed"})) as repositories:
    repositories.manager.offers = functools.cache(repositories.manager.offers)
    for version in sys.argv[1:]:
        wanted = parse_driver({"version": version, "allow_downgrade": True})
        try:
            changes = Sourcer(repositories, wanted).source(host, system, None)[1].transaction.changes
            after[version] = {change.name: change.after for change in changes}
        except Refused as refusal:
            after[version] = str(refusal)
print(json.dumps(after))
"""


def left_behind(packages, changes, version):
    """The driver's packages that would be at another version afterwards, or why nothing would change."""
    if isinstance(changes, str):
        return changes
    return [name for name in packages if (after := changes.get(name, packages[name])) and version not in after]


# dnf takes a second for each pair, so it starts only from the two ends.
@pytest.mark.parametrize(
    ("os", "starts", "ends"),
    [
        pytest.param("ubuntu", VERSIONS[:1], VERSIONS, id="sample"),
        further("ubuntu", VERSIONS, VERSIONS, id="ubuntu"),
        further("debian", FROM_570, FROM_570, id="debian"),
        further("rocky", [VERSIONS[0], VERSIONS[-1]], VERSIONS, id="rocky"),
    ],
)
def test_every_ordered_pair_of_versions_can_be_simulated(boot, os, starts, ends):
    host = boot(f"aws-g4dn,driver={ends[2]},os={os}")
    problems = {}
    for start in starts:
        host.driver(version=start, allow_reload=True, allow_downgrade=True)
        others = [version for version in ends if version != start]
        done = host.run("env", f"--chdir={host.code}", "python3", "-c", SIMULATE, *others, check=True)
        packages, simulated = host.driver_packages(), json.loads(done.stdout)
        problems |= {(start, version): left_behind(packages, simulated[version], version) for version in others}
    assert {pair: problem for pair, problem in problems.items() if problem} == {}
