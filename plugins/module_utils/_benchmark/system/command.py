"""Runs the user's command once for each device, all at once."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ..._host.model.errors import GpufleetError
from ..._host.program import Program, run_programs
from ..model.series import Device, Metric, Series
from ..model.wanted import Command
from ..rules.samples import find_samples

PLACEHOLDER = "{device}"


def run_command(
    command: Command, warmup: int, devices: Sequence[Device], environment: Mapping[str, str]
) -> tuple[list[Series], dict[str, str]]:
    """The series of the devices that finished, and what went wrong on each of the others, by UUID."""
    metric = Metric("command", command.unit, command.higher_is_better)
    commands = [
        (
            [argument.replace(PLACEHOLDER, device.uuid) for argument in command.argv],
            {"env": {**environment, "CUDA_VISIBLE_DEVICES": device.uuid, "NVIDIA_VISIBLE_DEVICES": device.uuid}},
        )
        for device in devices
    ]
    measured, errors = [], {}
    with run_programs(commands, command.timeout) as programs:
        for device, program in zip(devices, programs):
            try:
                measured.append(_series_of(program, device, command, metric, warmup))
            except GpufleetError as error:
                errors[device.uuid] = str(error)
    return measured, errors


def _series_of(program: Program, device: Device, command: Command, metric: Metric, warmup: int) -> Series:
    if ending := program.ending():
        raise GpufleetError(f"The command {ending}. {program.last_words()}")
    samples = find_samples(program.lines(), command.metric)
    if not samples:
        raise GpufleetError(f"The metric found no sample in the command's output. {program.last_words()}")
    if len(samples) <= warmup:
        raise GpufleetError(f"The command gave {len(samples)} samples, and warmup drops {warmup}.")
    series = Series(device, metric, samples[warmup:])
    if not series.median:
        raise GpufleetError("The median of the command's samples is 0.")
    return series
