"""The distribution and the kernels of a host, as observed."""

from __future__ import annotations

from dataclasses import dataclass

OPTIONS_FILE = "/etc/modprobe.d/gpufleet-nvidia-options.conf"
BLACKLIST_FILE = "/etc/modprobe.d/gpufleet-nvidia-blacklist.conf"
# From Blackwell on, the switches are managed over InfiniBand.
BRIDGE_MODULES = ("mlx5_ib", "ib_umad")


@dataclass(frozen=True)
class Distribution:
    name: str = "this system"
    # ubuntu, debian or rpm. None if it has neither apt nor dnf.
    family: str | None = None
    # Its folder in NVIDIA's repository: ubuntu2404, debian12, rhel9, amzn2023.
    folder: str | None = None
    architecture: str = "x86_64"


@dataclass(frozen=True)
class Kernel:
    release: str
    has_headers: bool = False
    # Of the nvidia module on disk for this kernel.
    module: str | None = None
    flavour: str | None = None
    # The major version of the gcc that built it.
    compiler: int | None = None
    # It is older than one of our modprobe files, of which it carries a copy.
    initramfs_is_stale: bool = False
