"""Makes the GPU state of a new host."""

import os
import uuid
from pathlib import Path

from gpusim.errors import SimulatorError
from gpusim.lifecycle import random_uuid
from gpusim.machine import Machine
from gpusim.models import HostModel, load_host_model
from gpusim.spec import HostSpec
from gpusim.state import Faults, Gpu, State


def _minor(index: int, count: int) -> int:
    """On real hosts /dev/nvidiaN is often not GPU N, so here it never is, given two GPUs."""
    return (index + count // 2) % count


def _gpus_of(model: HostModel, host: str) -> list[Gpu]:
    return [
        Gpu(
            type=gpu_type,
            address=address,
            uuid=f"GPU-{uuid.uuid5(uuid.NAMESPACE_DNS, f'{host}/{address}')}",
            minor=_minor(index, len(model.gpus)),
            instances=[],
        )
        for index, (address, gpu_type) in enumerate(model.gpus.items())
    ]


def move_disk(state: State, model: str) -> None:
    """The disk of a host without GPUs is now in another kind of machine, as when that boots an image."""
    if state.gpus:
        raise SimulatorError("only a host without GPUs can be given some")
    other = load_host_model(model)
    state.gpus, state.nvswitches, state.other_pci = _gpus_of(other, model), other.nvswitches, other.other_pci
    state.dmi, state.virtual = other.dmi, other.virtual


def create_machine(fleet: Path, spec: HostSpec, *, booted: bool) -> Machine:
    """Create `Machine.of(fleet, spec.name)` with ECC on, MIG off and no module loaded.

    In a `booted` host the caller's user ID decides what is permitted; in a light one, a flag does.
    """
    model = spec.model
    state = State(
        booted=booted,
        boot_id=random_uuid(4),
        kernel=model.kernel,
        dmi=model.dmi,
        virtual=model.virtual,
        reset_allowed=model.reset_allowed,
        interfaces=model.interfaces,
        nvswitches=model.nvswitches,
        other_pci=model.other_pci,
        gpus=_gpus_of(model, spec.name),
        clients=[],
        faults=Faults(failing_reads={}),
    )
    machine = Machine.of(fleet, spec.name)
    os.makedirs(machine.root)
    for name, mode in (("lock", 0o644), ("log.jsonl", 0o644), ("calls.log", 0o666)):
        Path(machine.folder, name).touch()
        Path(machine.folder, name).chmod(mode)
    machine.save(state)
    machine.render(state)
    return machine
