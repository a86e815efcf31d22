"""Answers to library.c. Work takes no real time: it moves its context's clock, which events read."""

from __future__ import annotations

import math
import os
import select
import struct
from typing import TypeVar

from gpusim.cuda import codes
from gpusim.cuda.codes import CudaError, need
from gpusim.cuda.devices import Device, in_scope, visible_devices
from gpusim.cuda.memory import Memory
from gpusim.cuda.ptx import Kernel, parse_module
from gpusim.driver import Driver
from gpusim.lifecycle import clients_of, has_switches

Kind = TypeVar("Kind")
PROHIBITED, EXCLUSIVE = 2, 3
DISABLE_TIMING = 2
MOST_THREADS = 1024
NANOSECONDS_PER_CALL = 2000


class Context:
    def __init__(self, device: Device) -> None:
        self.device = device
        self.memory = Memory(device.memory)
        self.pinned: list[range] = []
        self.now = self.awaited = 0.0
        self.waits = 0


class Event:
    def __init__(self, timed: bool) -> None:
        self.timed = timed
        self.time: float | None = None


class Calls:
    def __init__(self, driver: Driver) -> None:
        self.driver = driver
        self.devices: list[Device] = []
        # Of the request that is being answered: its thread's context, and the bytes that came with it.
        self.current = 0
        self.data = b""
        self._objects: dict[int, object] = {}
        self._contexts: dict[int, int] = {}

    def _handle(self, thing: object) -> int:
        handle = 0x7F00_0000_1000 + 16 * len(self._objects)  # too wide for a C int, as real pointers are
        self._objects[handle] = thing
        return handle

    def _find(self, handle: int, kind: type[Kind], code: int = codes.INVALID_HANDLE) -> Kind:
        thing = self._objects.get(handle)
        if not isinstance(thing, kind):
            raise CudaError(code)
        return thing

    @property
    def _context(self) -> Context:
        return self._find(self.current, Context, codes.INVALID_CONTEXT)

    def _device(self, ordinal: int) -> Device:
        need(ordinal < len(self.devices), codes.INVALID_DEVICE)
        return self.devices[ordinal]

    def _spend(self, nanoseconds: float, stream: int) -> None:
        """An unsteady GPU dips for two stretches of work in every five."""
        need(stream == 0, codes.INVALID_HANDLE)
        context, faults = self._context, self.driver.state.faults
        where = (context.device.gpu.minor, self.driver.version)
        percents = in_scope(faults.speed_percent, *where)
        if context.waits % 5 in (1, 2):
            percents += in_scope(faults.dip_percent, *where)
        speed = math.prod(percent / 100 for percent in percents) * (1 + math.sin(context.waits**2) / 200)
        context.now += NANOSECONDS_PER_CALL + nanoseconds / speed

    def initialise(self, flags: int) -> None:
        need(flags == 0)
        state = self.driver.state
        if state.faults.cuda_hangs:
            select.select([0], [], [])  # until the caller is killed
        need(state.module, codes.NO_DEVICE)
        need(state.module == self.driver.version, codes.SYSTEM_DRIVER_MISMATCH)
        for code in in_scope(state.faults.cuda_errors, None, self.driver.version):
            raise CudaError(code)
        need(state.fabric_manager or not has_switches(state), codes.SYSTEM_NOT_READY)
        self.devices = visible_devices(self.driver, os.environ.get("CUDA_VISIBLE_DEVICES"))
        need(self.devices, codes.NO_DEVICE)

    def version(self) -> list[int]:
        return [self.driver.cuda]

    def error_name(self, code: int) -> bytes:
        need(code in codes.NAMES)
        return codes.NAMES[code].encode() + b"\0"

    def count(self) -> list[int]:
        return [len(self.devices)]

    def device(self, ordinal: int) -> list[int]:
        self._device(ordinal)
        return [ordinal]

    def attribute(self, which: int, ordinal: int) -> list[int]:
        device = self._device(ordinal)
        major, minor = device.gpu.type.capability
        known = {1: MOST_THREADS, 16: device.sms, 20: device.gpu.compute_mode, 75: major, 76: minor}
        known |= {36: 1000 * device.gpu.type.max_clocks[0], 37: device.gpu.type.memory_bus_bits}
        need(which in known)
        return [known[which]]

    def retain_context(self, ordinal: int) -> list[int]:
        device = self._device(ordinal)
        taken = any(client.is_job for client in clients_of(self.driver.state, device.gpu))
        mode = device.gpu.compute_mode
        need(mode != PROHIBITED and not (mode == EXCLUSIVE and taken), codes.DEVICE_UNAVAILABLE)
        if ordinal not in self._contexts:
            self.driver.machine.count_call("cuda-context")
            self._contexts[ordinal] = self._handle(Context(device))
        return [self._contexts[ordinal]]

    def check_context(self, handle: int) -> None:
        if handle:
            self._find(handle, Context, codes.INVALID_CONTEXT)

    def memory(self) -> list[int]:
        return [self._context.memory.free, self._context.device.memory]

    def allocate(self, size: int) -> list[int]:
        return [self._context.memory.allocate(size)]

    def pin(self, address: int, size: int) -> None:
        self._context.pinned.append(range(address, address + size))

    def fill(self, address: int, value: int, words: int) -> None:
        self._context.memory.write(address, 4 * words, (value, 0))

    def copy_on_device(self, to: int, source: int, size: int, stream: int) -> None:
        memory = self._context.memory
        memory.write(to, size, memory.read(source, size))
        self._spend(2 * size / self._context.device.memory_rate, stream)

    def copy_to_device(self, to: int, source: int, size: int, stream: int) -> None:
        context = self._context
        pinned = next((block for block in context.pinned if source in block), None)
        need(source and (pinned is None or source + size <= pinned.stop))
        context.memory.write(to, size, None)
        self._spend(size / context.device.bus_rate * (1 if pinned else 3), stream)

    def copy_to_host(self, source: int, size: int) -> bytes:
        context = self._context
        context.awaited = context.now
        data = context.memory.as_bytes(source, size)
        if context.device.gpu.miscomputes:
            data[size * 2 // 3] ^= 0x10
        return bytes(data)

    def load_module(self) -> list[int]:
        return [
            self._handle(parse_module(self.data.decode(), self._context.device.gpu.type.capability, self.driver.cuda))
        ]

    def function(self, module: int) -> list[int]:
        kernels = self._find(module, dict)
        need(self.data.decode() in kernels, codes.NOT_FOUND)
        return [self._handle(kernels[self.data.decode()])]

    def parameter_sizes(self, function: int) -> list[int]:
        return list(self._find(function, Kernel).parameters.values())

    def launch(
        self, function: int, blocks: int, y: int, z: int, threads: int, high: int, deep: int, stream: int
    ) -> None:
        context = self._context
        need(blocks and 0 < threads <= MOST_THREADS)
        need(y == z == high == deep == 1, codes.NOT_SUPPORTED)
        executed = self._find(function, Kernel).run(struct.unpack("16Q", self.data), blocks, threads, context.memory)
        self._spend(executed * blocks * threads / context.device.instruction_rate, stream)

    def create_event(self, flags: int) -> list[int]:
        need(self._context and flags < 8)
        return [self._handle(Event(timed=not flags & DISABLE_TIMING))]

    def record_event(self, event: int, stream: int) -> None:
        self._spend(0, stream)
        self._find(event, Event).time = self._context.now

    def await_event(self, event: int) -> None:
        context = self._context
        context.awaited = max(context.awaited, self._find(event, Event).time or 0)
        context.waits += 1

    def elapsed(self, first: int, last: int) -> list[int]:
        start, end = self._find(first, Event), self._find(last, Event)
        if start.time is None or end.time is None or not (start.timed and end.timed):
            raise CudaError(codes.INVALID_HANDLE)
        need(max(start.time, end.time) <= self._context.awaited, codes.NOT_READY)
        return [round(end.time - start.time) % 2**64]
