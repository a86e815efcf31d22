"""Whether /boot has room for what is about to be written there."""

from __future__ import annotations

import os

from .kernels import file_size, initramfs_of, running_release
from .machine import Machine
from .recording import recorded

_MIB = 2**20


@recorded("lack_of_room")
def lack_of_room(machine: Machine, *, for_kernel: bool) -> str | None:
    """For an initramfs, or for a whole kernel. The running kernel's files are the measure."""
    running = running_release(machine)
    if not (initramfs := initramfs_of(machine, running)):
        return None
    needed = _MIB + file_size(machine, initramfs)
    if for_kernel:
        needed += sum(file_size(machine, f"/boot/{name}-{running}") for name in ("vmlinuz", "System.map", "config"))
        # On Debian a module's package has it made again, beside the first.
        needed += file_size(machine, initramfs) * ("initrd.img" in initramfs)
    disk = os.statvfs(machine.path("/boot"))
    if not disk.f_blocks or (free := disk.f_bfree * disk.f_frsize) >= needed:
        return None
    what = "another kernel" if for_kernel else "a new initramfs"
    return (
        f"/boot has {free // _MIB} MiB free, and {what} takes about {-(-needed // _MIB)} MiB. "
        "Make room there, as by removing a kernel that is no longer used."
    )
