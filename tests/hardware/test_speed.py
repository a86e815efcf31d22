"""The built-in benchmark on this machine's GPUs. Run with -s to see the figures."""

import importlib.util
import os

import pytest

# Prints GB/s, counting each byte as read and written, as the benchmark does.
TORCH_COPY = """
import torch
source = torch.ones(2**28, dtype=torch.uint8, device="cuda")
target = torch.empty_like(source)
start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
for _ in range(3):
    start.record()
    for _ in range(256):
        target.copy_(source)
    end.record()
    end.synchronize()
print(2 * 256 * source.numel() / start.elapsed_time(end) / 1e6)
"""


@pytest.fixture(scope="module")
def benchmarked(machine):
    result = machine.benchmark()
    if result.get("status") == "deferred":
        pytest.skip(result["msg"])
    assert not result["failed"], result["msg"]
    return result


def test_the_built_in_workload_passes_on_every_device(benchmarked, facts):
    for series in benchmarked["results"]:
        print(
            f"{series['label']}: {series['metric']} {series['median']:,.1f} {series['unit']}, floor {series['floor']}"
        )
    assert benchmarked["passed"], benchmarked["msg"]
    assert {series["device"] for series in benchmarked["results"]} == {device["uuid"] for device in facts["devices"]}
    assert not benchmarked["changed"]


@pytest.mark.skipif(importlib.util.find_spec("torch") is None, reason="PyTorch is not installed")
def test_memory_bandwidth_is_near_pytorchs(machine, benchmarked):
    ours = next(series for series in benchmarked["results"] if series["metric"] == "memory_bandwidth")
    done = machine.run(machine.python, "-c", TORCH_COPY, env=os.environ | {"CUDA_VISIBLE_DEVICES": ours["device"]})
    assert done.returncode == 0, done.stderr
    print(f"{ours['label']}: {ours['median']:,.1f} GB/s, and {float(done.stdout):,.1f} through PyTorch")
    assert ours["median"] == pytest.approx(float(done.stdout), rel=0.2)
