"""The long stages on one light host, with stand-ins for PyTorch and dcgmi."""

import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.acceptance import Steps, install_stand_in
from support.dcgm import report
from support.workloads import write

pytestmark = pytest.mark.slow


@pytest.fixture
def host(fleet):
    host = fleet.light("a=lambda-8xh100,gpus=h100-80gb-sxm*2")
    install_stand_in(host)
    host.notes = fleet.folder / "notes"
    host.notes.mkdir()
    host.notes.chmod(0o777)
    return host


def await_ranks(host, count=2):
    deadline = time.monotonic() + 60
    while len(list(host.notes.iterdir())) < count:
        assert time.monotonic() < deadline
        time.sleep(0.05)


def leftovers(host):
    ranks = [note.name for note in host.notes.iterdir()]
    assert ranks
    return [pid for pid in ranks if Path("/proc", pid).exists()] + list(host.root.glob("run/gpufleet-accept*"))


def test_the_burn_names_the_gpu_that_miscalculates_and_never_runs_as_root(host):
    burn = Steps(host, {"wrong": host.machine.read().gpus[1].uuid, "notes": str(host.notes)}).run("burn")
    assert [(each["target"], "results were wrong" in each["message"]) for each in burn["findings"]] == [("GPU 1", True)]
    assert [(each["label"], each["median"]) for each in burn["results"]] == [("GPU 0", 687.19)]
    assert {note.read_text() for note in host.notes.iterdir()} == {str(os.getuid() or 65534)}
    assert leftovers(host) == []


@pytest.mark.exhaustive
def test_a_burn_that_is_slow_on_every_gpu_is_below_its_floor_unless_the_power_limit_explains_it(host):
    def burn(faults, **declared):
        found = Steps(host, faults, **declared).run("burn")
        failed = [(each["check"], each["target"]) for each in found["findings"] if each["status"] == "failure"]
        return failed, {each["floor"] for each in found["results"]}

    assert burn({}, backend="nvidia-smi") == ([], {535.3})
    assert burn({"slow": "all"}) == ([("floor", "GPU 0"), ("floor", "GPU 1")], {535.3})
    host.run("nvidia-smi", "-pm", "1", check=True)
    host.run("nvidia-smi", "-pl", "350", check=True)
    assert burn({"slow": "all"}) == ([], {189.2})


@pytest.mark.exhaustive
def test_nccl_gets_the_gpus_own_cards_unless_the_operator_names_others(host):
    def given(**environment):
        steps = Steps(host, {"cards": str(host.notes / "cards")}, accept_environment=environment)
        floor = steps.ask("examine")["state"]["floors"]["pairs"]
        steps.start("within_host")
        assert set(steps.collect()["port_errors"]["ports"]) == {"mlx5_0", "mlx5_1"}
        return (host.notes / "cards").read_text(), floor

    host.inject("rdma-cards")
    for name, text in {"state": "4: ACTIVE", "link_layer": "Ethernet", "rate": "100 Gb/sec"}.items():
        write(host, f"/sys/class/infiniband/mlx5_10/ports/1/{name}", text)
    assert given() == ("=mlx5_0:1,mlx5_1:1", 30)
    assert given(NCCL_IB_HCA="=mlx5_1") == ("=mlx5_1", 15)
    write(host, "/etc/nccl.conf", "NCCL_IB_HCA=^mlx5_1\n")
    assert given() == ("unset", 15)


def test_heat_that_passes_and_an_xid_under_load_fail_the_burn(host):
    steps = Steps(host, {"notes": str(host.notes)}, accept_burn_seconds=8, backend="nvidia-smi")
    steps.start("burn")
    await_ranks(host)
    host.inject("slowdown", gpu=0)
    host.inject("xid", gpu=1, code=13)
    time.sleep(5)
    host.inject("clear")
    burn = steps.collect()["stages"]["burn"]
    assert [each["message"][:38] for each in burn["findings"]] == [
        "Under load, GPU 0 is so hot that its h",
        "Under load, GPU 1 has logged Xid 13 on",
    ]
    assert burn["results"][0]["temperature"] == 30


def test_the_xid_of_an_ended_rank_is_nothing_and_an_ignored_check_only_warns(host):
    steps = Steps(host, {"notes": str(host.notes)}, accept_burn_seconds=4, health_ignore=["xid"])
    steps.start("burn")
    await_ranks(host)
    host.inject("xid", gpu=0, code=45)
    host.inject("xid", gpu=1, code=13)
    burn = steps.collect()["stages"]["burn"]
    assert (burn["status"], [(each["target"], each["status"]) for each in burn["findings"]]) == (
        "pass",
        [("GPU 1", "warning")],
    )


