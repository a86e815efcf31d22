"""Who has a GPU open, found without asking the driver."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass

from .machine import Machine
from .model.gpu import DAEMONS, Gpu, Process


@dataclass(frozen=True)
class Holder:
    process: Process
    files: frozenset[str]
    # Without ".service".
    service: str | None

    def holds(self, gpu: Gpu) -> bool:
        if gpu.minor is None:
            return any(re.fullmatch(r"/dev/nvidia\d+", name) for name in self.files)
        return f"/dev/nvidia{gpu.minor}" in self.files

    def __str__(self) -> str:
        return str(self.process) + (f" of {self.service}.service" if self.service else "")


def find_holders(machine: Machine) -> tuple[Holder, ...] | None:
    """Every process with an NVIDIA device file open, or None if we may not look at all of them."""
    holders = []
    for pid in sorted(int(name) for name in os.listdir(machine.path("/proc")) if name.isdigit()):
        try:
            descriptors = os.listdir(machine.path(f"/proc/{pid}/fd"))
        except PermissionError:
            return None
        except OSError:  # It has just ended.
            continue
        targets = (machine.link(f"/proc/{pid}/fd/{descriptor}") or "" for descriptor in descriptors)
        files = frozenset(target for target in targets if target.startswith("/dev/nvidia"))
        if files and not _is_our_worker(machine, pid):
            name = process_name(machine, pid)
            holders.append(Holder(Process(pid, name), files, _service(machine, pid) or DAEMONS.get(name or "")))
    return tuple(holders)


def describe_holders(machine: Machine, gpu: Gpu) -> str:
    """A sentence on what may be blocking a GPU whose process list shows nothing."""
    jobs = {process.pid for process in gpu.jobs()}
    holders = [holder for holder in find_holders(machine) or () if holder.holds(gpu) and holder.process.pid not in jobs]
    names = [str(holder) for holder in holders]
    advice = []
    if services := sorted({holder.service for holder in holders if holder.service}):
        advice.append(f"To let a run stop and restart a service, add it to gpu_stop_services: {', '.join(services)}.")
    if machine.exists("/sys/module/nvidia_drm"):
        names.append("the kernel module nvidia_drm")
        advice.append("Unload that module with `modprobe -r nvidia_drm`.")
    if not names:
        return f"No process has {gpu.label} open."
    return " ".join([f"{gpu.label} is held by {', '.join(names)}.", *advice])


def process_name(machine: Machine, pid: int) -> str | None:
    # The kernel cuts `comm` at 15 characters.
    command = (machine.read(f"/proc/{pid}/cmdline") or "").partition("\0")[0]
    return command.rpartition("/")[2] or machine.value(f"/proc/{pid}/comm")


def _is_our_worker(machine: Machine, pid: int) -> bool:
    """NVML keeps the device files open in the child that asks it."""
    return f"\nPPid:\t{os.getpid()}\n" in (machine.read(f"/proc/{pid}/status") or "")


def _service(machine: Machine, pid: int) -> str | None:
    found = re.search(r"/system\.slice/(?:.*/)?([^/\n]+)\.service$", machine.read(f"/proc/{pid}/cgroup") or "", re.M)
    return found[1] if found else None
