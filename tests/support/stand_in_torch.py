"""As much of a CUDA build of `torch` as a burn and an all-reduce call. It computes and sends nothing.

The JSON in STAND_IN says what goes wrong. Each process notes its user and its ID in the folder `notes`.
"""

import ctypes
import json
import os
import sys
import time
from pathlib import Path
from types import SimpleNamespace

__version__ = "2.13.0+cu130"
version = SimpleNamespace(cuda="13.0", hip=None)
_C = SimpleNamespace(_cuda_getArchFlags=lambda: "sm_75 sm_80 sm_90")
bfloat16, float16 = "bfloat16", "float16"
FAULTS = json.loads(os.environ.get("STAND_IN", "{}"))
# The simulated GPUs' state, once this is installed on a host.
STATE = None
DEVICE = os.environ["CUDA_VISIBLE_DEVICES"]
if DEVICE and "notes" in FAULTS:
    Path(FAULTS["notes"], str(os.getpid())).write_text(str(os.getuid()))
if "gate" in FAULTS:  # A named pipe, which holds the import up until a test has written to it.
    Path(FAULTS["gate"]).read_text()
group = SimpleNamespace(ranks=1, rank=0, clock=0.0)
# An all-reduce takes the time that it is told to, however busy the machine is.
time.perf_counter = lambda: group.clock


class Tensor:
    value = 0

    def _same(self, *_arguments):
        return self

    __matmul__ = __getitem__ = cpu = float = min = max = _same

    def fill_(self, value):
        self.value = value
        return self

    def item(self):
        return self.value


def randn(*_shape, **_options):
    return Tensor()


def empty(size, device):
    tensor = Tensor()
    tensor.is_large = size > 1
    return tensor


zeros = empty


def allclose(*_tensors, **_limits):
    if "burn_gate" in FAULTS:
        Path(FAULTS["burn_gate"]).read_text()
    return True


def equal(*_tensors):
    time.sleep(0.05)
    return FAULTS.get("wrong") != DEVICE


class Event(SimpleNamespace):
    def record(self):
        pass

    def elapsed_time(self, _end):
        return 3.2 if FAULTS.get("slow") in (DEVICE, "all") else 1.6


def init_process_group(_backend, *, rank, world_size, **_options):
    group.ranks, group.rank = world_size, rank
    if "cards" in FAULTS:
        Path(FAULTS["cards"]).write_text(os.environ.get("NCCL_IB_HCA", "unset"))
    # NCCL sets up NVLink multicast from three GPUs on.
    if STATE and world_size > 2 and any(gpu.get("stale_fabric") for gpu in json.loads(Path(STATE).read_text())["gpus"]):
        print("node:1:1 [0] transport/nvls.cc:244 NCCL WARN Cuda failure 1 'invalid argument'", flush=True)
        raise RuntimeError("NCCL error")
    if "broken_rank" in FAULTS:
        time.sleep(0 if FAULTS["broken_rank"] == rank else 600)
        print("node:1:1 [1] transport/p2p.cc:290 NCCL WARN Cuda failure 'invalid device ordinal'", flush=True)
        raise RuntimeError("NCCL error")


def all_reduce(tensor):
    if tensor.is_large:
        if FAULTS.get("hangs"):  # As NCCL does, through C's stdout and with no flush.
            ctypes.CDLL(None).puts(b"node:1:1 [0] NCCL WARN Got completion with error 12")
            Path(FAULTS["notes"], f"{os.getpid()}").write_text("hangs")
            time.sleep(600)
        group.clock += FAULTS.get("seconds", 0.032)
        tensor.value = sum(rank % 7 + 1 for rank in range(group.ranks))


cuda = SimpleNamespace(Event=Event, set_device=str, synchronize=str)
_store = SimpleNamespace(add=lambda *_: 0, wait=list)
sys.modules["torch.distributed"] = SimpleNamespace(
    TCPStore=lambda *_, **__: _store, init_process_group=init_process_group, all_reduce=all_reduce
)
