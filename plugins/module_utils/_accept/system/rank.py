"""One process of a burn or an all-reduce. The operator's Python is given this file's text, and a request as JSON."""

from __future__ import annotations

import datetime
import importlib
import json
import os
import signal
import sys
import time
from typing import Any

MARK = "gpufleet-rank:"
_SIDE, _TILE = 8192, 64
_WARMUPS, _SAMPLES, _ENOUGH_SECONDS = 3, 10, 20


def _burn(torch: Any, request: dict[str, Any]) -> dict[str, Any]:
    """A sample is a second of products, in TFLOPS. The CPU checks a corner of the first, and all must equal that."""
    kind = getattr(torch, request["dtype"])
    left, right = (torch.randn(_SIDE, _SIDE, device="cuda", dtype=kind) for _side in range(2))
    first = left @ right
    corner = left[:_TILE].cpu().float() @ right[:, :_TILE].cpu().float()
    wrong = int(not torch.allclose(first[:_TILE, :_TILE].cpu().float(), corner, rtol=0.02, atol=4))
    start, end = (torch.cuda.Event(enable_timing=True) for _event in range(2))
    samples, checked = [], 1
    for _second in range(request["seconds"]):
        until, milliseconds, products = time.monotonic() + 1, 0.0, 0
        while not products or time.monotonic() < until:
            start.record()
            product = left @ right
            end.record()
            wrong += not torch.equal(product, first)
            milliseconds += start.elapsed_time(end)
            products += 1
        samples.append(round(2 * _SIDE**3 * products / milliseconds / 1e9, 2))
        checked += products
    return {"samples": samples, "wrong": wrong, "checked": checked}


def _join(distributed: Any, request: dict[str, Any]) -> None:
    """No GPU is opened until every rank has come. Left to itself, the store would listen on every address."""
    rank, ranks, patience = request["rank"], request["ranks"], datetime.timedelta(seconds=request["deadline"])
    listener = {"master_listen_fd": request["listener"], "use_libuv": False} if rank == 0 else {}
    store = distributed.TCPStore(
        request["address"], request["port"], ranks, rank == 0, patience, wait_for_workers=False, **listener
    )
    if store.add("present", 1) == ranks:
        store.set("complete", "yes")
    store.wait(["complete"])
    distributed.init_process_group(request["backend"], store=store, rank=rank, world_size=ranks, timeout=patience)


def _all_reduce(torch: Any, request: dict[str, Any]) -> dict[str, Any]:
    """A sample is the bus bandwidth of one sum of floats, in GB/s, as nccl-tests defines it."""
    distributed, ranks, size = importlib.import_module("torch.distributed"), request["ranks"], request["mib"] << 20
    _join(distributed, request)
    device = "cpu" if request["device"] is None else f"cuda:{request['device']}"
    if device != "cpu":
        torch.cuda.set_device(device)
    buffer, vote = torch.empty(size // 4, device=device), torch.zeros(1, device=device)
    expected = sum(rank % 7 + 1 for rank in range(ranks))

    def anybody_says(yes: bool) -> bool:
        """This is also the barrier that starts all ranks together."""
        distributed.all_reduce(vote.fill_(yes))
        return bool(vote.item())

    anybody_says(False)
    began, wrong = time.monotonic(), 0
    times: list[float] = []
    while len(times) < _WARMUPS + _SAMPLES:
        buffer.fill_(request["rank"] % 7 + 1)
        if anybody_says(bool(times) and time.monotonic() - began > _ENOUGH_SECONDS):
            break
        started = time.perf_counter()
        distributed.all_reduce(buffer)
        if device != "cpu":
            torch.cuda.synchronize()
        times.append(time.perf_counter() - started)
        wrong += not buffer.min().item() == buffer.max().item() == expected
    anybody_says(False)
    samples = [size / each / 1e9 * 2 * (ranks - 1) / ranks for each in times[_WARMUPS:] or times[-1:]]
    return {"samples": [round(sample, 6) for sample in samples], "wrong": wrong, "checked": len(times)}


def _main() -> None:
    request = json.loads(sys.argv[1])
    signal.alarm(request["deadline"])  # It ends this process even if whoever started it is gone.
    work = _burn if request["work"] == "burn" else _all_reduce
    sys.stdout.write(f"\n{MARK}{json.dumps(work(importlib.import_module('torch'), request))}\n")
    sys.stdout.flush()
    os._exit(0)  # Taking a process group down can hang once another rank has left.


if __name__ == "__main__":
    _main()
