"""`nvidia-smi mig`: lists, creates and destroys instances."""

from __future__ import annotations

from gpusim import errors, mig
from gpusim.driver import Driver
from gpusim.errors import DeviceError
from gpusim.smi import mig_tables
from gpusim.smi.arguments import INVALID_COMBINATION, Exit, exit_status, select
from gpusim.state import ComputeInstance, Gpu, GpuInstance, Profile


def _names(profile: Profile | mig.ComputeProfile) -> tuple[str, ...]:
    return str(profile.id), profile.name, f"MIG {profile.name}"


class MigCommand:
    def __init__(self, driver: Driver, options: dict[str, str]) -> None:
        self.driver = driver
        self.options = options
        self.selected = [(driver.index(gpu.minor), gpu) for gpu in select(driver, options.get("-i"))]
        self.enabled = [(index, gpu) for index, gpu in self.selected if gpu.mig]

    def _wanted(self, option: str, number: int) -> bool:
        return option not in self.options or str(number) in self.options[option].split(",")

    def _profiles(self) -> list[tuple[int, Gpu, Profile]]:
        capable = [(index, gpu) for index, gpu in self.selected if self.driver.lists_profiles(gpu)] or self.selected
        return [(index, gpu, profile) for index, gpu in capable for profile in self.driver.profiles(gpu.minor)]

    def _instances(self) -> list[tuple[int, Gpu, GpuInstance]]:
        rows = []
        for index, gpu in self.enabled:
            # nvidia-smi asks profile by profile, so that is the order of its lists.
            existing = self.driver.instances(gpu.minor)
            for profile in gpu.type.profiles:
                rows += [
                    (index, gpu, instance)
                    for instance in existing
                    if instance.profile_id == profile.id and self._wanted("-gi", instance.id)
                ]
        if not rows:
            raise Exit(errors.NOT_FOUND, "No GPU instances found: Not Found")
        return rows

    def _compute_instances(self) -> list[tuple[int, Gpu, GpuInstance, ComputeInstance]]:
        rows = [
            (index, gpu, instance, compute)
            for index, gpu, instance in self._instances()
            for compute in instance.compute_instances
            if self._wanted("-ci", compute.id)
        ]
        if not rows:
            raise Exit(errors.NOT_FOUND, "No compute instances found: Not Found")
        return rows

    def list_profiles(self) -> None:
        mig_tables.profiles(self.driver.branch, self._profiles())

    def list_placements(self) -> None:
        rows = self._profiles()
        self.driver.require_privilege()
        mig_tables.placements(rows)

    def list_instances(self) -> None:
        mig_tables.instances(self.driver.branch, self._instances())

    def list_compute_profiles(self) -> None:
        mig_tables.compute_profiles(self._instances())

    def list_compute_instances(self) -> None:
        mig_tables.compute_instances(self._compute_instances())

    def create_instances(self) -> None:
        for index, gpu in self.enabled:
            for request in self.options["-cgi"].split(","):
                instance = self._create_instance(index, gpu, request)
                if "-C" in self.options:
                    self._create_compute_instance(index, gpu, instance, "")

    def _create_instance(self, index: int, gpu: Gpu, request: str) -> GpuInstance:
        name, colon, start = request.partition(":")
        profile = next((each for each in gpu.type.profiles if name in _names(each)), None)
        try:
            if profile is None or (colon and not start.isdigit()):
                raise DeviceError(errors.INVALID_ARGUMENT)
            instance = self.driver.create_instance(gpu.minor, profile.id, (int(start), profile.size) if colon else None)
        except DeviceError as error:
            print(f"Unable to create a GPU instance on GPU {index:2} using profile {request}: {error}")
            raise
        print(
            f"Successfully created GPU instance ID {instance.id:2} on GPU {index:2} "
            f"using profile MIG {profile.name} (ID {profile.id:2})"
        )
        return instance

    def create_compute_instances(self) -> None:
        for index, gpu, instance in self._instances():
            for request in self.options["-cci"].split(","):
                self._create_compute_instance(index, gpu, instance, request)

    def _create_compute_instance(self, index: int, gpu: Gpu, instance: GpuInstance, request: str) -> None:
        offered = mig.compute_profiles(gpu, instance)
        request = request or str(offered[-1].id)
        profile = next((each for each in offered if request in _names(each)), None)
        place = f"on GPU {index:2} GPU instance ID {instance.id:2}"
        try:
            if profile is None:
                raise DeviceError(errors.INVALID_ARGUMENT)
            compute = self.driver.create_compute_instance(gpu.minor, instance, profile.id)
        except DeviceError as error:
            print(f"Unable to create a compute instance {place} using profile {request}: {error}")
            raise
        print(
            f"Successfully created compute instance ID {compute.id:2} {place} "
            f"using profile MIG {profile.name} (ID {profile.id:2})"
        )

    def destroy_instances(self) -> None:
        for index, gpu, instance in self._instances():
            what = f"GPU instance ID {instance.id:2} from GPU {index:2}"
            try:
                self.driver.destroy_instance(gpu.minor, instance)
            except DeviceError as error:
                print(f"Unable to destroy {what}: {error}")
                raise
            print(f"Successfully destroyed {what}")

    def destroy_compute_instances(self) -> None:
        for index, gpu, instance, compute in self._compute_instances():
            what = f"compute instance ID {compute.id:2} from GPU {index:2} GPU instance ID {instance.id:2}"
            try:
                self.driver.destroy_compute_instance(gpu.minor, instance, compute)
            except DeviceError as error:
                print(f"Unable to destroy {what}: {error}")
                raise
            print(f"Successfully destroyed {what}")


# Each action, and how its failure is worded.
ACTIONS = {
    "-lgip": (MigCommand.list_profiles, "display GPU instance profiles"),
    "-lgipp": (MigCommand.list_placements, "display GPU instance placements"),
    "-lgi": (MigCommand.list_instances, "display GPU instances"),
    "-lcip": (MigCommand.list_compute_profiles, "display compute instance profiles"),
    "-lci": (MigCommand.list_compute_instances, "display compute instances"),
    "-cgi": (MigCommand.create_instances, "create GPU instances"),
    "-cci": (MigCommand.create_compute_instances, "create compute instances"),
    "-dgi": (MigCommand.destroy_instances, "destroy GPU instances"),
    "-dci": (MigCommand.destroy_compute_instances, "destroy compute instances"),
}


def run(driver: Driver, options: dict[str, str]) -> int:
    chosen = [option for option in options if option in ACTIONS]
    if len(chosen) != 1:
        raise Exit(2, INVALID_COMBINATION)
    command = MigCommand(driver, options)
    if not command.enabled:
        # From 550, nvidia-smi leaves profile lists to the library, and does nothing else without failing.
        if driver.branch < 550:
            raise Exit(errors.NOT_FOUND, "No MIG-enabled devices found.")
        if chosen[0] not in ("-lgip", "-lgipp"):
            raise Exit(0, "No MIG-enabled devices found.")
    action, wording = ACTIONS[chosen[0]]
    try:
        action(command)
    except DeviceError as error:
        raise Exit(exit_status(error.code), f"Failed to {wording}: {error}") from None
    return 0
