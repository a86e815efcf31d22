"""What a host has for RDMA, and the files that give it that."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

RESOURCE = "rdma"
PACKAGES = {
    "deb": ("rdma-core", "ibverbs-providers", "ibverbs-utils", "rdmacm-utils", "infiniband-diags", "perftest"),
    "rpm": ("rdma-core", "libibverbs-utils", "librdmacm-utils", "infiniband-diags", "perftest"),
}
# What those rest on. They are built together, and need one another's version.
LIBRARIES = (
    *("libibverbs1", "librdmacm1", "librdmacm1t64", "libibumad3", "libibmad5"),
    *("libibverbs", "librdmacm", "libibumad"),
)
PEERMEM = "nvidia_peermem"
# Jobs inherit their limits from these, and never read limits.d.
JOB_STARTERS = ("slurmd", "containerd", "crio")

_HEADER = "# Managed by gpufleet.nvidia.\n"
# The last file wins, here and among a unit's drop-ins.
LIMITS_FILE = "/etc/security/limits.d/zz-gpufleet-rdma.conf"
DROP_INS = {name: f"/etc/systemd/system/{name}.service.d/zz-gpufleet-rdma.conf" for name in JOB_STARTERS}
DROP_IN_TEXT = f"{_HEADER}[Service]\nLimitMEMLOCK=infinity\n"
UNIT = "gpufleet-peermem"
UNIT_FILE = f"/etc/systemd/system/{UNIT}.service"
# modules-load.d would be too early for OFED, whose start replaces the RDMA core, and fails while a module rests on it.
UNIT_TEXT = f"""\
{_HEADER}[Unit]
Description=Load nvidia-peermem, so that RDMA cards can reach the GPUs' memory
After=openibd.service
Before=slurmd.service kubelet.service docker.service containerd.service crio.service

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/sbin/modprobe nvidia-peermem
TimeoutStartSec=120

[Install]
WantedBy=multi-user.target
"""
FILES = (LIMITS_FILE, *DROP_INS.values(), UNIT_FILE)


def limits_text(ceiling: int | None) -> str:
    """On Debian, "*" leaves root out."""
    value = "unlimited" if ceiling is None else ceiling // 1024
    return f"{_HEADER}* - memlock {value}\nroot - memlock {value}\n"


@dataclass(frozen=True)
class Starter:
    """An installed service that starts jobs."""

    name: str
    # systemd would start it with no limit on locked memory.
    starts_unlimited: bool = False
    # It is running, with less than it can be given.
    runs_limited: bool = False
    # Only a restart gives it all that the host can, since root may not raise a hard limit here.
    needs_restart: bool = False


@dataclass(frozen=True)
class KernelModules:
    """The driver's modules on disk for one kernel."""

    release: str = ""
    flavour: str | None = None
    # usable, empty or absent
    peermem: str = "absent"


@dataclass(frozen=True)
class RdmaState:
    # DOCA, OFED or EFA, if one of those brings the libraries.
    vendor: str | None = None
    # The distribution's packages that the host has, and those that it lacks.
    packages: tuple[str, ...] = ()
    lacking: tuple[str, ...] = ()
    has_tools: bool = False
    has_cards: bool = False
    # Ours, by path.
    files: Mapping[str, str] = field(default_factory=dict)
    has_systemd: bool = False
    is_unit_enabled: bool = False
    # The most bytes that root can let a process lock. Only a container has such a ceiling.
    ceiling: int | None = None
    starters: tuple[Starter, ...] = ()
    # Slurm gives each job the limit of the shell that submitted it.
    slurm_propagates: bool = False
    # Those that are loaded.
    peer_modules: tuple[str, ...] = ()
    # Only Ubuntu's kernels have an interface for nvidia-peermem of their own.
    is_ubuntu: bool = False
    running: KernelModules = KernelModules()
    next_boot: KernelModules = KernelModules()


@dataclass(frozen=True)
class WriteFile:
    path: str
    # None removes it.
    text: str | None


@dataclass(frozen=True)
class RaiseLimit:
    """Of a running service, which is not restarted."""

    service: str


class ReloadSystemd:
    pass


class LoadPeermem:
    pass
