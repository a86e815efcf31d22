"""Which platform a host is on, from its own DMI data and files. No metadata service is called."""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from ipaddress import IPv4Address, IPv4Network

from .hardware import remembered_gpus
from .machine import Machine
from .model.host import PciDevice, Platform
from .model.platforms import with_expectations
from .recording import recorded

# Lambda's repository proves only Lambda Stack, which installs anywhere.
_LAMBDA_MARKERS = ("/etc/systemd/system/lambda-jupyter.service", "/etc/lambda/guest-agent", "/lambda/nfs")
_DLAMI_MARKERS = ("/opt/aws/dlami", "/opt/dlami")
_PRIVATE = tuple(IPv4Network(network) for network in ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16"))
# "*" stands for the blackhole route that Calico puts over its own addresses.
_CONTAINER_INTERFACE = re.compile(
    r"docker|br-[0-9a-f]{12}|podman|nerdctl|cni|flannel|cali|cilium|weave|lx[cd]br|virbr|veth|kube-|\*"
)


def read_platform(machine: Machine, pci: Sequence[PciDevice], expected_gpus: int | None = None) -> Platform:
    if (found := recognise_platform(machine)).unsupported:
        return found
    platform = with_expectations(replace(found, expected_gpus=expected_gpus), pci)
    if platform.expected_gpus is None and (had := remembered_gpus(machine)) > sum(each.is_gpu for each in pci):
        return with_expectations(replace(platform, expected_gpus=had), pci)
    return platform


@recorded("platform", keep=lambda found: replace(found, private_ip=None, cloud_init=None))
def recognise_platform(machine: Machine) -> Platform:
    if "microsoft" in (machine.value("/proc/sys/kernel/osrelease") or "").lower():
        return Platform(image="wsl", unsupported="This is WSL, where Windows has the GPUs and their driver.")
    name, instance_type = _identity(machine)
    return Platform(
        name=name,
        instance_type=instance_type,
        private_ip=_private_ip(machine),
        image="dlami" if name == "aws" and any(map(machine.exists, _DLAMI_MARKERS)) else None,
        cloud_init=_cloud_init(machine),
    )


def _identity(machine: Machine) -> tuple[str, str | None]:
    product = machine.value("/sys/class/dmi/id/product_name")
    if machine.value("/sys/class/dmi/id/sys_vendor") == "Amazon EC2":
        return "aws", product
    if (machine.value("/sys/hypervisor/uuid") or "").lower().startswith("ec2"):
        return "aws", None
    if product == "PowerEdge XE9680":
        return "xe9680", None
    tunnel = machine.read("/etc/cloudflared/config.yml") or ""
    if "lambdaspaces.com" in tunnel or any(map(machine.exists, _LAMBDA_MARKERS)):
        return "lambda", None
    return "generic", None


def _cloud_init(machine: Machine) -> str | None:
    """At each boot it writes its status when it starts, and its result when it ends, well or badly."""
    if machine.exists("/run/cloud-init/result.json"):
        return "done"
    return "running" if machine.exists("/run/cloud-init/status.json") else None


def default_interface(machine: Machine) -> str | None:
    return next((interface for interface, network in _routes(machine) if network.prefixlen == 0), None)


def _private_ip(machine: Machine) -> str | None:
    """The private address of the default route's interface, or else of another that is not a container's."""
    routes, default = _routes(machine), default_interface(machine)
    by_specificity = sorted((route for route in routes if route[1].prefixlen), key=lambda route: -route[1].prefixlen)
    candidates = []
    for text in re.findall(r"([\d.]+)\n\s+/32 host LOCAL", machine.read("/proc/net/fib_trie") or ""):
        address = IPv4Address(text)
        interface = next((name for name, network in by_specificity if address in network), None)
        if interface and any(address in network for network in _PRIVATE):
            if interface == default:
                return str(address)
            if not _CONTAINER_INTERFACE.match(interface):
                candidates.append(address)
    return str(candidates[0]) if candidates else None


def _routes(machine: Machine) -> list[tuple[str, IPv4Network]]:
    """Default routes and directly attached networks, the lowest metric first."""

    def address(field: str) -> str:
        return str(IPv4Address(int(field, 16).to_bytes(4, sys.byteorder)))

    rows = [line.split() for line in (machine.read("/proc/net/route") or "").splitlines()[1:]]
    return [
        (row[0], IPv4Network(f"{address(row[1])}/{address(row[7])}"))
        for row in sorted(rows, key=lambda row: int(row[6]))
        if int(row[2], 16) == 0 or int(row[7], 16) == 0
    ]
