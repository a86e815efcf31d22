"""Reads what a host has for RDMA. No package manager runs for that."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..._host import systemd
from ..._host.distribution import read_distribution, read_packages
from ..._host.kernels import module_on_disk, next_release, running_release
from ..._host.machine import Machine
from ..._host.model.gpudirect import PEER_MEMORY_MODULES
from ..._host.other_modules import is_loaded
from ..._host.recording import recorded
from .model import FILES, JOB_STARTERS, LIBRARIES, PACKAGES, UNIT, KernelModules, RdmaState, Starter

# DOCA's repository has packages of the distribution's names, so that alone must keep us from installing any.
_VENDORS = {
    "EFA": ("/opt/amazon/efa", "/opt/amazon/efa_installed_packages"),
    "DOCA": ("/etc/apt/sources.list.d/doca*", "/etc/yum.repos.d/doca*.repo"),
    "OFED": ("/usr/bin/ofed_info", "/usr/src/ofa_kernel", "/etc/infiniband/openib.conf"),
}
_SLURM_FILES = ("/run/slurm/conf/slurm.conf", "/etc/slurm/slurm.conf", "/etc/slurm-llnl/slurm.conf")
_CAP_SYS_RESOURCE = 1 << 24
_ALL_USERS = ["0", "0", "4294967295"]


@recorded("rdma")
def read_rdma_state(machine: Machine) -> RdmaState:
    names, installed, ceiling = package_names(machine), read_versions(machine), _ceiling(machine)
    releases = (running_release(machine), next_release(machine))
    kernels = {release: _modules_of(machine, release) for release in set(releases)}
    return RdmaState(
        vendor=next((name for name, marks in _VENDORS.items() if any(map(machine.glob, marks))), None),
        packages=tuple(name for name in names if name in installed),
        lacking=tuple(name for name in names if name not in installed),
        has_tools=machine.which("ibv_devices") is not None,
        has_cards=bool(machine.glob("/sys/class/infiniband/*")),
        files=read_files(machine),
        has_systemd=machine.which("systemctl") is not None,
        is_unit_enabled=systemd.is_enabled(machine, UNIT),
        ceiling=ceiling,
        starters=tuple(_starters(machine, ceiling)),
        slurm_propagates=any(propagates_memlock(text) for text in filter(None, map(machine.read, _SLURM_FILES))),
        peer_modules=tuple(name for name in PEER_MEMORY_MODULES if is_loaded(machine, name)),
        is_ubuntu=read_distribution(machine).family == "ubuntu",
        running=kernels[releases[0]],
        next_boot=kernels[releases[1]],
    )


def package_names(machine: Machine) -> tuple[str, ...]:
    return PACKAGES["rpm" if read_distribution(machine).family == "rpm" else "deb"]


def read_versions(machine: Machine) -> dict[str, str]:
    """The versions of those that are installed, and of their libraries."""
    found = read_packages(machine, read_distribution(machine), (*package_names(machine), *LIBRARIES))
    return {each.name: each.version for each in found if each.configured}


def read_files(machine: Machine) -> dict[str, str]:
    return {path: text for path in FILES if (text := machine.read(path)) is not None}


def memlock_in(limits: str) -> tuple[int | None, int | None]:
    """The soft and the hard limit in a process's `limits`, in bytes. None is unlimited."""
    found = re.search(r"^Max locked memory +(\S+) +(\S+)", limits, re.M)
    soft, hard = (int(word) if word.isdecimal() else None for word in (found.groups() if found else ("", "")))
    return soft, hard


def memlock_of(machine: Machine, process: int | str) -> tuple[int | None, int | None]:
    return memlock_in(machine.read(f"/proc/{process}/limits") or "")


def is_below(limit: int | None, ceiling: int | None) -> bool:
    """limits.conf counts in KiB."""
    return limit is not None and (ceiling is None or limit // 1024 < ceiling // 1024)


def propagates_memlock(settings: str) -> bool:
    """By default Slurm does. An included file may say otherwise, so nothing is claimed of a file that has one."""
    found = re.findall(r"^[ \t]*(include|PropagateResourceLimits(?:Except)?)[ =\t]+([^\s#]+)", settings, re.M | re.I)
    said = {name.lower(): set(value.upper().split(",")) for name, value in found}
    if spared := said.get("propagateresourcelimitsexcept"):
        return not spared & {"MEMLOCK", "ALL"}
    if passed_on := said.get("propagateresourcelimits"):
        return bool(passed_on & {"MEMLOCK", "ALL"})
    return "include" not in said


def show_services(machine: Machine, *names: str) -> dict[str, dict[str, str]]:
    """Those that are installed."""
    query = ["systemctl", "show", "--property=Id,LoadState,MainPID,LimitMEMLOCKSoft"]
    blocks = machine.run([*query, *(f"{name}.service" for name in names)]).stdout.split("\n\n")
    units = (dict(re.findall(r"^(\w+)=(.*)", block, re.M)) for block in blocks)
    return {name: unit for name, unit in zip(names, units) if unit.get("LoadState") == "loaded"}


def _starters(machine: Machine, ceiling: int | None) -> Iterator[Starter]:
    for name, unit in (show_services(machine, *JOB_STARTERS) if systemd.is_present(machine) else {}).items():
        soft, hard = memlock_of(machine, unit["MainPID"])
        most = None if ceiling is None else hard
        yield Starter(name, unit["LimitMEMLOCKSoft"] == "infinity", is_below(soft, most), is_below(most, ceiling))


def _ceiling(machine: Machine) -> int | None:
    """pam_limits can refuse every login, sudo's too, when it is told to set a limit that root may not have."""
    allowed = re.search(r"^CapBnd:\s+(\w+)", machine.read("/proc/1/status") or "", re.M)
    users = (machine.read("/proc/1/uid_map") or "").split() or _ALL_USERS
    if not allowed or (int(allowed[1], 16) & _CAP_SYS_RESOURCE and users == _ALL_USERS):
        return None
    return memlock_of(machine, 1)[1]


def _modules_of(machine: Machine, release: str) -> KernelModules:
    """Where the RDMA core has no interface for peer memory, the module is built with no code, and needs no other."""
    _version, flavour = module_on_disk(machine, release)
    if flavour is None:
        return KernelModules(release)
    # Debian renames the module, and loads it through an alias.
    for name in ("nvidia-peermem", "nvidia-current-peermem", "nvidia-current-open-peermem"):
        if (done := machine.run(["modinfo", "-k", release, "--field=depends", name])).rc == 0:
            return KernelModules(release, flavour, "usable" if "nvidia" in done.stdout else "empty")
    return KernelModules(release, flavour)