def test_a_job_that_ends_a_later_stage_does_not_hide_a_failed_burn(host):
    steps = Steps(host, {"wrong": host.machine.read().gpus[1].uuid, "notes": str(host.notes), "hangs": True})
    steps.start("burn", "within_host")
    await_ranks(host, 4)
    host.inject("busy", gpu=1, name="train.py")
    result = steps.collect()
    assert (result["status"], result["stages"]["burn"]["status"]) == ("deferred", "failure")


def test_health_is_read_again_after_the_first_load(host):
    os.mkfifo(gate := host.notes / "gate")
    with ThreadPoolExecutor() as pool:
        examining = pool.submit(Steps(host, {"gate": str(gate)}).ask, "examine")
        with gate.open("w"):  # PyTorch is tried between the first look and the benchmark.
            host.inject("xid", gpu=1, code=92)
    assert [each["target"] for each in examining.result()["findings"] if "Xid 92" in each["message"]] == ["GPU 1"]


def test_a_job_that_starts_before_the_benchmark_defers_the_host(host):
    os.mkfifo(gate := host.notes / "gate")
    with ThreadPoolExecutor() as pool:
        examining = pool.submit(Steps(host, {"gate": str(gate)}).ask, "examine")
        with gate.open("w"):
            host.inject("busy", gpu=1, name="train.py")
    assert (examining.result()["status"], "train.py" in examining.result()["msg"]) == ("deferred", True)


def test_the_burn_gives_way_to_a_job(host):
    steps = Steps(host, {"notes": str(host.notes)}, accept_burn_seconds=600)
    steps.start("burn")
    await_ranks(host)
    host.inject("busy", gpu=1, name="train.py")
    result = steps.collect()
    assert (result["status"], "gave way to train.py" in result["msg"], leftovers(host)) == ("deferred", True, [])


def test_the_deadline_stops_every_rank(host):
    steps = Steps(host, {"notes": str(host.notes), "hangs": True})
    steps.start("within_host")
    await_ranks(host)
    while not all(note.read_text() == "hangs" for note in host.notes.iterdir()):
        time.sleep(0.05)
    message = steps.collect(seconds=0)["stages"]["within_host"]["message"]
    assert ("did not finish in time" in message, "completion with error 12" in message) == (True, True)
    assert leftovers(host) == []


def test_one_broken_rank_ends_the_all_reduce_with_its_words(host):
    within = Steps(host, {"notes": str(host.notes), "broken_rank": 1}).run("within_host")
    assert "NCCL WARN Cuda failure 'invalid device ordinal'" in within["message"]
    assert leftovers(host) == []


def test_an_all_reduce_is_held_to_half_of_what_the_nvlinks_carry(host):
    assert Steps(host).run("within_host")["status"] == "pass"
    slow = Steps(host, {"seconds": 0.1}).run("within_host")
    assert "An all-reduce of 8192 MiB" in slow["message"]
    assert "below its floor of 225" in slow["message"]
    # Between two GPUs, nccl-tests' factor of 2(n-1)/n is 1.
    assert slow["results"][0]["median"] == pytest.approx(2**33 / 0.1 / 1e9)


def test_dcgm_runs_at_the_level_asked_for_unless_it_would_refuse_the_layout(host):
    said = json.dumps(report(4, memory=["Pass", "Fail"]))
    script = f"#!/bin/sh\n[ \"$*\" = 'diag -r 2 -j' ] || exit 1\necho '{said}'\nexit 205\n"
    write(host, "/usr/bin/dcgmi", script).chmod(0o755)
    steps = Steps(host, accept_dcgm_level=2)
    assert "memory failed on GPU 1" in steps.run("dcgm")["message"]
    write(host, "/usr/bin/dcgmi", "#!/bin/sh\nkill -SEGV $$\n").chmod(0o755)
    assert steps.run("dcgm")["status"] == "failure"
    for command in (("-mig", "1"), ("mig", "-cgi", "7g.80gb", "-C")):
        host.run("nvidia-smi", *command, "-i", "0", check=True)
    lacks = steps.ask("examine")["state"]["lacks"]
    assert ("MIG off" in lacks["dcgm"], "whole GPUs" in lacks["within_host"], "burn" in lacks) == (True, True, False)
