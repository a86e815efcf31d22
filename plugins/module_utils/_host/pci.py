"""PCI devices, from sysfs. They can be read with no driver."""

from __future__ import annotations

import os

from .machine import Machine
from .model.host import PciDevice
from .recording import recorded

_DEVICES = "/sys/bus/pci/devices"
# Display controllers, "other" bridges (NVSwitches) and accelerators. A server has hundreds of other functions.
_CLASSES = ("03", "0680", "12")


@recorded("pci")
def read_pci(machine: Machine) -> tuple[PciDevice, ...]:
    addresses = sorted(os.listdir(machine.path(_DEVICES))) if machine.exists(_DEVICES) else []
    return tuple(filter(None, (_read_device(machine, address) for address in addresses)))


def _read_device(machine: Machine, address: str) -> PciDevice | None:
    def number(name: str) -> str:
        return (machine.value(f"{_DEVICES}/{address}/{name}") or "").removeprefix("0x")[:4]

    pci_class = number("class")
    if not pci_class.startswith(_CLASSES):
        return None
    bound_to = (machine.link(f"{_DEVICES}/{address}/driver") or "").rpartition("/")[2]
    lanes = number("../max_link_width")
    return PciDevice(
        *(address, number("vendor"), number("device"), number("subsystem_device") or None, pci_class, bound_to or None),
        is_virtual=machine.link(f"{_DEVICES}/{address}/physfn") is not None,
        port_width=int(lanes) if lanes.isdigit() else None,
    )
