"""Renders the files in /sys and /proc that describe a host's hardware and driver.

Every host gets sys/bus/pci/{devices,drivers}, sys/class/{dmi/id,infiniband,infiniband_verbs}, sys/module, proc/driver,
sys/devices/virtual/dmi/id and dev/infiniband. These are updated in place, so they can be bind-mounted. A light host
also gets proc/sys/kernel, proc/net, a proc/PID for each job and holder, and empty files for dev/nvidia*.
"""

from __future__ import annotations

import ipaddress
import os
import struct

from gpusim import rdma
from gpusim.caps import minors, minors_table
from gpusim.lifecycle import KERNEL_HOLDER, banner, driver_gpus
from gpusim.state import Client, Gpu, Interface, PciDevice, RdmaCard, State

NVIDIA = 0x10DE
SERVICES = {"nv-hostengine": "nvidia-dcgm", "nvsm": "nvsm", "nvidia-persistenced": "nvidia-persistenced"}
FABRIC_MANAGER_PID = 1900
# These stand in for /sys/devices and /sys/kernel/iommu_groups, which links lead to.
PORTS, IOMMU_GROUP = "sys/bus/pci/ports", "sys/bus/pci/iommu_group"


class Link(str):
    """The target of a symbolic link."""


# Content by path; None is a folder.
Tree = dict[str, "str | bytes | None"]


def _pci_device(
    device: PciDevice, driver: str | None, port_width: int | None = None, bridges: list[str] | None = None
) -> Tree:
    entry, port = f"sys/bus/pci/devices/{device.address}", "/".join([PORTS, *(bridges or [device.address[:-2]])])
    folder = f"{port}/{device.address}" if port_width or bridges else entry
    config = struct.pack(
        "<HH4xI32xHH",
        device.vendor,
        device.device,
        device.pci_class << 8 | 0xA1,
        device.subsystem_vendor,
        device.subsystem_device,
    )
    tree: Tree = {
        f"{folder}/vendor": f"{device.vendor:#06x}\n",
        f"{folder}/device": f"{device.device:#06x}\n",
        f"{folder}/class": f"{device.pci_class:#08x}\n",
        f"{folder}/subsystem_vendor": f"{device.subsystem_vendor:#06x}\n",
        f"{folder}/subsystem_device": f"{device.subsystem_device:#06x}\n",
        f"{folder}/numa_node": f"{int(device.address[5:7], 16) // 0x80}\n",
        f"{folder}/irq": "16\n",
        f"{folder}/resource": f"{0:#018x} {0:#018x} {0:#018x}\n" * 7,
        f"{folder}/config": config.ljust(256, b"\0"),
    }
    if folder != entry:
        tree[entry] = Link(os.path.relpath(folder, "sys/bus/pci/devices"))
        tree[f"{folder}/iommu_group"] = Link(os.path.relpath(IOMMU_GROUP, folder))
    if port_width:
        tree[f"{port}/max_link_width"] = f"{port_width}\n"
    if device.product_data:
        tree[f"{folder}/vpd"] = device.product_data
    if driver:
        tree[f"sys/bus/pci/drivers/{driver}"] = None
        tree[f"{folder}/driver"] = Link(os.path.relpath(f"sys/bus/pci/drivers/{driver}", folder))
    return tree


def _rdma_card(number: int, card: RdmaCard) -> Tree:
    address, folder = card.device.address, f"sys/class/infiniband/{card.name}"
    tree = _pci_device(
        card.device, "efa" if card.kind == "efa" else "mlx5_core", None, rdma.bridges_above(address, card.beside)
    )
    tree |= {f"{folder}/ports/1/{name}": f"{text}\n" for name, text in rdma.port_files(card).items()}
    tree[f"{folder}/device"] = Link(f"../../../bus/pci/devices/{address}")
    function = "/".join([PORTS, *rdma.bridges_above(address, card.beside), address])
    tree |= {f"{function}/{name}": f"{text}\n" for name, text in rdma.link_files(card).items()}
    if card.has_verbs:
        tree[f"sys/class/infiniband_verbs/uverbs{number}/ibdev"] = f"{card.name}\n"
        tree[f"dev/infiniband/uverbs{number}"] = ""
    for bridges in (rdma.bridges_above(address, card.beside), rdma.bridges_above(card.beside, card.beside)):
        for depth, bridge in enumerate(bridges):
            place = "/".join([PORTS, *bridges[: depth + 1]])
            tree[f"sys/bus/pci/devices/{bridge}"] = Link(os.path.relpath(place, "sys/bus/pci/devices"))
            tree[f"{place}/class"] = "0x060400\n"
            tree[f"{place}/config"] = rdma.bridge_config(redirects=card.redirects and depth != 1)
    return tree


