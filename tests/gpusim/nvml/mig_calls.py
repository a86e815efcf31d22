"""Answers to mig.c."""

from __future__ import annotations

from gpusim import errors, mig
from gpusim.errors import DeviceError
from gpusim.nvml.device_calls import (
    COMPUTE_INSTANCE,
    GPU,
    INSTANCE,
    MIG_DEVICE,
    DeviceCalls,
    Values,
    as_switch,
    handle,
    kind_of,
    minor_of,
)
from gpusim.state import Gpu, Profile


def _describe(gpu: Gpu, profile: Profile) -> Values:
    counts = [profile.slices, profile.max_count, profile.sms, *mig.engines(gpu, profile)]
    return [f"MIG {profile.name}", profile.id, *counts, profile.memory_mib]


class MigCalls(DeviceCalls):
    def _profile(self, device: int, profile_id: int) -> tuple[Gpu, Profile]:
        gpu = self.driver.gpu(minor_of(device))
        self.driver.profiles(gpu.minor)
        return gpu, mig.profile_by_id(gpu, profile_id)

    def mig_mode(self, device: int) -> Values:
        return [*self.driver.mig_mode(minor_of(device))]

    def set_mig(self, device: int, mode: int) -> Values:
        return [self.driver.set_mig(minor_of(device), as_switch(mode))]

    def profile_by_enum(self, device: int, enum: int) -> Values:
        for profile in self.driver.profiles(minor_of(device)):
            if profile.enum == enum:
                return _describe(self.driver.gpu(minor_of(device)), profile)
        raise DeviceError(errors.NOT_SUPPORTED)

    def profile_by_id(self, device: int, profile_id: int) -> Values:
        return _describe(*self._profile(device, profile_id))

    def placements(self, device: int, profile_id: int) -> Values:
        _, profile = self._profile(device, profile_id)
        self.driver.require_privilege()
        return [profile.size, *profile.starts]

    def capacity(self, device: int, profile_id: int) -> Values:
        gpu, profile = self._profile(device, profile_id)
        self.driver.require_privilege()
        return [mig.remaining_capacity(gpu, profile)]

    def instances(self, device: int, profile_id: int) -> Values:
        gpu, _ = self._profile(device, profile_id)
        instances = self.driver.instances(gpu.minor)
        return [handle(INSTANCE, gpu, instance) for instance in instances if instance.profile_id == profile_id]

    def instance_by_id(self, device: int, instance_id: int) -> Values:
        gpu = self.driver.gpu(minor_of(device))
        for instance in self.driver.instances(gpu.minor):
            if instance.id == instance_id:
                return [handle(INSTANCE, gpu, instance)]
        raise DeviceError(errors.NOT_FOUND)

    def create_instance(self, device: int, profile_id: int) -> Values:
        instance = self.driver.create_instance(minor_of(device), profile_id, None)
        return [handle(INSTANCE, self.driver.gpu(minor_of(device)), instance)]

    def create_instance_at(self, device: int, profile_id: int, start: int, size: int) -> Values:
        instance = self.driver.create_instance(minor_of(device), profile_id, (start, size))
        return [handle(INSTANCE, self.driver.gpu(minor_of(device)), instance)]

    def destroy_instance(self, value: int) -> None:
        gpu, instance = self._instance(value)
        self.driver.destroy_instance(gpu.minor, instance)

    def instance_info(self, value: int) -> Values:
        gpu, instance = self._instance(value)
        size = mig.profile_by_id(gpu, instance.profile_id).size
        return [handle(GPU, gpu), instance.id, instance.profile_id, instance.start, size]

    def compute_profile(self, value: int, profile_id: int) -> Values:
        gpu, instance = self._instance(value)
        profile = mig.compute_profile_by_id(gpu, instance, profile_id)
        engines = mig.engines(gpu, mig.profile_by_id(gpu, instance.profile_id))
        return [f"MIG {profile.name}", profile.id, profile.slices, profile.max_count, profile.sms, *engines]

    def compute_capacity(self, value: int, profile_id: int) -> Values:
        gpu, instance = self._instance(value)
        self.driver.require_privilege()
        return [mig.remaining_compute_capacity(gpu, instance, mig.compute_profile_by_id(gpu, instance, profile_id))]

    def compute_instances(self, value: int, profile_id: int) -> Values:
        gpu, instance = self._instance(value)
        self.driver.require_privilege()
        mig.compute_profile_by_id(gpu, instance, profile_id)
        matching = [compute for compute in instance.compute_instances if compute.profile_id == profile_id]
        return [handle(COMPUTE_INSTANCE, gpu, instance, compute) for compute in matching]

    def compute_instance_by_id(self, value: int, compute_id: int) -> Values:
        gpu, instance = self._instance(value)
        self.driver.require_privilege()
        for compute in instance.compute_instances:
            if compute.id == compute_id:
                return [handle(COMPUTE_INSTANCE, gpu, instance, compute)]
        raise DeviceError(errors.NOT_FOUND)

    def create_compute_instance(self, value: int, profile_id: int) -> Values:
        gpu, instance = self._instance(value)
        compute = self.driver.create_compute_instance(gpu.minor, instance, profile_id)
        return [handle(COMPUTE_INSTANCE, gpu, instance, compute)]

    def destroy_compute_instance(self, value: int) -> None:
        gpu, instance, compute = self._compute(value, COMPUTE_INSTANCE)
        self.driver.destroy_compute_instance(gpu.minor, instance, compute)

    def compute_instance_info(self, value: int) -> Values:
        gpu, instance, compute = self._compute(value, COMPUTE_INSTANCE)
        size = mig.compute_profile_by_id(gpu, instance, compute.profile_id).size
        return [handle(GPU, gpu), handle(INSTANCE, gpu, instance), compute.id, compute.profile_id, compute.start, size]

    def max_mig_devices(self, device: int) -> Values:
        gpu = self.driver.gpu(minor_of(device))
        return [mig.total_slices(gpu) if gpu.mig else 0]

    def mig_device(self, device: int, index: int) -> Values:
        gpu = self.driver.gpu(minor_of(device))
        if not gpu.type.profiles:
            raise DeviceError(errors.NOT_SUPPORTED)
        if index >= len(mig.devices(gpu)):
            raise DeviceError(errors.NOT_FOUND if index < mig.total_slices(gpu) else errors.INVALID_ARGUMENT)
        return [handle(MIG_DEVICE, gpu, *mig.devices(gpu)[index])]

    def is_mig_device(self, device: int) -> Values:
        return [kind_of(device) == MIG_DEVICE]

    def mig_device_ids(self, device: int) -> Values:
        _, instance, compute = self._compute(device, MIG_DEVICE)
        return [instance.id, compute.id]

    def mig_device_info(self, device: int) -> Values:
        if kind_of(device) == GPU:
            raise DeviceError(errors.NOT_SUPPORTED)
        gpu, instance, compute = self._compute(device, MIG_DEVICE)
        parent = mig.profile_by_id(gpu, instance.profile_id)
        profile = mig.compute_profile_by_id(gpu, instance, compute.profile_id)
        attributes = [profile.sms, *mig.engines(gpu, parent), parent.slices, profile.slices, parent.memory_mib]
        return [handle(GPU, gpu), *attributes]
