"""CUDA's driver API through ctypes. Use it in a worker: a process can initialise CUDA only once, and calls can hang."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Sequence
from ctypes import POINTER, c_char_p, c_float, c_int, c_size_t, c_uint, c_uint64, c_void_p
from typing import Any

from .model.errors import GpufleetError

_HANDLE, _ADDRESS = c_void_p, c_uint64
# Symbols that every driver since CUDA 7 exports. cuda.h maps most of the plain names to these.
SIGNATURES: dict[str, tuple[Any, ...]] = {
    "cuInit": (c_uint,),
    "cuGetErrorName": (c_int, POINTER(c_char_p)),
    "cuDeviceGetCount": (POINTER(c_int),),
    "cuDeviceGet": (POINTER(c_int), c_int),
    "cuDeviceGetAttribute": (POINTER(c_int), c_int, c_int),
    "cuDevicePrimaryCtxRetain": (POINTER(_HANDLE), c_int),
    "cuCtxSetCurrent": (_HANDLE,),
    "cuMemGetInfo_v2": (POINTER(c_size_t), POINTER(c_size_t)),
    "cuMemAlloc_v2": (POINTER(_ADDRESS), c_size_t),
    "cuMemAllocHost_v2": (POINTER(c_void_p), c_size_t),
    "cuMemsetD32_v2": (_ADDRESS, c_uint, c_size_t),
    "cuMemcpyDtoDAsync_v2": (_ADDRESS, _ADDRESS, c_size_t, _HANDLE),
    "cuMemcpyHtoDAsync_v2": (_ADDRESS, c_void_p, c_size_t, _HANDLE),
    "cuMemcpyDtoH_v2": (c_void_p, _ADDRESS, c_size_t),
    "cuModuleLoadData": (POINTER(_HANDLE), c_char_p),
    "cuModuleGetFunction": (POINTER(_HANDLE), _HANDLE, c_char_p),
    "cuLaunchKernel": (_HANDLE, *[c_uint] * 7, _HANDLE, POINTER(c_void_p), POINTER(c_void_p)),
    "cuEventCreate": (POINTER(_HANDLE), c_uint),
    "cuEventRecord": (_HANDLE, _HANDLE),
    "cuEventSynchronize": (_HANDLE,),
    "cuEventElapsedTime": (POINTER(c_float), _HANDLE, _HANDLE),
}


class CudaError(GpufleetError):
    def __init__(self, message: str, code: int) -> None:
        super().__init__(message, code)
        self.code = code

    def __str__(self) -> str:
        return str(self.args[0])


class Cuda:
    """Initialising makes no context, so it takes nothing from a job, even in exclusive mode."""

    def __init__(self, uuids: Sequence[str]) -> None:
        os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(uuids)
        # An MPS daemon would make this process wait for other users' jobs, and then replace their server.
        os.environ["CUDA_MPS_PIPE_DIRECTORY"] = "/nonexistent"
        try:
            self._library = ctypes.CDLL("libcuda.so.1")
        except OSError as error:
            raise GpufleetError(f"libcuda.so.1 cannot be loaded ({error}).") from None
        for name, arguments in SIGNATURES.items():
            getattr(self._library, name).argtypes = arguments
        self.call("cuInit", 0)

    def device_count(self) -> int:
        return int(self.get("cuDeviceGetCount"))

    def call(self, name: str, *arguments: object) -> None:
        if code := getattr(self._library, name)(*arguments):
            text = c_char_p()
            self._library.cuGetErrorName(code, ctypes.byref(text))
            raise CudaError(f"{name} gave error {code} ({(text.value or b'unknown').decode()}).", code)

    def get(self, name: str, *arguments: object) -> Any:
        """Call a function whose first parameter receives its result."""
        result = SIGNATURES[name][0]._type_()
        self.call(name, ctypes.byref(result), *arguments)
        return result.value
