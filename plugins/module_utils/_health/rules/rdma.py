"""Whether a host is ready for RDMA between its GPUs and those of others.

A host can work without it, so nothing here is more than a warning.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ..._host.model.gpu import Gpu, listed
from ..._host.model.host import GPU_OPERATOR, Host
from ..._host.model.platforms import title_of
from ..model.finding import HOST, Advice, Finding
from ..model.rdma import Port, Rdma

GPUDIRECT = "gpudirect"
RDMA_CHECKS = ("rdma", GPUDIRECT, "acs", "iommu")
NO_CARD = "Does not apply: the host has no RDMA card for its GPUs."
_EFAS = {"p4d": 4, "p4de": 4, "p5": 32, "p5e": 32, "p5en": 16, "p6-b200": 8}
_SLOWEST_ROCE, _BOARD = 100, 8
_DMA_BUF_KERNEL = (5, 12)
_REDIRECTS = 0x04 | 0x08
_CABLE = Advice("Check its cable, its transceiver and its port on the switch.")
_LOAD_PEERMEM = Advice(
    "Load nvidia_peermem now and at every boot, or use the open kernel module on Linux 5.12 or later. If "
    "nvidia_peermem refuses to load, install OFED and then build the GPU driver again.",
    "configure",
)
_ENABLE_RDMA = Advice(
    "In the GPU Operator's ClusterPolicy, set driver.rdma.enabled, or choose the open kernel module on Linux "
    "5.12 or later.",
    "configure",
)


def compute_ports(rdma: Rdma) -> list[Port]:
    """Hosts have cards for storage and logins too. Those for the GPUs are of one make, and sit beside them."""
    usable = [port for port in rdma.ports if not port.has_other_use]
    gpus = rdma.bridges.keys() - {port.address for port in rdma.ports}
    switches = {rdma.bridges[gpu][1:2] for gpu in gpus} - {()}
    beside = [port for port in usable if rdma.bridges.get(port.address or "", ())[1:2] in switches]
    makes = defaultdict(list)
    for port in beside or usable:
        makes[port.kind, port.model].append(port)
    # Most servers have an Ethernet card that could do RDMA, with ports that nobody has cabled.
    fit = (ports for ports in makes.values() if ports[0].kind != "RoCE" or _is_meant_for_rdma(ports))
    return max(fit, key=lambda ports: (ports[0].kind != "RoCE", len(ports), full_rate(ports)), default=[])


def full_rate(ports: Sequence[Port]) -> float:
    return max((port.gigabits for port in ports if port.active), default=0)


def describe_ports(ports: Sequence[Port]) -> str:
    """For a comparison with other hosts."""
    return f"{len(ports)} x {full_rate(ports):g} Gb/s {ports[0].kind}" if ports else "absent"


def gpudirect_of(rdma: Rdma, host: Host) -> str | None:
    """How the cards can reach the GPUs' memory."""
    if not compute_ports(rdma):
        return None
    has_dma_buf = host.driver.kernel_module == "open" and rdma.kernel >= _DMA_BUF_KERNEL
    return "a peer memory module" if rdma.has_peer_memory else "DMA-BUF" if has_dma_buf else None


def check_rdma(rdma: Rdma, host: Host) -> list[Finding]:
    ports = compute_ports(rdma)
    problems = list(_port_problems(rdma, ports, host))
    if not ports:
        passes = [Finding(check, HOST, "pass", NO_CARD) for check in RDMA_CHECKS]
        return [*(problems or passes[:1]), *passes[1:]]
    all_well = (
        f"The host has {len(ports)} {ports[0].kind} port{'s' * (len(ports) > 1)}, up at {full_rate(ports):g} Gb/s."
    )
    found = [*(problems or [Finding("rdma", HOST, "pass", all_well)]), _check_gpudirect(rdma, host)]
    if why := _why_not_judged(rdma, host):
        return [*found, *(Finding(check, HOST, "pass", f"Does not apply: {why}.") for check in ("acs", "iommu"))]
    acs = list(filter(None, (_acs_problem(rdma, gpu, ports) for gpu in host.working_gpus)))
    acs = acs or [Finding("acs", HOST, "pass", "ACS redirects nothing between a GPU and its card.")]
    return [*found, *dict.fromkeys(acs), _check_iommu(rdma, host, ports)]


