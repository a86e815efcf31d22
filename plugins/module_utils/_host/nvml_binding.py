"""Finds nvidia-ml-py, and gives its calls the core's errors."""

from __future__ import annotations

import ctypes
import functools
import importlib.util
import sys
import types
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from typing import Any

from .driver_files import SMI, DriverPrograms
from .machine import Machine
from .model.core_names import BINDING, RUNTIME_FOLDER
from .model.errors import FUNCTION_NOT_FOUND, DeviceError, GpufleetError

_INSTALLED = f"{RUNTIME_FOLDER}/{BINDING}"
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

    def __init__(self, machine: Machine, lent: bytes | None = None) -> None:
        """`lent` is the controller's copy. It stands in for an outdated one, and serves a host with no other way."""
        # This runs in a child process, and reading must leave no bytecode behind.
        sys.dont_write_bytecode = True
        if _is_installed(machine, lent):
            module = sys.modules["pynvml"] = types.ModuleType("pynvml")
            SourceFileLoader("pynvml", str(machine.path(_INSTALLED))).exec_module(module)
        elif lent and (machine.exists(_INSTALLED) or not DriverPrograms(machine).which(SMI)):
            module = sys.modules["pynvml"] = types.ModuleType("pynvml")
            exec(lent, vars(module))
        try:
            self.module: Any = importlib.import_module("pynvml")
        except ImportError:
            raise NoBinding(f"{sys.executable} has no nvidia-ml-py.") from None
        if not all(hasattr(self.module, name) for name in _PROOF_OF_AGE):
            raise NoBinding(f"the nvidia-ml-py of {sys.executable} is too old.")

    def __getattr__(self, name: str) -> Callable[..., Any]:
        mismatch: Any = getattr(self.module, "NVMLLibraryMismatchError", ())  # The 12.535 releases lack it.

        def call(*arguments: object) -> Any:
            try:
                return getattr(self.module, f"nvml{name}")(*arguments)
            except self.module.NVMLError as error:
                raise DeviceError(error.value) from None
            except mismatch:
                raise DeviceError(FUNCTION_NOT_FOUND) from None

        return call

    def direct(self, name: str, *arguments: object) -> None:
        """Calls the library itself, where some release of the binding would get the answer wrong."""
        function = getattr(_library(), f"nvml{name}", None)
        if code := function(*arguments) if function else FUNCTION_NOT_FOUND:
            raise DeviceError(code)


def _is_installed(machine: Machine, lent: bytes | None) -> bool:
    """As the controller has it, and where no other user can write it or its bytecode."""
    paths = (_INSTALLED, importlib.util.cache_from_source(_INSTALLED))
    if not (machine.exists(_INSTALLED) and all(map(machine.is_sealed, paths))):
        return False
    return lent is None or machine.read_bytes(_INSTALLED) == lent


@functools.cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL("libnvidia-ml.so.1")
