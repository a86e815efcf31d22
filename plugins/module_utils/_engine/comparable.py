"""What an audit and an acceptance add to a host's summary, so that it can be compared with its peers."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from .._health.gpu.base import Readings
from .._health.gpu.links import NVLINK, may_lack_a_partner
from .._health.gpu.pcie import PCIE
from .._health.rules.cards import compute_ports, describe_ports
from .._health.system.probes import read_health
from .._health.system.rdma import read_rdma
from .._host.model.consent import Consent
from .._host.model.errors import Refused
from .._host.model.gpu import Gpu
from .._host.model.host import Host
from .._host.model.summary import summarize
from .._host.session import Session
from .._resources.driver.model.wanted import INSTALLED, parse_driver
from .._resources.mig.plan.steps import entries_by_gpu, plan_gpu_mig
from .._resources.settings.plan import plan_setting, settings_by_gpu
from .._variables import Declared, prefixed, value_of

# A key of the summary, the GPUs for which the inventory declares it, and whether they are as declared.
_Declaration = tuple[str, tuple[Gpu, ...], bool]


def summarize_for_peers(session: Session, host: Host, declared: Declared) -> dict[str, Any]:
    summary, machine = summarize(host), session.machine
    session.gpus.close()
    readings = read_health(session, host) if host.answers and host.working_gpus else {}
    for gpu, entry in zip(host.gpus, summary["gpus"]):
        read = None if isinstance(readings, str) or gpu.set_aside else readings.get(gpu.pci_address)
        entry.update(_links(host, gpu, read), as_declared={})
    for declarations in (_of_the_host, _of_ecc, _of_mig, _of_power):
        with contextlib.suppress(Refused):  # A plan names what is wrong with a variable. Here it declares nothing.
            for key, gpus, is_met in declarations(host, declared):
                for gpu in gpus:
                    summary["gpus"][host.gpus.index(gpu)]["as_declared"][key] = is_met
    names = (machine.value(f"/sys/class/dmi/id/{name}") for name in ("sys_vendor", "product_name"))
    return {
        **summary,
        "product": " ".join(filter(None, names)) or None,
        "rdma": describe_ports(compute_ports(read_rdma(machine, host))),
    }


def _links(host: Host, gpu: Gpu, read: Readings | None) -> dict[str, int | None]:
    """A GPU that has lost NVLink may say that it does not support it. With MIG on, none tells its links."""
    if read is None or gpu.error:
        return {"nvlinks": None, "pcie_width": None}
    links, pcie = read.values.get(NVLINK.name), read.values.get(PCIE.name)
    is_untold = gpu.mig.current or NVLINK.name in read.unreadable or may_lack_a_partner(host, gpu)
    return {"nvlinks": None if is_untold else links.up if links else 0, "pcie_width": pcie.width if pcie else None}


def _of_the_host(host: Host, declared: Declared) -> Iterator[_Declaration]:
    ignored = value_of(declared, "health_ignore") or ()
    for check, key in ((NVLINK.name, "nvlinks"), (PCIE.name, "pcie_width"), ("rdma", "rdma")):
        if check in ignored:
            yield key, host.gpus, True
    if (count := value_of(declared, "expected_gpus")) is not None:
        yield "gpus", host.gpus, count == len(host.gpus)
    if not (wanted := parse_driver(prefixed(declared, "driver_"))):
        return
    if wanted.version not in (None, INSTALLED):
        yield "driver", host.gpus, bool(host.driver.loaded and wanted.accepts(host.driver.loaded))
    if wanted.kernel_module:
        yield "kernel_module", host.gpus, wanted.kernel_module == host.driver.kernel_module
    if any((each.name, each.value) == ("NVreg_NvLinkDisable", "1") for each in wanted.module_options or ()):
        yield "nvlinks", host.gpus, True


def _of_ecc(host: Host, declared: Declared) -> Iterator[_Declaration]:
    if (enabled := value_of(declared, "ecc_enabled")) is not None:
        yield from (("ecc", (gpu,), gpu.ecc.current == enabled) for gpu in value_of(declared, "ecc_gpus").select(host))


def _of_mig(host: Host, declared: Declared) -> Iterator[_Declaration]:
    for gpu, entry in entries_by_gpu(host, value_of(declared, "mig_layout") or ()):
        is_met = bool(gpu.mig.current) == entry.enabled and not plan_gpu_mig(host, gpu, entry, Consent()).steps
        yield "mig", (gpu,), is_met


def _of_power(host: Host, declared: Declared) -> Iterator[_Declaration]:
    for gpu, values in settings_by_gpu(host, value_of(declared, "settings") or (), {}):
        if "power_limit" in values:
            yield "power_limit", (gpu,), not plan_setting(gpu, "power_limit", values["power_limit"], {}).steps
