"""Chooses the way to the GPUs, and keeps it open for as long as it is needed."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, cast

from .backend import Backend
from .machine import Machine
from .model.errors import LIBRARY_NOT_FOUND, DeviceError, Refused
from .nvml import Nvml
from .nvml_binding import NoBinding
from .worker import Worker

if TYPE_CHECKING:
    from .smi import Smi


class GpuAccess:
    def __init__(self, machine: Machine, backend: str, timeout: float, lent_binding: bytes | None = None) -> None:
        self._machine = machine
        self._timeout = timeout
        self._forced = backend != "auto"
        self._worker: Worker | None = None
        self._lent_binding = lent_binding
        self.name = "nvml" if backend == "auto" else backend

    @functools.cached_property
    def _smi(self) -> Smi:
        # Every import costs every host at every run, so what few runs need waits until then.
        from .smi import Smi

        return Smi(self._machine, self._timeout)

    def open(self) -> Backend:
        if self.name == "nvml" and not (self._worker and self._worker.alive):
            try:
                self._worker = Worker(functools.partial(Nvml, self._machine, self._lent_binding), self._timeout)
            except NoBinding as error:
                if self._forced:
                    raise Refused(f"The nvml back end cannot be used: {error} Use auto or nvidia-smi.") from None
                self.name = "nvidia-smi"
            except DeviceError as error:
                # nvidia-smi can find a library that is not on the loader's path.
                if self._forced or error.code != LIBRARY_NOT_FOUND:
                    raise
                self.name = "nvidia-smi"
        return cast("Backend", self._worker) if self.name == "nvml" else self._smi

    def limit_calls(self, timeout: float) -> None:
        self._timeout = timeout
        vars(self).pop("_smi", None)
        if self._worker:
            self._worker.timeout = timeout

    def prefer_nvml(self) -> None:
        """For a host that has just been given nvidia-ml-py."""
        if not self._forced:
            self.name = "nvml"

    def close(self) -> None:
        """Let go of the GPUs. Needed before a reset or an unload, and after a change of MIG mode."""
        if self._worker:
            self._worker.close()

    def reset(self, *addresses: str) -> None:
        """In one command. NVML has no such call."""
        self.close()
        self._smi.reset(*addresses)