def _is_meant_for_rdma(ports: Sequence[Port]) -> bool:
    return len(ports) >= _BOARD or full_rate(ports) >= _SLOWEST_ROCE


def _port_problems(rdma: Rdma, ports: Sequence[Port], host: Host) -> Iterator[Finding]:
    if rdma.driverless:
        message = f"No driver has made an RDMA device of {listed(rdma.driverless)}."
        yield Finding("rdma", HOST, "warning", message, "Load mlx5_ib or efa, and read the kernel's log.", "configure")
    for port in ports:
        if not port.active:
            yield Finding("rdma", port.label, "warning", f"{port.label} is not up ({port.state}).", *_CABLE)
        elif port.gigabits < full_rate(ports):
            message = f"{port.label} runs at {port.gigabits:g} Gb/s, and the other ports at {full_rate(ports):g}."
            yield Finding("rdma", port.label, "warning", message, *_CABLE)
    platform, expected = host.platform, 0
    kind = ports[0].kind if ports and len(host.gpus) == _BOARD else None
    if kind == "EFA":
        expected = _EFAS.get((platform.instance_type or "").partition(".")[0], 0)
        advice = "EFAs are attached at launch. Launch the instance with all of them."
    elif (platform.name, kind) == ("lambda", "InfiniBand"):
        expected, advice = _BOARD, "Ask Lambda to look at the node."
    if len(ports) < expected:
        message = f"This {title_of(platform)} has {len(ports)} of {expected} {kind} ports."
        yield Finding("rdma", HOST, "warning", message, advice)


def _check_gpudirect(rdma: Rdma, host: Host) -> Finding:
    if way := gpudirect_of(rdma, host):
        return Finding(GPUDIRECT, HOST, "pass", f"The cards can reach the GPUs' memory through {way}.")
    message = "The cards cannot reach the GPUs' memory, so traffic between hosts goes through the CPU's."
    return Finding(
        GPUDIRECT, HOST, "warning", message, *(_ENABLE_RDMA if host.driver.source == GPU_OPERATOR else _LOAD_PEERMEM)
    )


def _why_not_judged(rdma: Rdma, host: Host) -> str | None:
    if any(gpu.passthrough for gpu in host.gpus):
        return "a virtual machine needs it, and its hypervisor sets it"
    if all(gpu.passthrough is None for gpu in host.gpus):
        return "the driver does not say whether this is a virtual machine"
    return None if rdma.is_x86 else "NVIDIA's advice to turn it off is for x86 hosts"


def _acs_problem(rdma: Rdma, gpu: Gpu, ports: Sequence[Port]) -> Finding | None:
    """A GPU's card is the one that shares the most bridges with it. Traffic through the CPU is not ACS's doing."""
    own = set(rdma.bridges.get(gpu.pci_address, ()))
    card = max(ports, key=lambda port: len(own & set(rdma.bridges.get(port.address or "", ()))))
    theirs = set(rdma.bridges.get(card.address or "", ()))
    between = sorted(own ^ theirs) if own & theirs else []
    if any(rdma.acs[bridge] is None for bridge in between):
        message = "The acs check could not run: only root can read the bridges."
        return Finding("acs", HOST, "warning", message, "Check again with `become: true`.")
    if not (redirecting := [bridge for bridge in between if (rdma.acs[bridge] or 0) & _REDIRECTS]):
        return None
    message = f"ACS is on at {listed(redirecting)}, so traffic between {gpu.label} and {card.label} goes by the CPU."
    return Finding("acs", gpu.label, "warning", message, "Turn ACS off, in the BIOS or with setpci.", "configure")


def _check_iommu(rdma: Rdma, host: Host, ports: Sequence[Port]) -> Finding:
    addresses = (*(gpu.pci_address for gpu in host.working_gpus), *(port.address or "" for port in ports))
    if any((rdma.iommu.get(address) or "").startswith("DMA") for address in addresses):
        message = "The IOMMU translates the traffic between the GPUs and their cards."
        return Finding("iommu", HOST, "warning", message, "Boot with `iommu=pt`, or turn the IOMMU off.", "configure")
    return Finding("iommu", HOST, "pass", "No IOMMU is seen to translate traffic between a GPU and its card.")
