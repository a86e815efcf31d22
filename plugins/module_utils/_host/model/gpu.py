"""A GPU as observed. None means unknown or unsupported, and `Gpu.unavailable` says which."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

Sizes = tuple[int, ...]

# Daemons that keep GPUs open without running anybody's work, by their process name and with their usual unit.
DAEMONS = {
    "nvidia-persistenced": "nvidia-persistenced",
    "nv-fabricmanager": "nvidia-fabricmanager",
    "nv-hostengine": "nvidia-dcgm",
    "dcgm-exporter": "dcgm-exporter",
    "nvidia-imex": "nvidia-imex",
    "nvsm": "nvsm",
    "nvsm_core": "nvsm",
}
# The name that our own workers give themselves.
WORKER = "gpufleet-nvml"
# By NVML's number. 1 was a mode that drivers no longer have.
COMPUTE_MODES = {0: "default", 2: "prohibited", 3: "exclusive_process"}


@dataclass(frozen=True)
class Process:
    pid: int
    name: str | None
    gpu_instance_id: int | None = None
    compute_instance_id: int | None = None

    @property
    def is_daemon(self) -> bool:
        return (self.name or "").rpartition("/")[2] in DAEMONS

    def __str__(self) -> str:
        return f"{self.name or 'a process'} (pid {self.pid})"


@dataclass(frozen=True)
class Mode:
    current: bool | None = None
    pending: bool | None = None


@dataclass(frozen=True)
class MigProfile:
    name: str
    id: int
    max_instances: int
    starts: tuple[int, ...]
    size: int
    memory_gib: float | None = None

    @property
    def slices(self) -> int:
        return slices_of(self.name)


@dataclass(frozen=True)
class Instance:
    """A GPU instance: a run of placement units."""

    id: int
    profile: str
    start: int
    size: int


@dataclass(frozen=True)
class MigDevice:
    """A compute instance, which is what CUDA uses."""

    index: int
    uuid: str | None
    profile: str
    gpu_instance_id: int
    compute_instance_id: int
    memory_mib: int | None

    @property
    def slices(self) -> int:
        return slices_of(self.profile)


@dataclass(frozen=True)
class Limits:
    power_min: float | None = None
    power_max: float | None = None
    power_default: float | None = None
    graphics_clock_max: int | None = None
    graphics_clock_default: int | None = None
    memory_clock_max: int | None = None


@dataclass(frozen=True)
class GpuSettings:
    persistence_mode: bool | None = None
    power_limit: float | None = None
    compute_mode: str | None = None
    # Memory and graphics, in MHz.
    application_clocks: tuple[int, int] | None = None


@dataclass(frozen=True)
class Gpu:
    pci_address: str
    device_id: str | None = None
    subsystem_id: str | None = None
    index: int | None = None
    minor: int | None = None
    uuid: str | None = None
    name: str | None = None
    compute_capability: str | None = None
    memory_mib: int | None = None
    passthrough: bool | None = None
    fabric_state: str | None = None  # not_started, in_progress, completed or failed
    processes: tuple[Process, ...] | None = None
    # Work that the driver does not list: programs with the GPU open, virtual machines and containers.
    holders: tuple[Process, ...] = ()
    ecc: Mode = Mode()
    mig: Mode = Mode()
    profiles: tuple[MigProfile, ...] | None = None
    instances: tuple[Instance, ...] | None = None
    mig_devices: tuple[MigDevice, ...] = ()
    settings: GpuSettings = GpuSettings()
    limits: Limits = Limits()
    # Why the driver does not answer for this GPU at all.
    error: str | None = None
    # What it is, if it is not for this host's own work. `all` and the files for workloads then leave it out.
    set_aside: str | None = None
    # Why single fields are None, by their path in the facts.
    unavailable: Mapping[str, str] = field(default_factory=dict)

    @property
    def label(self) -> str:
        return f"GPU {self.pci_address if self.index is None else self.index}"

    @property
    def busy(self) -> bool:
        """Not being able to tell counts as busy."""
        return self.processes is None or bool(self.jobs())

    def devices_of(self, instance: Instance) -> tuple[MigDevice, ...]:
        return tuple(device for device in self.mig_devices if device.gpu_instance_id == instance.id)

    def jobs(self, instance: Instance | None = None, device: MigDevice | None = None) -> tuple[Process, ...]:
        """The jobs on the GPU or on a part of it. A listed job whose part is not known counts against every part."""
        # A holder does not: every job's worker processes have the whole GPU's file open.
        holders = (each for each in self.holders if instance is None or each.gpu_instance_id is not None)
        return tuple(
            process
            for process in (*(self.processes or ()), *holders)
            if not process.is_daemon
            and (instance is None or process.gpu_instance_id in (None, instance.id))
            and (device is None or process.compute_instance_id in (None, device.compute_instance_id))
        )

    def is_busy(self, instance: Instance, device: MigDevice | None = None) -> bool:
        return self.processes is None or bool(self.jobs(instance, device))

    def why_busy(self, instance: Instance | None = None) -> str:
        if self.processes is None:
            return f"may be busy: its processes cannot be listed ({self.unavailable.get('processes')})"
        jobs = self.jobs(instance)
        named = [job for job in jobs if job not in self.holders] or jobs
        return f"is busy with {listed(dict.fromkeys(map(str, named)))}"


def slices_of(profile: str) -> int:
    """3 for "3g.40gb", and 1 for "1c.3g.40gb"."""
    return int(profile.partition(".")[0][:-1])


def placement_units(profiles: Iterable[MigProfile]) -> int:
    return max((profile.starts[-1] + profile.size for profile in profiles), default=0)


def listed(things: Iterable[object]) -> str:
    return ", ".join(str(thing) for thing in things)


def ranges(numbers: Iterable[int]) -> str:
    """Such as "0-3, 6"."""
    runs: list[list[int]] = []
    for number in sorted(set(numbers)):
        if runs and runs[-1][-1] == number - 1:
            runs[-1].append(number)
        else:
            runs.append([number])
    return listed(f"{run[0]}-{run[-1]}" if run[1:] else run[0] for run in runs)


def named(labels: Iterable[str]) -> str:
    """One name for several GPUs' labels, such as "GPUs 0-3, 6"."""
    names = list(dict.fromkeys(label.removeprefix("GPU ") for label in labels))
    indices = ranges(int(name) for name in names if name.isdecimal())
    return f"GPU{'s' * (len(names) > 1)} {listed(filter(None, (indices, *(n for n in names if not n.isdecimal()))))}"


