"""Whether a host is ready for RDMA between its GPUs and those of others.

A host can work without it, so nothing here is more than a warning.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from ..._host.model.gpu import Gpu, listed
from ..._host.model.gpudirect import has_dma_buf
from ..._host.model.host import GPU_OPERATOR, Host
from ..._host.model.platforms import title_of
from ..model.finding import HOST, Advice, Finding
from ..model.rdma import CardLink, Port, Rdma
from .cards import beside_gpus, compute_ports, full_rate
from .port_errors import CABLE

GPUDIRECT = "gpudirect"
RDMA_CHECKS = ("rdma", GPUDIRECT, "acs", "iommu")
NO_CARD = "Does not apply: the host has no RDMA card for its GPUs."
_EFAS = {"p4d": 4, "p4de": 4, "p5": 32, "p5e": 32, "p5en": 16, "p6-b200": 8}
# The instance types for which AWS's own NCCL plugin demands GPUDirect: P from p4d on, and g7e with several GPUs.
_EFA_WITH_GPUDIRECT = re.compile(r"(?!p5\.4xlarge)(u-)?p([4-9]|\d\d).*|g7e\.(12|24|48)xlarge")
_BOARD = 8
_REDIRECTS = 0x04 | 0x08
_RESEAT = Advice("Power the host off, and reseat the card and its riser. In a cloud, stop and start it.", "power_cycle")
_LOAD_UVERBS = Advice("Load ib_uverbs, now and at every boot, and look for its files in /dev/infiniband.", "configure")
_LOAD_PEERMEM = Advice(
    "Load nvidia_peermem now and at every boot, as gpu_rdma_enabled does, or use the open kernel module on Linux 5.12 "
    "or later. If nvidia_peermem refuses to load, install OFED and then build the GPU driver again.",
    "configure",
)
_ENABLE_RDMA = Advice(
    "In the GPU Operator's ClusterPolicy, set driver.rdma.enabled, or choose the open kernel module on Linux "
    "5.12 or later.",
    "configure",
)


def gpudirect_of(rdma: Rdma, host: Host) -> str | None:
    """How the cards can reach the GPUs' memory."""
    if not (ports := compute_ports(rdma)) or _why_no_gpudirect(ports, host):
        return None
    if rdma.has_peer_memory:
        return "a peer memory module"
    return "DMA-BUF" if has_dma_buf(host.driver.kernel_module, rdma.kernel) else None


def check_rdma(rdma: Rdma, host: Host) -> list[Finding]:
    ports = compute_ports(rdma)
    problems = list(_port_problems(rdma, ports, host))
    if not ports:
        passes = [Finding(check, HOST, "pass", NO_CARD) for check in RDMA_CHECKS]
        return [*(problems or [Finding("rdma", HOST, "pass", NO_CARD + _also_seen(rdma, ports))]), *passes[1:]]
    all_well = (
        f"The host has {len(ports)} {ports[0].kind} port{'s' * (len(ports) > 1)}, up at {full_rate(ports):g} Gb/s."
    )
    found = problems or [Finding("rdma", HOST, "pass", all_well + _also_seen(rdma, ports))]
    if why := _why_no_gpudirect(ports, host):
        return [*found, *(Finding(check, HOST, "pass", f"Does not apply: {why}.") for check in RDMA_CHECKS[1:])]
    found.append(_check_gpudirect(rdma, host))
    if why := _why_not_judged(rdma, host):
        return [*found, *(Finding(check, HOST, "pass", f"Does not apply: {why}.") for check in ("acs", "iommu"))]
    acs = list(filter(None, (_acs_problem(rdma, gpu, ports) for gpu in host.working_gpus)))
    acs = acs or [Finding("acs", HOST, "pass", "ACS redirects nothing between a GPU and its card.")]
    return [*found, *dict.fromkeys(acs), _check_iommu(rdma, host, ports)]


