"""The distributions' RDMA libraries and tools. A host that has the real ones, through `with=`, keeps those."""

from collections.abc import Iterator

from gpusim.host.distros import Distro
from gpusim.host.packages.model import Package, Payload
from gpusim.host.packages.payloads import RELOAD

# Below Debian 12's own.
VERSION = "44.0-1"
_IBV_DEVICES = """\
#!/bin/sh
[ -n "$(ls /sys/class/infiniband)" ] || { echo "Failed to get IB devices list: Function not implemented" >&2; exit 1; }
printf '    %-16s\\t   node GUID\\n    %-16s\\t----------------\\n' device ------
for card in /sys/class/infiniband/*; do printf '    %-16s\\t0000000000000000\\n' "${card##*/}"; done
"""


def packages(distro: Distro) -> Iterator[Package]:
    """On apt, the providers are only recommended, and without them the library finds no card."""
    version = f"{VERSION}.{distro.rpm_dist}" if distro.uses_rpm else VERSION
    verbs, connections = ("libibverbs", "librdmacm") if distro.uses_rpm else ("libibverbs1", "librdmacm1")
    tools = ("libibverbs-utils", "librdmacm-utils") if distro.uses_rpm else ("ibverbs-utils", "rdmacm-utils")
    yield Package("rdma-core", version, [], Payload(after_install=RELOAD))
    yield Package(verbs, version, recommends=[] if distro.uses_rpm else ["ibverbs-providers"])
    if not distro.uses_rpm:
        yield Package("ibverbs-providers", version, [verbs])
    yield Package(connections, version, [verbs])
    yield Package(tools[0], version, [verbs], Payload({"/usr/bin/ibv_devices": _IBV_DEVICES}))
    yield Package(tools[1], version, [connections])
    yield Package("perftest", "4.5-1", [verbs, connections])
