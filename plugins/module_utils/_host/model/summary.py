"""The little of a host that a report shows, and that is compared with its peers."""

from __future__ import annotations

from typing import Any

from .gpu import Gpu, placement_units
from .host import Host


def summarize(host: Host) -> dict[str, Any]:
    return {
        "platform": host.platform.name,
        "instance_type": host.platform.instance_type,
        "kernel": host.kernel,
        "driver": host.driver.loaded,
        "driver_status": host.driver.status,
        "driver_source": host.driver.source,
        "kernel_module": host.driver.kernel_module,
        "fabric_manager": host.fabric.manager_version,
        "gpus": [_gpu(gpu) for gpu in host.gpus],
    }


def _gpu(gpu: Gpu) -> dict[str, Any]:
    return {
        **{name: getattr(gpu, name) for name in ("index", "pci_address", "name", "error")},
        "ecc": gpu.ecc.current,
        "mig": gpu.mig.current,
        "power_limit": gpu.settings.power_limit,
        "units": placement_units(gpu.profiles or ()) or None,
        "instances": [
            {"profile": each.profile, "start": each.start, "size": each.size, "busy": gpu.is_busy(each)}
            for each in gpu.instances or ()
        ],
    }
