"""A session that answers the planners from a snapshot. It has no way to any machine, the controller least of all."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NoReturn

from ...module_utils._host.gpu_access import GpuAccess
from ...module_utils._host.machine import Machine
from ...module_utils._host.model import errors
from ...module_utils._host.model.host import Host
from ...module_utils._host.pci import read_pci
from ...module_utils._host.platform import read_platform
from ...module_utils._host.recording import OnlyHostKnows, Reading
from ...module_utils._host.session import Session
from .schema import decoder_of_result

_ERRORS = {kind.__name__: kind for kind in (errors.Refused, errors.Damaged, errors.Deferred)}


@dataclass(frozen=True)
class HostSnapshot:
    host: Host
    readings: Mapping[str, Any]
    # The class and the message of the error that a reading ended with.
    errors: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    # The first name of a machine that the audit met under several.
    same_machine_as: str | None = None


def _only_the_host(*_arguments: object, **_options: object) -> NoReturn:
    raise OnlyHostKnows


class SnapshotMachine(Machine):
    """Every file and program of a machine is found under its root, and this one has none."""

    is_snapshot = True

    def __init__(self, snapshot: HostSnapshot) -> None:  # pylint: disable=super-init-not-called
        self.snapshot = snapshot

    @property
    def root(self) -> Path:  # type: ignore[override]
        raise OnlyHostKnows

    def answer(self, reading: Reading, arguments: Sequence[object], options: Mapping[str, object]) -> object:
        if reading.name is None:
            return reading.otherwise
        if (key := reading.key(arguments, options)) in self.snapshot.readings:
            return decoder_of_result(reading.read)(self.snapshot.readings[key])
        if error := self.snapshot.errors.get(key):
            raise _ERRORS.get(error[0], errors.GpufleetError)(error[1])
        self.has_assumed = True
        return _only_the_host() if reading.otherwise is OnlyHostKnows else reading.otherwise


class _NoGpus(GpuAccess):
    open = reset = _only_the_host


class SnapshotSession(Session):
    def __init__(self, machine: SnapshotMachine, **options: Any) -> None:
        super().__init__(**options, machine=machine)
        self.gpus, self._host = _NoGpus(machine, "auto", self.timeout), machine.snapshot.host

    def observe(self) -> Host:
        host, self.last_seen = super().observe(), None  # A snapshot gives no facts.
        return host

    def _look(self) -> Host:
        pci = read_pci(self.machine)
        return replace(self._host, pci=pci, platform=read_platform(self.machine, pci, self.expected_gpus))