def _hardware(state: State) -> Tree:
    tree: Tree = dict.fromkeys(("sys/bus/pci/devices", "sys/bus/pci/drivers", "sys/module", "proc/driver"))
    tree |= {"sys/class/infiniband": None, f"{IOMMU_GROUP}/type": f"{state.iommu}\n"}
    tree |= {"sys/class/infiniband_verbs": None, "dev/infiniband": None}
    for number, card in enumerate(state.rdma_cards or ()):
        tree |= _rdma_card(number, card)
    for folder in ("sys/class/dmi/id", "sys/devices/virtual/dmi/id"):
        tree |= {f"{folder}/{name}": f"{value}\n" for name, value in state.dmi.items()}
    bound = driver_gpus(state) if state.module else []
    for gpu in state.gpus:
        device = PciDevice(
            address=gpu.address,
            vendor=NVIDIA,
            device=gpu.type.device_id,
            pci_class=gpu.type.pci_class,
            subsystem_vendor=NVIDIA,
            subsystem_device=gpu.type.subsystem_id,
        )
        driver = "nvidia" if gpu in bound or (gpu.excluded and state.module) else gpu.taken_by
        bridges = rdma.bridges_above(gpu.address, gpu.address) if state.rdma_cards else None
        tree |= _pci_device(device, driver, gpu.type.port_width, bridges)
        for function in range(4, 4 + gpu.virtual_functions):
            device.address = f"{gpu.address[:-1]}{function}"
            tree |= _pci_device(device, driver)
            tree[f"sys/bus/pci/devices/{device.address}/physfn"] = Link(f"../{gpu.address}")
    for device in state.nvswitches:
        tree |= _pci_device(device, "nvidia-nvswitch" if state.module else None)
    for device in state.other_pci:
        tree |= _pci_device(device, None)
    return tree


def _gpu_information(gpu: Gpu, version: str) -> str:
    bits = gpu.type.family.dma_bits
    return (
        f"Model: \t\t {gpu.type.name}\nIRQ:   \t\t 16\nGPU UUID: \t {gpu.uuid}\nVideo BIOS: \t 96.00.99.00.01\n"
        f"Bus Type: \t PCIe\nDMA Size: \t {bits} bits\nDMA Mask: \t {2**bits - 1:#x}\nBus Location: \t {gpu.address}\n"
        f"Device Minor: \t {gpu.minor}\nGPU Firmware: \t {version}\nGPU Excluded:\t {'Yes' if gpu.excluded else 'No'}\n"
    )


def _driver(state: State, version: str) -> Tree:
    name = banner(state.flavour, version)
    tree: Tree = {
        "proc/driver/nvidia/version": (
            f"NVRM version: {name}  Tue Jan  6 12:00:00 UTC 2026\nGCC version:  gcc version 13.3.0\n"
        ),
        "proc/driver/nvidia/gpus": None,
        "proc/driver/nvidia-caps/mig-minors": minors_table(),
        "proc/driver/nvidia-nvswitch/devices": None,
        "sys/module/nvidia/version": f"{version}\n",
        "sys/module/nvidia/initstate": "live\n",
        "sys/module/nvidia/refcnt": f"{len(state.clients) + state.fabric_manager}\n",
        "sys/module/nvidia/holders": None,
    }
    for gpu in (*driver_gpus(state), *(each for each in state.gpus if each.excluded)):
        tree[f"proc/driver/nvidia/gpus/{gpu.address}/information"] = _gpu_information(gpu, version)
    for switch in state.nvswitches:
        tree[f"proc/driver/nvidia-nvswitch/devices/{switch.address}/information"] = "BIOS Version: 96.10.57.00.01\n"
    if any(client.name == KERNEL_HOLDER for client in state.clients):
        # nvidia_drm reaches the core module through nvidia_modeset.
        for module, used in ((KERNEL_HOLDER, "nvidia_modeset"), ("nvidia_modeset", "nvidia")):
            tree[f"sys/module/{module}/version"] = f"{version}\n"
            tree[f"sys/module/{module}/refcnt"] = f"{int(module != KERNEL_HOLDER)}\n"
            tree[f"sys/module/{module}/holders"] = None
            tree[f"sys/module/{used}/holders/{module}"] = Link(f"../../{module}")
    return tree


def _process(pid: int, name: str, cgroup: str, devices: list[str]) -> Tree:
    tree: Tree = {
        f"proc/{pid}/comm": f"{os.path.basename(name)[:15]}\n",  # the kernel keeps 15 characters
        f"proc/{pid}/cmdline": f"{name}\0",
        f"proc/{pid}/cgroup": f"0::/{cgroup}\n",
    }
    for number, device in enumerate(["null", "null", "null", "nvidiactl", *devices]):
        tree[f"proc/{pid}/fd/{number}"] = Link(f"/dev/{device}")
    return tree


