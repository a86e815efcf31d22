"""Finds nvidia-ml-py, and gives its calls the core's errors."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable
from typing import Any

from .machine import Machine
from .model.errors import FUNCTION_NOT_FOUND, DeviceError, GpufleetError
from .model.runtime import RUNTIME_FOLDER

# Came with release 12.535, the oldest whose structures this collection uses.
_PROOF_OF_AGE = (
    "c_nvmlGpuInstanceProfileInfo_v2_t",
    "c_nvmlGpuFabricInfo_t",
    "nvmlDeviceGetComputeRunningProcesses_v3",
)


class NoBinding(GpufleetError):
    pass


class Binding:
    """`binding.DeviceGetName(...)` calls `pynvml.nvmlDeviceGetName(...)`."""

    def __init__(self, machine: Machine) -> None:
        # This runs in a child process, and reading must leave no bytecode behind.
        sys.dont_write_bytecode = True
        sys.path.insert(0, str(machine.path(RUNTIME_FOLDER)))
        try:
            self.module: Any = importlib.import_module("pynvml")
        except ImportError:
            raise NoBinding(f"{sys.executable} has no nvidia-ml-py.") from None
        if not all(hasattr(self.module, name) for name in _PROOF_OF_AGE):
            raise NoBinding(f"the nvidia-ml-py of {sys.executable} is too old.")

    def __getattr__(self, name: str) -> Callable[..., Any]:
        def call(*arguments: object) -> Any:
            try:
                return getattr(self.module, f"nvml{name}")(*arguments)
            except self.module.NVMLError as error:
                raise DeviceError(error.value) from None
            except self.module.NVMLLibraryMismatchError:
                raise DeviceError(FUNCTION_NOT_FOUND) from None

        return call
