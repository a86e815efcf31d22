import json

import pytest
from support.modules import run_module, run_playbook

pytestmark = pytest.mark.slow

BASELINES = "var/lib/gpufleet/baselines.json"


def benchmark(host, **arguments):
    return run_module(host, "benchmark", samples=10, **arguments)


def failed(result):
    assert (result["failed"], result["passed"]) == (False, False), result
    return {(each["check"], each["target"]) for each in result["findings"] if each["status"] == "failure"}


def partition(host, profiles):
    for command in ("-mig 1", "mig -dci", "mig -dgi", f"mig -cgi {profiles} -C"):
        host.run("nvidia-smi", *command.split())


def test_a_regression_fails_and_never_becomes_the_baseline(fleet):
    host = fleet.light("a=aws-g4dn")
    first = benchmark(host)
    assert (first["passed"], first["changed"]) == (True, True)
    assert [(each["metric"], each["unit"], len(each["samples"]), each["baseline"]) for each in first["results"]] == [
        ("memory_bandwidth", "GB/s", 10, None),
        ("host_to_device", "GB/s", 10, None),
        ("compute", "Gop/s", 10, None),
    ]
    # The simulated T4 moves 225 GB/s, has 8 lanes of 0.84 GB/s, and spends 64 of 67 instructions on two operations.
    rates = [225, 6.72, 40 * 64 * 1.59 * 2 * 64 / 67]
    assert [each["median"] for each in first["results"]] == pytest.approx(rates, rel=0.01)
    recorded = (host.root / BASELINES).read_text()
    assert json.loads(recorded)["format"] == 1

    host.inject("slow", percent=85)  # That is still above its floor.
    second = benchmark(host)
    assert failed(second) == {("baseline", "GPU 0")}
    assert "15% slower than its baseline" in second["msg"]
    assert [each["baseline"] for each in second["results"]] == [each["median"] for each in first["results"]]
    host.inject("unsteady")
    assert failed(benchmark(host, baseline="record")) == {("steadiness", "GPU 0")}
    assert (host.root / BASELINES).read_text() == recorded
    assert host.log() == []


def test_a_driver_that_is_unsteady(fleet):
    host = fleet.light("a=lambda-h100-pcie,driver=525.60.13")
    host.inject("unsteady", driver="525.60.13")
    assert failed(benchmark(host)) == {("steadiness", "GPU 0")}
    host.inject("mismatch", library="525.85.12")
    assert failed(benchmark(host)) == {("workload", "host")}
    host.reboot()
    assert benchmark(host)["passed"]


def test_slow_wrong_and_lost_gpus_are_named(fleet):
    host = fleet.light("a=generic,gpus=a10*5+t4")
    host.inject("slowdown", gpu=1, cause="power-brake")
    host.inject("miscompute", gpu=2)
    host.inject("lost", gpu=3)
    result = benchmark(host)
    assert failed(result) == {("siblings", "GPU 1"), ("workload", "GPU 2"), ("workload", "GPU 0000:4e:00.0")}
    assert "computed 1 of 40960 results wrongly" in result["msg"]
    assert {each["label"] for each in result["results"]} == {"GPU 0", "GPU 1", "GPU 4", "GPU 5"}
    assert not (host.root / BASELINES).exists()


def test_baselines_outlast_mig_uuids_and_stay_with_their_shape(fleet):
    host = fleet.light("a=lambda-h100-pcie,driver=535.104.12")
    partition(host, "9,19")
    before = benchmark(host)["results"]
    partition(host, "9,14")
    result = benchmark(host, baseline="compare")
    assert (result["passed"], result["changed"]) == (True, False)
    assert not {each["device"] for each in before} & {each["device"] for each in result["results"]}
    compared = {(each["label"][-9:], each["baseline"] is not None) for each in result["results"]}
    assert compared == {("(3g.40gb)", True), ("(2g.20gb)", False)}


def test_busy_gpus_are_left_alone(fleet):
    host = fleet.light("a=generic,gpus=t4*3")
    host.inject("busy", gpu=1, name="train")
    result = benchmark(host)
    assert (result["failed"], result["status"], host.machine.cuda_contexts()) == (True, "deferred", 0)
    assert "GPU 1 is busy with train" in result["msg"]
    for setting in (("-pm", 1), ("-c", 2)):
        host.run("nvidia-smi", "-i", 2, *setting, check=True)
    result = benchmark(host, gpus=[0, 2], backend="nvidia-smi")
    assert (result["passed"], host.machine.cuda_contexts()) == (True, 1)
    assert "GPU 2 is not measured" in result["findings"][0]["message"]


def test_check_mode_runs_nothing(fleet):
    host = fleet.light("a=aws-g4dn")
    result = benchmark(host, check=True)
    assert (result["passed"], result["changed"], result["msg"]) == (None, False, "Would run on GPU 0.")
    assert host.machine.cuda_contexts() == 0


def test_cuda_that_does_not_start(fleet):
    host = fleet.light("a=xe9680-h100")
    host.inject("fabric-down")
    result = benchmark(host, gpus="0-1")
    assert failed(result) == {("workload", "GPU 0"), ("workload", "GPU 1")}
    assert "error 802" in result["msg"]


@pytest.mark.parametrize("content", ['{"format": 2}', '{"format": 1, "workloads": {"w": {"k": {"median": "9"}}}}'])
def test_a_baseline_file_that_is_not_understood_is_kept(fleet, content):
    host = fleet.light("a=aws-g4dn")
    (host.root / BASELINES).parent.mkdir(parents=True)
    (host.root / BASELINES).write_text(content)
    assert benchmark(host, baseline="record")["status"] == "refused"
    assert ((host.root / BASELINES).read_text(), host.machine.cuda_contexts()) == (content, 0)


def test_the_role(fleet):
    names = ("enforced", "lenient", "mistyped", "command")
    for host in fleet.light(*(f"{name}=aws-g4dn" for name in names)):
        host.inject("unsteady")
    playbook = fleet.folder / "benchmark.yml"
    playbook.write_text(
        "- hosts: all\n  gather_facts: false\n  roles: [gpufleet.nvidia.gpu_benchmark]\n"
        "  tasks: [debug: {msg: '{{ inventory_hostname }} went on: {{ gpu_benchmark_result.passed }}'}]\n"
    )
    command = {"gpu_benchmark_command": ["sh", "-c", "echo ips 5 ips 5 {device}"], "gpu_benchmark_metric": r"ips (\d+)"}
    hosts = {"lenient": {"gpu_benchmark_enforce": "no"}, "mistyped": {"gpu_benchmark_enforce": "ture"}}
    run = run_playbook(fleet, playbook=playbook, hosts={**hosts, "command": command}, gpu_benchmark_samples="10")
    assert [name for name in names if f"{name} went on" in run.output] == ["lenient", "command"], run.output
    for words in ("lenient went on: False", "command went on: True", "is unsteady", "Use true or false"):
        assert words in run.output


@pytest.mark.parametrize("backend", ["nvml", "nvidia-smi"])
def test_a_guests_floor_for_copies_is_lower_than_bare_metals(fleet, backend):
    floors = []
    for host in fleet.light("guest=cloud,gpus=h100-80gb-pcie", "metal=generic,gpus=h100-80gb-pcie"):
        results = run_module(host, "benchmark", baseline="ignore", samples=5, backend=backend)["results"]
        floors += [each["floor"] for each in results if each["metric"] == "host_to_device"]
    assert floors == [5.3, 21.0]
