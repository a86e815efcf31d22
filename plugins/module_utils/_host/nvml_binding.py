"""Finds nvidia-ml-py, and gives its calls the core's errors."""

from __future__ import annotations

import ctypes
import functools
import hashlib
import importlib.util
import marshal
import sys
import types
from collections.abc import Callable
from typing import Any

from .driver_files import SMI, DriverPrograms
from .machine import Machine
from .model.core_names import BINDING, RUNTIME_FOLDER
from .model.errors import FUNCTION_NOT_FOUND, DeviceError, GpufleetError

_INSTALLED = f"{RUNTIME_FOLDER}/{BINDING}"
# Spares each execution the compiling of 300 kB. Python's own cache would be run even when it is damaged.
BYTECODE = f"{RUNTIME_FOLDER}/pynvml.bytecode"
_CHECKSUM = 32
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
        may_lend = lent and (machine.exists(_INSTALLED) or not DriverPrograms(machine).which(SMI))
        if source := lent if may_lend else _read_if_sealed(machine, _INSTALLED):
            module = sys.modules["pynvml"] = types.ModuleType("pynvml")
            exec(_code_of(source, _read_if_sealed(machine, BYTECODE)), vars(module))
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


def bytecode_of(source: bytes) -> bytes:
    """What belongs in BYTECODE."""
    code = marshal.dumps(_code_of(source, b""))
    return _checksum(source, code) + code


def _code_of(source: bytes, bytecode: bytes) -> types.CodeType:
    """The bytecode serves only if it is whole, and this version of Python has made it of this source."""
    if bytecode[:_CHECKSUM] == _checksum(source, bytecode[_CHECKSUM:]):
        code: types.CodeType = marshal.loads(bytecode[_CHECKSUM:])
        return code
    return compile(source, _INSTALLED, "exec", dont_inherit=True, optimize=0)


def _checksum(source: bytes, code: bytes) -> bytes:
    return hashlib.sha256(importlib.util.MAGIC_NUMBER + source + code).digest()


def _read_if_sealed(machine: Machine, path: str) -> bytes:
    """Nothing, of a file that is missing or that another user can write."""
    try:
        return machine.read_bytes(path) if machine.is_sealed(path) else b""
    except OSError:
        return b""


@functools.cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL("libnvidia-ml.so.1")