def _client(client: Client) -> Tree:
    devices = [f"nvidia{minor}" for minor in client.minors]
    if client.is_job and client.kind != "G":  # CUDA opens these although MIG is off.
        devices += [f"nvidia-caps/nvidia-cap{minors()[name]}" for name in ("config", "monitor")]
    if client.name in SERVICES:
        return _process(client.pid, f"/usr/bin/{client.name}", f"system.slice/{SERVICES[client.name]}.service", devices)
    return _process(client.pid, client.name, "user.slice/user-1000.slice/session-1.scope", devices)


def _routes(interfaces: list[Interface]) -> str:
    def row(name: str, network: ipaddress.IPv4Network, gateway: str | None) -> str:
        destination, via, mask = (
            address.packed[::-1].hex().upper()
            for address in (network.network_address, ipaddress.IPv4Address(gateway or 0), network.netmask)
        )
        return f"{name}\t{destination}\t{via}\t{3 if gateway else 1:04X}\t0\t0\t{100 * bool(gateway)}\t{mask}\t0\t0\t0"

    rows = ["Iface\tDestination\tGateway \tFlags\tRefCnt\tUse\tMetric\tMask\t\tMTU\tWindow\tIRTT"]
    rows += [row(each.name, ipaddress.IPv4Network("0.0.0.0/0"), each.gateway) for each in interfaces if each.gateway]
    rows += [row(each.name, ipaddress.IPv4Interface(each.address).network, None) for each in interfaces]
    return "".join(f"{line:<127}\n" for line in rows)


def _fib_trie(interfaces: list[Interface]) -> str:
    lines = ["  +-- 0.0.0.0/0 3 0 5", "     |-- 0.0.0.0", "        /0 universe UNICAST"]
    for interface in sorted(map(ipaddress.IPv4Interface, ["127.0.0.1/8", *(each.address for each in interfaces)])):
        network = interface.network
        lines += [
            f"     +-- {network} 2 0 2",
            f"        |-- {network.network_address}",
            f"           /{network.prefixlen} {'host LOCAL' if network.is_loopback else 'link UNICAST'}",
            f"        |-- {interface.ip}",
            "           /32 host LOCAL",
            f"        |-- {network.broadcast_address}",
            "           /32 link BROADCAST",
        ]
    return "\n".join(["Main:", *lines, "Local:", *lines, ""])


def _light_proc(state: State) -> Tree:
    tree: Tree = {
        "proc/sys/kernel/random/boot_id": f"{state.boot_id}\n",
        "proc/sys/kernel/osrelease": f"{state.kernel}\n",
        "proc/net/route": _routes(state.interfaces),
        "proc/net/fib_trie": _fib_trie(state.interfaces),
        "dev": None,
    }
    if state.module:
        names = ("ctl", "-uvm", "-uvm-tools", *(gpu.minor for gpu in driver_gpus(state)))
        tree |= {f"dev/nvidia{name}": "" for name in names}
    for client in state.clients:
        if client.name != KERNEL_HOLDER:
            tree |= _client(client)
    if state.fabric_manager:
        devices = [f"nvidia-nvswitch{number}" for number in range(len(state.nvswitches))]
        devices += [f"nvidia{gpu.minor}" for gpu in driver_gpus(state)]
        cgroup = "system.slice/nvidia-fabricmanager.service"
        tree |= _process(FABRIC_MANAGER_PID, "/usr/bin/nv-fabricmanager", cgroup, devices)
    return tree


def _write(path: str, content: str | bytes | None) -> None:
    if content is None:
        os.makedirs(path, exist_ok=True)
    elif isinstance(content, Link):
        os.symlink(content, path)
    else:
        with open(path, "wb") as file:
            file.write(content.encode(errors="surrogateescape") if isinstance(content, str) else content)


def _describe(state: State) -> Tree:
    tree = _hardware(state)
    if state.module:
        tree |= _driver(state, state.module)
    if not state.booted:
        tree |= _light_proc(state)
    for path in list(tree):
        while (path := path.rpartition("/")[0]) and path not in tree:
            tree[path] = None
    return tree


def render(state: State, root: str, previous: State | None = None) -> None:
    """Write what differs from `previous`. Files that a test added or edited are otherwise left alone."""
    old, new = _describe(previous) if previous else {}, _describe(state)
    for path in sorted(old, reverse=True):
        if path not in new or (Link in (type(old[path]), type(new[path])) and old[path] != new[path]):
            (os.rmdir if old[path] is None else os.unlink)(f"{root}/{path}")
    for path in sorted(new):
        if path not in old or old[path] != new[path]:
            _write(f"{root}/{path}", new[path])
