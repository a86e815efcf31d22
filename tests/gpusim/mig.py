"""The rules for MIG mode, GPU instances and compute instances."""

from __future__ import annotations

from gpusim import errors
from gpusim.errors import DeviceError
from gpusim.lifecycle import clients_of, keeps_mig_mode, random_uuid
from gpusim.state import ComputeInstance, Gpu, GpuInstance, Profile, State

DOUBLE_MEMORY_ENUM = 9
SLICES_BY_COMPUTE_PROFILE = {0: 1, 1: 2, 2: 3, 3: 4, 4: 7, 7: 1}
# Instance IDs by the share of the GPU taken, then by position. As on real boards, they do not follow position.
SEVEN_SLICE_IDS = {1: [0], 2: [1, 2], 4: [5, 6, 3, 4], 8: [11, 12, 13, 14, 7, 8, 9]}
FOUR_SLICE_IDS = {1: [0], 2: [1, 2], 4: [3, 4, 5, 6]}


class ComputeProfile:
    def __init__(self, profile_id: int, parent: Profile, sms: int) -> None:
        self.id = profile_id
        self.slices = SLICES_BY_COMPUTE_PROFILE[profile_id]
        self.sms = sms
        self.max_count = parent.slices // self.slices
        self.size = {3: 4, 7: 8}.get(self.slices, self.slices)
        self.name = parent.name if self.slices == parent.slices else f"{self.slices}c.{parent.name}"


def profile_by_id(gpu: Gpu, profile_id: int) -> Profile:
    for profile in gpu.type.profiles:
        if profile.id == profile_id:
            return profile
    raise DeviceError(errors.INVALID_ARGUMENT)


def total_slices(gpu: Gpu) -> int:
    return max((profile.slices for profile in gpu.type.profiles), default=0)


