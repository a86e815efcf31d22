"""Hosts and packages as plain data, for the driver's pure planning."""

from dataclasses import replace

from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.gpu import Gpu
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.host import (
    DriverState,
    Fabric,
    Host,
    PciDevice,
)
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.packages import Installed, Package
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.system import Distribution, Kernel
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.driver.model.system import System

UBUNTU = Distribution("Ubuntu 24.04", "ubuntu", "ubuntu2404")
H100, V100, T4, B200 = "2330", "1db1", "1eb8", "2901"


def host_with(*device_ids, loaded=None, switches=0, bound_to=None, fabric_state=None, **fabric):
    addresses = [f"0000:{0x10 + index:02x}:00.0" for index in range(len(device_ids))]
    pci = [
        PciDevice(address, "10de", device, None, "0302", bound_to)
        for address, device in zip(addresses, device_ids, strict=True)
    ]
    pci += [PciDevice(f"0000:{0x80 + n:02x}:00.0", "10de", "22a3", None, "0680", None) for n in range(switches)]
    return Host(
        driver=DriverState("ok", loaded, loaded, loaded, kernel_module="open") if loaded else DriverState(),
        fabric=Fabric(switches, switches > 0, **fabric),
        gpus=tuple(Gpu(each, index=n, processes=(), fabric_state=fabric_state) for n, each in enumerate(addresses)),
        pci=tuple(pci),
    )


def packages(names, version, **fields):
    return [Package(name, version, **fields) for name in names.split()]


def system_with(*installed, module=None, distribution=UBUNTU, **fields):
    kernel = Kernel("6.8.0-90-generic", has_headers=True, module=module, flavour=module and "open")
    return replace(System(distribution, kernel, kernel, Installed(tuple(installed))), **fields)
