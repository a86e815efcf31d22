"""Reads the RDMA ports, and the PCI tree around them, from sysfs alone."""

from __future__ import annotations

import os
import re
import struct
from collections.abc import Iterator

from ..._host.machine import Machine
from ..._host.model.gpudirect import PEER_MEMORY_MODULES
from ..._host.model.host import Host
from ..._host.platform import default_interface
from ..model.rdma import ERROR_LIMITS, CardLink, Port, Rdma

_CARDS, _PCI = "/sys/class/infiniband", "/sys/bus/pci/devices"
_VERBS = "/sys/class/infiniband_verbs"
_ADDRESS = re.compile(r"[0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]")
_INFINIBAND_CLASS, _AMAZON, _EFA = "0x0207", "0x1d0f", "0xefa"
_MOST_LANES = 32
_ACS, _EXTENDED, _UNPRIVILEGED_BYTES = 0x0D, 0x100, 64


def read_rdma(machine: Machine, host: Host) -> Rdma:
    ordinary = set(_slots_below(machine, default_interface(machine)))
    folders = machine.glob(f"{_CARDS}/*/ports/*")
    with_verbs = _cards_with_verbs(machine) if folders else None
    ports = tuple(filter(None, (_port(machine, folder, ordinary, with_verbs) for folder in folders)))
    served = {port.address for port in ports}
    on_bus = (folder.rpartition("/")[2] for folder in machine.glob(f"{_PCI}/*"))
    driverless = tuple(each for each in on_bus if each not in served and _lacks_driver(machine, each))
    devices = [*filter(None, served), *(gpu.pci_address for gpu in host.working_gpus)] if ports else []
    bridges = {address: tuple(_route(machine, f"{_PCI}/{address}")[:-1]) for address in devices}
    return Rdma(
        ports,
        driverless,
        has_peer_memory=any(machine.exists(f"/sys/module/{name}") for name in PEER_MEMORY_MODULES),
        kernel=tuple(map(int, re.findall(r"\d+", machine.value("/proc/sys/kernel/osrelease") or "")[:2])),
        is_x86=os.uname().machine == "x86_64",
        bridges=bridges,
        acs={bridge: _acs_control(machine, bridge) for bridge in {each for path in bridges.values() for each in path}},
        iommu={address: machine.value(f"{_PCI}/{address}/iommu_group/type") for address in devices},
    )


def _port(machine: Machine, folder: str, ordinary_slots: set[str], with_verbs: set[str | None] | None) -> Port | None:
    def said(name: str) -> str:
        return (machine.value(f"{folder}/{name}") or "").rpartition(": ")[2]

    card, _ports, number = folder.split("/")[-3:]
    top = f"{_CARDS}/{card}"
    address = next(reversed(_route(machine, f"{top}/device")), None)
    kind = {"InfiniBand": "InfiniBand", "Ethernet": "RoCE"}.get(said("link_layer"))
    kind = "EFA" if _is_efa(machine, f"{top}/device") else kind
    if not (kind and number.isdigit()):
        return None
    rate = re.match(r"\d+(\.\d+)?", said("rate"))
    is_part = machine.exists(f"{top}/device/physfn") or _manages_switch(machine, f"{top}/device")
    return Port(
        *(card, int(number), kind, said("state") == "ACTIVE", f"{said('state')}, {said('phys_state')}"),
        gigabits=float(rate[0]) if rate else 0,
        model=machine.value(f"{top}/hca_type") or machine.value(f"{top}/device/device"),
        firmware=machine.value(f"{top}/fw_ver"),
        address=address,
        has_other_use=is_part or (kind == "RoCE" and (address or "")[:-2] in ordinary_slots),
        has_verbs=None if with_verbs is None else card in with_verbs,
        dead_members=tuple(_dead_members(machine, address)) if address and "_bond_" in card else (),
        link=_link(machine, f"{top}/device/current"),
        card_link=_link(machine, f"{top}/device/max"),
        slot_link=_link(machine, f"{top}/device/../max"),
        errors=dict(_errors(machine, folder)),
    )


def _cards_with_verbs(machine: Machine) -> set[str | None] | None:
    """Without ib_uverbs the class is absent, and no card has any. None where sysfs shows no modules at all."""
    if not (machine.exists(_VERBS) or machine.exists("/sys/module")):
        return None
    names = (folder.rpartition("/")[2] for folder in machine.glob(f"{_VERBS}/uverbs*"))
    return {machine.value(f"{_VERBS}/{name}/ibdev") for name in names if machine.exists(f"/dev/infiniband/{name}")}


def _dead_members(machine: Machine, address: str) -> Iterator[str]:
    """A bond's port stays up for as long as one of them is."""
    for file in machine.glob(f"{_PCI}/{address[:-1]}*/net/*/bonding_slave/mii_status"):
        if machine.value(file) == "down":
            yield file.split("/")[-3]


def _link(machine: Machine, prefix: str) -> CardLink:
    """A virtual function has no link of its own, and shows 0 or 255 lanes."""
    lanes, speed = (re.match(r"\d+(\.\d+)?", machine.value(f"{prefix}_link_{n}") or "") for n in ("width", "speed"))
    width = int(float(lanes[0])) if lanes else 0
    return CardLink(width, float(speed[0]) if speed else 0) if 0 < width <= _MOST_LANES else CardLink()


def _errors(machine: Machine, port: str) -> Iterator[tuple[str, int]]:
    for name in ERROR_LIMITS:
        count = machine.value(f"{port}/counters/{name}") or machine.value(f"{port}/hw_counters/{name}") or ""
        if count.isdecimal():
            yield name, int(count)


def _route(machine: Machine, path: str) -> list[str]:
    """The PCI functions on the way to a device, with the device last."""
    return [part for part in machine.path(path).resolve().parts if _ADDRESS.fullmatch(part)]


def _slots_below(machine: Machine, interface: str | None) -> Iterator[str]:
    """The cards that an interface runs on, through any bond, bridge or VLAN."""
    folder = f"/sys/class/net/{interface}"
    if machine.exists(f"{folder}/device"):
        yield from (address[:-2] for address in _route(machine, f"{folder}/device")[-1:])
    for lower in machine.path(folder).glob("lower_*"):
        yield from _slots_below(machine, lower.name.removeprefix("lower_"))


def _is_efa(machine: Machine, device: str) -> bool:
    return machine.value(f"{device}/vendor") == _AMAZON and (machine.value(f"{device}/device") or "").startswith(_EFA)


def _manages_switch(machine: Machine, device: str) -> bool:
    return "SW_MNG" in (machine.read(f"{device}/vpd") or "")


def _lacks_driver(machine: Machine, address: str) -> bool:
    device = f"{_PCI}/{address}"
    if not ((machine.value(f"{device}/class") or "").startswith(_INFINIBAND_CLASS) or _is_efa(machine, device)):
        return False
    for_guests = "vfio" in (machine.link(f"{device}/driver") or "") or machine.exists(f"{device}/physfn")
    return not (for_guests or _manages_switch(machine, device))


def _acs_control(machine: Machine, bridge: str) -> int | None:
    """0 for a bridge that has no ACS."""
    config = (machine.read_exactly(f"{_PCI}/{bridge}/config") or "").encode("latin-1")
    if len(config) <= _UNPRIVILEGED_BYTES:
        return None
    offset, seen = _EXTENDED, set()
    while _EXTENDED <= offset <= len(config) - 8 and offset not in seen:
        seen.add(offset)
        header, _abilities, control = struct.unpack_from("<IHH", config, offset)
        if header & 0xFFFF == _ACS:
            return int(control)
        offset = header >> 20 & 0xFFC
    return 0