def engines(gpu: Gpu, profile: Profile) -> list[int]:
    """Copy engines, decoders, encoders, JPEG decoders and optical flow accelerators."""
    whole = profile.slices == total_slices(gpu)
    extras = int(whole or "+me" in profile.name)
    if gpu.type.architecture == "Ampere":
        return [profile.slices, 5 if profile.slices == 7 else max(profile.size // 2, extras), 0, extras, extras]
    media = 0 if "-me" in profile.name else total_slices(gpu) if "+me.all" in profile.name else profile.slices
    copy = profile.slices + (whole and gpu.type.architecture == "Hopper")
    return [copy, media, media if total_slices(gpu) == 4 else 0, media, extras]


def set_mode(state: State, gpu: Gpu, enabled: bool) -> int:
    """Returns the activation status: anything but success leaves the mode pending."""
    if not gpu.type.profiles:
        raise DeviceError(errors.NOT_SUPPORTED)
    if enabled == gpu.mig:
        gpu.mig_pending = enabled
        return errors.SUCCESS
    clients = clients_of(state, gpu)
    if gpu.instances or (not keeps_mig_mode(gpu) and any(client.is_job for client in clients)):
        raise DeviceError(errors.IN_USE)
    gpu.mig_pending = enabled
    if keeps_mig_mode(gpu):
        if clients:
            return errors.IN_USE
        if not can_reset(state):
            return errors.NOT_SUPPORTED
        if state.faults.reset_ineffective or state.faults.needs_reset:
            return errors.RESET_REQUIRED
    gpu.mig = enabled
    return errors.SUCCESS


def can_reset(state: State) -> bool:
    """A100s behind NVSwitches need Fabric Manager to be reset one at a time."""
    needs_manager = bool(state.nvswitches) and any(keeps_mig_mode(gpu) for gpu in state.gpus)
    return state.reset_allowed and (state.fabric_manager or not needs_manager)


def free_starts(gpu: Gpu, profile: Profile) -> list[int]:
    taken = {
        unit
        for instance in gpu.instances
        for unit in range(instance.start, instance.start + profile_by_id(gpu, instance.profile_id).size)
    }
    return [start for start in profile.starts if taken.isdisjoint(range(start, start + profile.size))]


def remaining_capacity(gpu: Gpu, profile: Profile) -> int:
    existing = sum(instance.profile_id == profile.id for instance in gpu.instances)
    return min(len(free_starts(gpu, profile)), profile.max_count - existing)


def create_instance(state: State, gpu: Gpu, profile_id: int, placement: tuple[int, int] | None) -> GpuInstance:
    if not gpu.mig:
        raise DeviceError(errors.NOT_SUPPORTED)
    profile = profile_by_id(gpu, profile_id)
    if placement and (placement[0] not in profile.starts or placement[1] != profile.size):
        raise DeviceError(errors.INVALID_ARGUMENT)
    starts = [start for start in free_starts(gpu, profile) if not placement or start == placement[0]]
    if not starts or not remaining_capacity(gpu, profile):
        raise DeviceError(errors.INSUFFICIENT_RESOURCES)
    # Seven-slice GPUs fill from the end, which is why the order of requests matters on them.
    start, ids = (starts[-1], SEVEN_SLICE_IDS) if total_slices(gpu) == 7 else (starts[0], FOUR_SLICE_IDS)
    share = max(each.size for each in gpu.type.profiles) // profile.size
    state.serial += 1
    instance = GpuInstance(
        id=ids[share][start // profile.size],
        profile_id=profile.id,
        start=start,
        serial=state.serial,
        compute_instances=[],
    )
    gpu.instances = sorted([*gpu.instances, instance], key=lambda each: each.id)
    return instance


def destroy_instance(state: State, gpu: Gpu, instance: GpuInstance) -> None:
    if instance.compute_instances or any(client.instance_id == instance.id for client in clients_of(state, gpu)):
        raise DeviceError(errors.IN_USE)
    gpu.instances.remove(instance)


def compute_profiles(gpu: Gpu, instance: GpuInstance) -> list[ComputeProfile]:
    """The last one is the default, and has the most SMs."""
    parent = profile_by_id(gpu, instance.profile_id)
    slice_sms = min(profile.sms for profile in gpu.type.profiles)
    if parent.enum == DOUBLE_MEMORY_ENUM:
        return [ComputeProfile(0, parent, slice_sms), ComputeProfile(7, parent, parent.sms)]
    *partial, whole = {1: [0], 2: [0, 1], 3: [0, 1, 2], 4: [0, 1, 3], 7: [0, 1, 2, 3, 4]}[parent.slices]
    return [
        *(ComputeProfile(each, parent, slice_sms * SLICES_BY_COMPUTE_PROFILE[each]) for each in partial),
        ComputeProfile(whole, parent, parent.sms),
    ]


def compute_profile_by_id(gpu: Gpu, instance: GpuInstance, profile_id: int) -> ComputeProfile:
    for profile in compute_profiles(gpu, instance):
        if profile.id == profile_id:
            return profile
    raise DeviceError(errors.NOT_SUPPORTED)


def remaining_compute_capacity(gpu: Gpu, instance: GpuInstance, profile: ComputeProfile) -> int:
    used = sum(SLICES_BY_COMPUTE_PROFILE[each.profile_id] for each in instance.compute_instances)
    return (profile_by_id(gpu, instance.profile_id).slices - used) // profile.slices


def create_compute_instance(gpu: Gpu, instance: GpuInstance, profile_id: int) -> ComputeInstance:
    if not remaining_compute_capacity(gpu, instance, compute_profile_by_id(gpu, instance, profile_id)):
        raise DeviceError(errors.INSUFFICIENT_RESOURCES)
    siblings = instance.compute_instances
    taken = {each.start + unit for each in siblings for unit in range(SLICES_BY_COMPUTE_PROFILE[each.profile_id])}
    created = ComputeInstance(
        id=min(set(range(8)) - {each.id for each in siblings}),
        profile_id=profile_id,
        start=min(set(range(8)) - taken),
        uuid=f"MIG-{random_uuid(5)}",
    )
    instance.compute_instances = sorted([*siblings, created], key=lambda each: each.id)
    return created


def destroy_compute_instance(state: State, gpu: Gpu, instance: GpuInstance, compute: ComputeInstance) -> None:
    for client in clients_of(state, gpu):
        if client.instance_id == instance.id and client.compute_instance_id in (None, compute.id):
            raise DeviceError(errors.IN_USE)
    instance.compute_instances.remove(compute)


def devices(gpu: Gpu) -> list[tuple[GpuInstance, ComputeInstance]]:
    """The MIG devices, in the order of their indices."""
    return [(instance, compute) for instance in gpu.instances for compute in instance.compute_instances]
