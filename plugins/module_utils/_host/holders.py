"""Who has a GPU open, found without asking the driver."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from .machine import Machine
from .model.gpu import DAEMONS, WORKER, Gpu, Process

# These watch GPUs or hand them out, and run nobody's work. A container that has one is not a job's.
_AGENTS = {
    *DAEMONS,
    *("nvidia-device-plugin", "gpu-feature-discovery", "gpu-kubelet-plugin", "nvidia-mig-manager"),
    *("nvidia_gpu_exporter", "gpud", "nvidia-gridd", "nvidia-powerd", "nvidia-topologyd"),
}
# These do no work either, but a user may run them in a job's container.
_MONITORS = {*_AGENTS, WORKER, "nvidia-smi", "dcgmi", "nvtop", "nvitop", "gpustat", "btop", "nvidia-ctk"}


@dataclass(frozen=True)
class Holder:
    process: Process
    files: frozenset[str]
    # Without ".service".
    service: str | None
    is_monitor: bool

    @property
    def job(self) -> Process:
        unit = f" of {self.service}.service" if self.service else ""
        return replace(self.process, name=f"{self.process.name or 'a process'}{unit}")

    def holds(self, gpu: Gpu) -> bool:
        if gpu.minor is None:
            return any(re.fullmatch(r"/dev/nvidia\d+", name) for name in self.files)
        return f"/dev/nvidia{gpu.minor}" in self.files

    def __str__(self) -> str:
        return str(self.process) + (f" of {self.service}.service" if self.service else "")


def find_holders(machine: Machine) -> tuple[Holder, ...] | None:
    """Every process with an NVIDIA or vfio device file open, or None if we may not look at all of them."""
    holders = []
    proc = str(machine.path("/proc"))
    for pid in _pids(machine):
        try:
            files = frozenset(_open_devices(f"{proc}/{pid}/fd"))
        except PermissionError:
            return None
        except OSError:  # It has just ended.
            continue
        if files and not _is_our_worker(machine, pid):
            name = process_name(machine, pid)
            service = _service(machine, pid) or DAEMONS.get(name or "")
            # A script's own name is in `comm` alone.
            is_monitor = not _MONITORS.isdisjoint((name, machine.value(f"/proc/{pid}/comm")))
            holders.append(Holder(Process(pid, name), files, service, is_monitor))
    return tuple(holders)


def vfio_files(machine: Machine, gpu: Gpu) -> set[str]:
    """What a virtual machine opens to use the GPU, or a vGPU of it."""
    folders = (f"/sys/bus/pci/devices/{gpu.pci_address}{part}" for part in ("", "/*"))
    files = set()
    for folder in folders:
        groups = (machine.link(path) or "" for path in machine.glob(f"{folder}/iommu_group"))
        files |= {f"/dev/vfio/{os.path.basename(group)}" for group in groups}
        files |= {f"/dev/vfio/devices/{os.path.basename(path)}" for path in machine.glob(f"{folder}/vfio-dev/*")}
    return files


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


def _pids(machine: Machine) -> list[int]:
    return sorted(int(name) for name in os.listdir(machine.path("/proc")) if name.isdigit())


def _open_devices(path: str) -> Iterator[str]:
    """Every run does this for every descriptor of the host, so it builds no paths."""
    folder = os.open(path, os.O_RDONLY)
    try:
        for descriptor in os.listdir(folder):
            with contextlib.suppress(OSError):
                if (target := os.readlink(descriptor, dir_fd=folder)).startswith(("/dev/nvidia", "/dev/vfio/")):
                    yield target.removesuffix(" (deleted)")
    finally:
        os.close(folder)


def _is_our_worker(machine: Machine, pid: int) -> bool:
    """NVML keeps the device files open in the child that asks it."""
    return f"\nPPid:\t{os.getpid()}\n" in (machine.read(f"/proc/{pid}/status") or "")


def _service(machine: Machine, pid: int) -> str | None:
    found = re.search(r"/system\.slice/(?:.*/)?([^/\n]+)\.service$", machine.read(f"/proc/{pid}/cgroup") or "", re.M)
    return found[1] if found else None