def _also_seen(rdma: Rdma, ports: Sequence[Port]) -> str:
    """What there is no evidence against."""
    others = [port for port in beside_gpus(rdma, rdma.ports) if port not in ports]
    remarks = {
        "Beside a GPU, and not taken for the GPUs' own": [f"{p.label}{' (down)' * (not p.active)}" for p in others],
        "Times that a link was lost since the boot": [f"{p.label} {p.times_lost}" for p in ports if p.times_lost],
        "Verbs devices cannot be seen for": [port.label for port in ports if port.has_verbs is None],
    }
    return "".join(f" {title}: {listed(those)}." for title, those in remarks.items() if those)


def _why_no_gpudirect(ports: Sequence[Port], host: Host) -> str | None:
    """Whichever kernel module the GPUs have."""
    if ports[0].kind == "EFA" and not _EFA_WITH_GPUDIRECT.fullmatch(host.platform.instance_type or ""):
        return f"AWS is not known to offer GPUDirect on this {title_of(host.platform)}"
    if host.working_gpus and all("GeForce" in (gpu.name or "") for gpu in host.working_gpus):
        return "GeForce cards have no GPUDirect"
    return None


def _port_problems(rdma: Rdma, ports: Sequence[Port], host: Host) -> Iterator[Finding]:
    if rdma.driverless:
        message = f"No driver has made an RDMA device of {listed(rdma.driverless)}."
        yield Finding("rdma", HOST, "warning", message, "Load mlx5_ib or efa, and read the kernel's log.", "configure")
    for port in ports:
        for words, cure in _faults_of(port, ports, host):
            yield Finding("rdma", port.label, "warning", f"{port.label} {words}.", *cure)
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


def _faults_of(port: Port, ports: Sequence[Port], host: Host) -> Iterator[tuple[str, Advice]]:
    if not port.active:
        yield f"is not up ({port.state})", CABLE
    elif port.kind != ports[0].kind:
        advice = Advice("Set the port's link type. NCCL cannot join ports of two types.", "configure")
        yield f"is {port.kind}, and the other GPUs' ports are {ports[0].kind}", advice
    elif port.gigabits < full_rate(ports):
        yield f"runs at {port.gigabits:g} Gb/s, and the other ports at {full_rate(ports):g}", CABLE
    elif port.dead_members:
        yield f"is a bond that has lost {listed(port.dead_members)}", CABLE
    if port.has_verbs is False:
        yield "has no verbs device, so no program can use it", _LOAD_UVERBS
    if words := _why_link_is_degraded(port, ports, host):
        yield words, _RESEAT


def _why_link_is_degraded(port: Port, ports: Sequence[Port], host: Host) -> str | None:
    """Being below the card's most is no fault by itself. It takes a sibling that has more, or a port that starves."""
    slot = CardLink() if any(gpu.passthrough for gpu in host.gpus) else port.slot_link  # A guest's is made up.
    link, card = port.link, port.card_link
    most = CardLink(min(card.lanes, slot.lanes or card.lanes), min(card.speed, slot.speed or card.speed))
    is_narrow, is_slow = 0 < link.lanes < most.lanes, 0 < link.speed < most.speed
    has = f"has a PCIe link of {_describe(link)}"
    for other in (each.link for each in ports if each.model == port.model):
        if (is_narrow and other.lanes > link.lanes) or (is_slow and other.speed > link.speed):
            return f"{has}, and another card of its kind has {_describe(other)}"
    # A slot that cannot be seen may be a generation older than the card.
    needed = port.gigabits if is_narrow or slot.speed else port.gigabits / 2
    if (is_narrow or is_slow) and port.active and 0 < link.lanes * link.speed < needed:
        return f"{has} in place of {_describe(most)}, which cannot carry its {port.gigabits:g} Gb/s"
    return None


def _describe(link: CardLink) -> str:
    return f"x{link.lanes}" + f" at {link.speed:g} GT/s" * bool(link.speed)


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
