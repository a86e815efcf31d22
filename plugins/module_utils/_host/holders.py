"""Who has a GPU open, found without asking the driver."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from . import gpu_operator, systemd
from .driver_files import find_library
from .machine import Machine
from .model.gpu import DAEMONS, WORKER, Gpu, Process, legible

# These watch GPUs or hand them out, and run nobody's work. A container that has one is not a job's.
_AGENTS = {
    *DAEMONS,
    *("nvidia-device-plugin", "gpu-feature-discovery", "gpu-kubelet-plugin", "nvidia-mig-manager"),
    *("nvidia_gpu_exporter", "gpud", "nvidia-gridd", "nvidia-powerd", "nvidia-topologyd"),
}
# These do no work either, but a user may run them in a job's container.
_MONITORS = {*_AGENTS, WORKER, "nvidia-smi", "dcgmi", "nvtop", "nvitop", "gpustat", "btop", "nvidia-ctk"}
# Docker, podman, containerd and CRI-O all name a container's control group after its ID.
_CONTAINER_GROUP = re.compile(r"/(?:([a-z-]+)[-/])?([0-9a-f]{64})(?:\.scope)?(?:/|$)", re.M)
_MINORS = "/proc/driver/nvidia-caps/mig-minors"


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
    for pid in list_pids(machine):
        try:
            files = frozenset(_open_devices(f"{proc}/{pid}/fd"))
        except PermissionError:
            return None
        except OSError:  # It has just ended.
            continue
        if files and not _is_our_worker(machine, pid):
            name = process_name(machine, pid)
            service = _service(machine, pid, name)
            # A script's own name is in `comm` alone.
            is_monitor = not _MONITORS.isdisjoint((name, machine.value(f"/proc/{pid}/comm")))
            holders.append(Holder(Process(pid, name), files, service, is_monitor))
    return tuple(holders)


def is_agent(name: str) -> bool:
    return name in _AGENTS


def vfio_files(machine: Machine, gpu: Gpu) -> set[str]:
    """What a virtual machine opens to use the GPU, or a vGPU of it."""
    folders = (f"/sys/bus/pci/devices/{gpu.pci_address}{part}" for part in ("", "/*"))
    files = set()
    for folder in folders:
        groups = (machine.link(path) or "" for path in machine.glob(f"{folder}/iommu_group"))
        files |= {f"/dev/vfio/{os.path.basename(group)}" for group in groups}
        files |= {f"/dev/vfio/devices/{os.path.basename(path)}" for path in machine.glob(f"{folder}/vfio-dev/*")}
    return files


def find_containers(machine: Machine) -> dict[tuple[str, str], list[int]]:
    """The processes of each running container, by its short ID and its engine."""
    members: dict[tuple[str, str], list[int]] = {}
    for pid in list_pids(machine):
        group = _CONTAINER_GROUP.search(machine.read(f"/proc/{pid}/cgroup") or "")
        # conmon watches a container from outside it.
        if group and not (group[1] or "").endswith("conmon"):
            members.setdefault((group[2][:12], group[1] or ""), []).append(pid)
    return members


def find_tenants(machine: Machine, gpus: Sequence[Gpu]) -> Iterator[tuple[str, Process]]:
    """The containers that were given a MIG device, each with its GPU's address. They need not have it open."""
    devices = [(gpu, device) for gpu in gpus for device in gpu.mig_devices]
    containers = find_containers(machine) if devices else {}
    minors = read_minors(machine) if containers else {}
    for (name, _engine), pids in containers.items():
        dev = f"/proc/{pids[0]}/root/dev"
        if not machine.exists(f"{dev}/nvidiactl") or any(process_name(machine, pid) in _AGENTS for pid in pids):
            continue
        # A privileged container has all of the host's device files, so only its environment tells.
        privileged, environment = machine.exists(f"{dev}/kmsg"), machine.read(f"/proc/{pids[0]}/environ") or ""
        for gpu, device in devices:
            ids = (device.gpu_instance_id, device.compute_instance_id)
            minor = minors.get(f"gpu{gpu.minor}/gi{ids[0]}/ci{ids[1]}/access")
            has_file = not privileged and machine.exists(f"{dev}/nvidia-caps/nvidia-cap{minor}")
            if has_file or (device.uuid and device.uuid in environment):
                yield gpu.pci_address, Process(pids[0], f"container {name}", *ids)


def read_minors(machine: Machine) -> dict[str, int]:
    """The numbers of the files in /dev/nvidia-caps, by what each grants access to."""
    return {name: int(minor) for name, minor in re.findall(r"^(\S+) (\d+)$", machine.read(_MINORS) or "", re.M)}


def describe_holders(machine: Machine, gpu: Gpu) -> str:
    """A sentence on what may be blocking a GPU whose process list shows nothing."""
    jobs = {process.pid for process in gpu.processes or () if not process.is_daemon}
    holders = [holder for holder in find_holders(machine) or () if holder.holds(gpu) and holder.process.pid not in jobs]
    names = [str(holder) for holder in holders]
    advice = []
    if services := sorted({holder.service for holder in holders if holder.service}):
        advice.append(f"To let a run stop and restart a service, add it to gpu_stop_services: {', '.join(services)}.")
    if machine.exists("/sys/module/nvidia_drm"):
        names.append("the kernel module nvidia_drm")
        # modprobe knows only the modules in /lib/modules.
        is_usual = (library := find_library(machine)) is None or library.is_in_usual_folder
        advice.append(f"Unload that module with `{'modprobe -r' if is_usual else 'rmmod'} nvidia_drm`.")
    if not names:
        return f"No process has {gpu.label} open."
    return " ".join([f"{gpu.label} is held by {', '.join(names)}.", *advice])


def process_name(machine: Machine, pid: int) -> str | None:
    # The kernel cuts `comm` at 15 characters.
    command = (machine.read(f"/proc/{pid}/cmdline") or "").partition("\0")[0]
    return legible(command.rpartition("/")[2] or machine.value(f"/proc/{pid}/comm") or "") or None


def list_pids(machine: Machine) -> list[int]:
    return sorted(int(name) for name in os.listdir(machine.path("/proc")) if name.isdigit())


def _open_devices(path: str) -> Iterator[str]:
    """Every run does this for every descriptor of the host, so it builds no paths."""
    folder = os.open(path, os.O_RDONLY)
    try:
        for descriptor in os.listdir(folder):
            try:
                target = os.readlink(descriptor, dir_fd=folder).removeprefix(gpu_operator.ROOT)
            except OSError:  # It has just been closed.
                continue
            if target.startswith(("/dev/nvidia", "/dev/vfio/")):
                yield target.removesuffix(" (deleted)")
    finally:
        os.close(folder)


def _is_our_worker(machine: Machine, pid: int) -> bool:
    """NVML keeps the device files open in the child that asks it."""
    return f"\nPPid:\t{os.getpid()}\n" in (machine.read(f"/proc/{pid}/status") or "")


def _service(machine: Machine, pid: int, name: str | None) -> str | None:
    groups = machine.read(f"/proc/{pid}/cgroup") or ""
    if found := re.search(r"/system\.slice/(?:.*/)?([^/\n]+)\.service$", groups, re.M):
        return found[1]
    # A daemon in a container, such as the GPU Operator's, is no service that could be stopped.
    return DAEMONS.get(name or "") if systemd.is_present(machine) and not _CONTAINER_GROUP.search(groups) else None
