"""Takes a snapshot of a host: every reading that a plan may need, under any inventory. Nothing here writes."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING, Field, fields, is_dataclass, replace
from typing import Any

from ..._drain.system.daemons import running_scheduler
from ..._host import store, systemd
from ..._host.distribution import read_distribution, read_installed
from ..._host.driver_state import read_driver
from ..._host.hardware import noted_gpus, remembered_gpus
from ..._host.machine import Machine, has_program
from ..._host.model.errors import GpufleetError
from ..._host.model.host import Host, Platform
from ..._host.pci import read_pci
from ..._host.platform import recognise_platform
from ..._host.recording import Reading
from ..._host.session import Session
from ..._resources.order import RESOURCES
from ..._variables import Declared
from ..lifecycle.hold_file import is_held
from .privacy import THIS_BOOT, lasting_names, private_paths, rewritten
from .stored_files import KEPT

FORMAT = 1


class _Recorder(Machine):
    def __init__(self, boot_id: str | None) -> None:
        super().__init__()
        self.answers: dict[str, object] = {}
        # The class of the error that a reading raised, and its message.
        self.errors: dict[str, list[str]] = {}
        self._boot_id, self._is_reading = boot_id, False

    def answer(self, reading: Reading, arguments: Sequence[object], options: Mapping[str, object]) -> object:
        if self._is_reading or reading.name is None:  # A preview gets no further than the outermost.
            return super().answer(reading, arguments, options)
        key, self._is_reading = reading.key(arguments, options), True
        try:
            value = super().answer(reading, arguments, options)
            self.answers[key] = self._kept(reading, value, arguments)
        except GpufleetError as error:
            self.errors[key] = [type(error).__name__, str(error)]
            raise
        finally:
            self._is_reading = False
        return value

    def _kept(self, reading: Reading, value: Any, arguments: Sequence[object]) -> object:
        if reading.name == "stored":
            return value and KEPT[str(arguments[0])](value, self._boot_id)
        return reading.keep(value, *arguments) if reading.keep else value


def take_snapshot(session: Session, host: Host, declared: Declared) -> dict[str, Any]:
    session.machine = machine = _Recorder(host.boot_id)

    def attempt(read: Callable[..., object], *arguments: object) -> None:
        with contextlib.suppress(GpufleetError):  # The recorder has it, and a preview meets it as a live plan would.
            read(*arguments)

    for read in (read_pci, recognise_platform, noted_gpus, remembered_gpus, is_held, running_scheduler):
        attempt(read, machine)
    attempt(has_program, machine, "nvidia-smi")
    for path in KEPT:
        attempt(store.load, machine, path)
    if host.gpus:
        attempt(systemd.is_present, machine)
        attempt(read_driver, machine)
        attempt(read_installed, machine, read_distribution(machine))
        for resource in RESOURCES:
            attempt(resource.record, session, host, declared)
    snapshot = {"format": FORMAT, "host": _at_rest(host), "readings": machine.answers, "errors": machine.errors}
    return dict(
        _plain(snapshot, functools.partial(rewritten, names=lasting_names(host), paths=private_paths(declared)))
    )


def _at_rest(host: Host) -> Host:
    """Without its jobs. The bus and the platform are readings, since the inventory has a say in what they mean."""
    gpus = tuple(replace(gpu, processes=gpu.processes and (), holders=()) for gpu in host.gpus)
    return replace(host, gpus=gpus, boot_id=THIS_BOOT, backend=None, pci=(), platform=Platform())


def _plain(value: Any, rewrite: Callable[[str], str]) -> Any:
    """A field that has its default is left out."""
    if is_dataclass(value):
        value = {
            each.name: getattr(value, each.name)
            for each in fields(value)
            if getattr(value, each.name) != _default(each)
        }
    if isinstance(value, Mapping):
        return {rewrite(key): _plain(each, rewrite) for key, each in value.items()}
    if isinstance(value, (list, tuple, set, frozenset)):
        items = [_plain(each, rewrite) for each in value]
        return sorted(items) if isinstance(value, (set, frozenset)) else items
    return rewrite(value) if isinstance(value, str) else value


def _default(field: Field[Any]) -> object:
    return field.default if field.default_factory is MISSING else field.default_factory()