def each_of(labels: Sequence[str], *, starts_sentence: bool) -> str:
    """A name for the GPUs that takes the verb that one GPU takes."""
    return ("Each of " if starts_sentence else "each of ") * (len(labels) > 1) + named(labels)


def joined(words: Sequence[str]) -> str:
    """Such as "a, b and c"."""
    return " and ".join(filter(None, (listed(words[:-1]), *words[-1:])))


def legible(name: str) -> str:
    """A process can give itself any name."""
    return "".join(letter if letter.isprintable() else "\N{REPLACEMENT CHARACTER}" for letter in name)


def on_off(enabled: bool | None) -> str:
    return {True: "on", False: "off", None: "unknown"}[enabled]


def pci_address(text: str) -> str:
    """The kernel's spelling of an address that may have no domain, or NVML's eight digits of it."""
    domain, bus, rest = ["0", *text.lower().split(":")][-3:]
    return f"{int(domain, 16):04x}:{bus}:{rest}"


class Slot(NamedTuple):
    """A GPU instance at its place, with the sizes of its compute instances, largest first."""

    start: int
    profile: MigProfile
    compute: Sizes


def slots_of(gpu: Gpu) -> tuple[Slot, ...]:
    profiles = {profile.name: profile for profile in gpu.profiles or ()}
    return tuple(
        Slot(
            instance.start,
            profiles[instance.profile],
            tuple(sorted((device.slices for device in gpu.devices_of(instance)), reverse=True)),
        )
        for instance in gpu.instances or ()
    )
