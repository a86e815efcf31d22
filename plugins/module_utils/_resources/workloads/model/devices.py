"""The devices that CUDA can use: whole GPUs and MIG devices."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ...._host.model.errors import NOT_SUPPORTED, Refused, reason_for
from ...._host.model.gpu import Gpu
from ...._host.model.host import Host
from ...._host.model.versions import branch_of

CDI_KIND = "nvidia.com/gpu"
# From this branch on, a process sees one compute instance of each GPU instance, and whole GPUs beside them.
# Before it, it sees one MIG device. NVIDIA documents that for 450 and 525, and it is assumed for 535 to 565.
_SEVERAL_INSTANCES_BRANCH = 570
_MAX_INSTANCES = 64
_NO_MIG = reason_for(NOT_SUPPORTED)


@dataclass(frozen=True)
class Device:
    uuid: str
    # Of its GPU.
    index: int
    minor: int
    model: str
    # Of a MIG device.
    profile: str | None = None
    mig_index: int | None = None
    gpu_instance_id: int = 0
    compute_instance_id: int = 0
    memory_mib: int | None = None

    @property
    def index_name(self) -> str:
        return f"{self.index}:{self.mig_index}" if self.profile else str(self.index)

    @property
    def capabilities(self) -> tuple[str, ...]:
        """What guards a MIG device, as the driver's table of minor numbers names it."""
        instance = f"gpu{self.minor}/gi{self.gpu_instance_id}"
        return (f"{instance}/access", f"{instance}/ci{self.compute_instance_id}/access") if self.profile else ()

    def files(self, minors: Mapping[str, int]) -> tuple[str, ...]:
        if unlisted := [name for name in self.capabilities if name not in minors]:
            raise Refused(f"The driver lists no device file for {unlisted[0]}, which guards MIG device {self.uuid}.")
        return (
            f"/dev/nvidia{self.minor}",
            *(f"/dev/nvidia-caps/nvidia-cap{minors[name]}" for name in self.capabilities),
        )


def devices_of(host: Host) -> dict[str, Device]:
    """By a name that outlasts a reboot, a change to other instances and the loss of another GPU."""
    return {
        f"gpu{position}{suffix}": device for position, gpu in enumerate(host.gpus) for suffix, device in _devices(gpu)
    }


def _devices(gpu: Gpu) -> Iterator[tuple[str, Device]]:
    if gpu.error or gpu.set_aside or gpu.index is None:
        return
    unread = Refused(f"The devices of {gpu.label} cannot be listed in full. Use `become: true`, or repair the GPU.")
    # A mode that cannot be read must not be taken for off.
    mode_is_unknown = gpu.mig.current is None and gpu.unavailable.get("mig", _NO_MIG) != _NO_MIG
    if gpu.uuid is None or gpu.minor is None or mode_is_unknown or (gpu.mig.current and gpu.instances is None):
        raise unread
    if not gpu.mig.current:
        yield "", Device(gpu.uuid, gpu.index, gpu.minor, gpu.name or "", memory_mib=gpu.memory_mib)
    for instance in gpu.instances or ():
        parts = sorted(gpu.devices_of(instance), key=lambda part: part.compute_instance_id)
        for part in parts:
            if part.uuid is None:
                raise unread
            # systemd allows no plus sign in the name of a unit's instance.
            name = f"-{part.profile.replace('+', '_')}-at{instance.start}"
            if part.profile != instance.profile:
                name += f"-{[each for each in parts if each.profile == part.profile].index(part)}"
            ids = (part.index, part.gpu_instance_id, part.compute_instance_id)
            yield name, Device(part.uuid, gpu.index, gpu.minor, gpu.name or "", part.profile, *ids, part.memory_mib)


def count_seen(devices: Sequence[Device], driver: str | None) -> int:
    """How many of these one CUDA process sees."""
    instances = {(device.index, device.gpu_instance_id) for device in devices if device.profile}
    if instances and (driver is None or branch_of(driver) < _SEVERAL_INSTANCES_BRANCH):
        return 1
    return min(len(instances), _MAX_INSTANCES) + sum(device.profile is None for device in devices)


def why_fewer_are_seen(devices: Sequence[Device], driver: str | None) -> str | None:
    seen = count_seen(devices, driver)
    if seen == len(devices):
        return None
    return f"With MIG on driver {driver}, one process sees only {seen} of these {len(devices)} devices."
