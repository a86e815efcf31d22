"""The built-in workload on one device. It runs in a worker process, whose end frees all that it allocated."""

from __future__ import annotations

import contextlib
import ctypes
import os
from collections.abc import Callable, Collection

from ..._host.cuda import Cuda, CudaError
from ..._host.model.errors import GpufleetError
from ..model import kernel
from ..model.series import COMPUTE, HOST_TO_DEVICE, MEMORY_BANDWIDTH, Metric

_MIB = 2**20
# Far more than any GPU's cache holds.
_DEVICE_BYTES = 1024 * _MIB
_HOST_BYTES = 64 * _MIB
_DEVICE_COPIES, _HOST_COPIES = 64, 32
_MULTIPROCESSOR_COUNT, _MEMORY_KILOHERTZ, _MEMORY_BUS_BITS = 16, 36, 37
_BLOCKS_PER_MULTIPROCESSOR, _THREADS_PER_BLOCK = 4, 256
# About a tenth of a second on a data-centre GPU, whatever its size, since the threads grow with it.
_ROUNDS = 150_000


class Workload:
    """The GPU times its own work, through events. Nothing is asked of it before `prepare`."""

    def __init__(self, uuid: str, nearby_cpus: Collection[int]) -> None:
        self._uuid = uuid
        self._launches = 0
        # Host memory lands beside the CPU that asks for it. Left to chance, copies would differ from run to run.
        with contextlib.suppress(OSError):
            os.sched_setaffinity(0, nearby_cpus)

    def prepare(self) -> None:
        self._cuda = cuda = Cuda([self._uuid])
        device = cuda.get("cuDeviceGet", 0)
        cuda.call("cuCtxSetCurrent", cuda.get("cuDevicePrimaryCtxRetain", device))
        self._start, self._end = cuda.get("cuEventCreate", 0), cuda.get("cuEventCreate", 0)
        total = ctypes.c_size_t()
        cuda.get("cuMemGetInfo_v2", ctypes.byref(total))
        # Up to seven compute instances share one GPU instance's memory.
        self._size = max(_HOST_BYTES, min(_DEVICE_BYTES, total.value // 32 // _MIB * _MIB))
        self._source, self._target = cuda.get("cuMemAlloc_v2", self._size), cuda.get("cuMemAlloc_v2", self._size)
        cuda.call("cuMemsetD32_v2", self._source, kernel.INCREMENT, self._size // 4)
        self._host = cuda.get("cuMemAllocHost_v2", _HOST_BYTES)
        self._blocks = _BLOCKS_PER_MULTIPROCESSOR * cuda.get("cuDeviceGetAttribute", _MULTIPROCESSOR_COUNT, device)
        self._threads = self._blocks * _THREADS_PER_BLOCK
        self._words = cuda.get("cuMemAlloc_v2", 4 * self._threads)
        cuda.call("cuMemsetD32_v2", self._words, 0, self._threads)
        module = cuda.get("cuModuleLoadData", kernel.PTX.encode())
        self._kernel = cuda.get("cuModuleGetFunction", module, kernel.NAME)

    def memory_peak(self) -> float | None:
        """In GB/s. Memory moves data twice in each tick of the clock that CUDA tells."""
        device = self._cuda.get("cuDeviceGet", 0)
        with contextlib.suppress(CudaError):
            kilohertz = self._cuda.get("cuDeviceGetAttribute", _MEMORY_KILOHERTZ, device)
            return float(2 * kilohertz * self._cuda.get("cuDeviceGetAttribute", _MEMORY_BUS_BITS, device) / 8e6)
        return None

    def sample(self, metric: Metric) -> float:
        """Bytes or operations per nanosecond, which is billions per second."""
        work: dict[Metric, Callable[[], int]] = {
            MEMORY_BANDWIDTH: self._copy_on_device,
            HOST_TO_DEVICE: self._copy_from_host,
            COMPUTE: self._compute,
        }
        self._cuda.call("cuEventRecord", self._start, None)
        amount = work[metric]()
        self._cuda.call("cuEventRecord", self._end, None)
        self._cuda.call("cuEventSynchronize", self._end)
        milliseconds: float = self._cuda.get("cuEventElapsedTime", self._start, self._end)
        return round(amount / milliseconds / 1e6, 3)

    def verify(self) -> None:
        words = (ctypes.c_uint32 * self._threads)()
        self._cuda.call("cuMemcpyDtoH_v2", words, self._words, ctypes.sizeof(words))
        expected = kernel.expected_words(self._threads, _ROUNDS, self._launches)
        if words[:] != expected:
            wrong = sum(found != right for found, right in zip(words, expected))
            raise GpufleetError(f"It computed {wrong} of {self._threads} results wrongly.")

    def _copy_on_device(self) -> int:
        for _copy in range(_DEVICE_COPIES):
            self._cuda.call("cuMemcpyDtoDAsync_v2", self._target, self._source, self._size, None)
        return 2 * _DEVICE_COPIES * self._size  # Each byte is read and written.

    def _copy_from_host(self) -> int:
        for _copy in range(_HOST_COPIES):
            self._cuda.call("cuMemcpyHtoDAsync_v2", self._target, self._host, _HOST_BYTES, None)
        return _HOST_COPIES * _HOST_BYTES

    def _compute(self) -> int:
        values = [ctypes.c_uint64(self._words), *map(ctypes.c_uint32, (_ROUNDS, kernel.MULTIPLIER, kernel.INCREMENT))]
        pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        grid, block = (self._blocks, 1, 1), (_THREADS_PER_BLOCK, 1, 1)
        self._cuda.call("cuLaunchKernel", self._kernel, *grid, *block, 0, None, pointers, None)
        self._launches += 1
        return int(self._threads * _ROUNDS * kernel.OPERATIONS_PER_ROUND)
