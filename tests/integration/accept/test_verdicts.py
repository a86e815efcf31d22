"""gpu_accept.yml and gpu_benchmark.yml on light hosts."""

import json

import pytest
from support.acceptance import accept, failed_checks, install_stand_in, stages
from support.modules import run_module
from support.workloads import files_of, make_environment

pytestmark = pytest.mark.slow
BASELINES = "var/lib/gpufleet/baselines.json"


@pytest.mark.exhaustive
def test_four_bad_xe9680s_fail_for_their_own_reasons_and_nothing_changes(fleet):
    names = ("narrow", "slow", "unlinked", "busy", "a", "b")
    hosts = fleet.light(
        *(f"{name}=xe9680-h100" for name in names), "other=xe9680-h100,driver=570.172.08", "cpu=cpu-only"
    )
    narrow, slow, unlinked, busy, sound = hosts[:5]
    narrow.inject("pcie-width", gpu=3, width=1)
    slow.inject("slow")
    for gpu in range(8):
        unlinked.inject("nvlink-down", gpu=gpu, link="all")
    busy.inject("busy", gpu=0)
    sound.inject("xid", gpu=0, code=13)
    before = [files_of(host) for host in hosts]
    run, report = accept(fleet, gpu_benchmark_samples=5)
    assert {name: (each["status"], failed_checks(each)) for name, each in report.items()} == {
        "narrow": ("failed", {"pcie", "floor"}),
        "slow": ("failed", {"floor", "fleet"}),
        "unlinked": ("failed", {"nvlink"}),
        "other": ("failed", {"peers"}),
        "busy": ("deferred", set()),
        "a": ("ok", set()),
        "b": ("ok", set()),
        "cpu": ("skipped", set()),
    }
    assert run.rc == 2
    assert report["b"]["msg"] == "Passed: health, rdma, speed. Not run: burn, within_host, dcgm, pairs, together."
    memory = report["slow"]["benchmark"]["after"][0]
    assert memory["median"] < memory["floor"] < memory["fleet_median"]
    page = (fleet.folder / "report/report.html").read_text()
    for figure in (f"{memory['floor']:,.0f}", f"{memory['fleet_median']:,.0f}"):
        assert figure in page
        assert figure in run.output
    assert memory["device"] in page
    assert ([files_of(host) for host in hosts], [host.log() for host in hosts]) == (before, [[]] * len(hosts))


def test_the_long_stages_run_where_they_can_and_hosts_are_compared(fleet):
    hosts = fleet.light(*(f"{name}=generic,gpus=h100-80gb-pcie" for name in ("a", "b", "cpu", "ignored")))
    for host in hosts:
        install_stand_in(host)
    make_environment(hosts[2], "/opt/torch", "2.13.0+cpu", None, "")
    hosts[3].inject("memory-repair", gpu=0)
    own = {
        "b": {"gpu_accept_environment": {"STAND_IN": json.dumps({"slow": hosts[1].machine.read().gpus[0].uuid})}},
        "ignored": {"gpu_health_ignore": ["row_remapping"]},
    }
    wanted = {"gpu_accept_pytorch": "/opt/torch", "gpu_accept_burn_seconds": 2, "gpu_accept_dcgm_level": 1}
    _run, report = accept(fleet, "--forks=1", hosts=own, **wanted)
    assert [each["status"] for each in report.values()] == ["ok", "failed", "refused", "ok"], report["ignored"]["msg"]
    assert "bfloat16_matmul at 344 TFLOPS, which is 50% slower than the fleet's median" in report["b"]["msg"]
    assert "CPU-only build" in report["cpu"]["msg"]
    needs = {
        each["name"]: each["message"] for each in report["a"]["acceptance"]["stages"] if each["status"] == "not_run"
    }
    assert list(needs) == ["within_host", "dcgm", "pairs", "together"]
    assert "dcgmi is not installed" in needs["dcgm"]
    assert stages(report["a"])["burn"] == "pass"
    run, alone = accept(fleet, "--limit=a", "-vvv", gpu_accept_environment={"TOKEN": "s3cret"}, **wanted)
    assert (stages(alone["a"])["burn"], "s3cret" in run.output + json.dumps(alone)) == ("pass", False)
    contexts = hosts[0].machine.cuda_contexts()
    run, report = accept(fleet, "--check", "--limit=a", **wanted)
    assert (run.rc, stages(report["a"])["burn"], hosts[0].machine.cuda_contexts()) == (0, "not_run", contexts)


def test_a_benchmark_keeps_no_baseline_of_a_host_that_lags_behind_the_fleet(fleet):
    hosts = fleet.light("a=generic", "lagging=generic", "t4=aws-g4dn")
    hosts[1].inject("slow", percent=80)
    run, report = accept(fleet, playbook="gpu_benchmark.yml")
    assert [failed_checks(each) for each in report.values()] == [set(), {"fleet"}, set()]
    assert [(host.root / BASELINES).exists() for host in hosts] == [True, False, True]
    assert run.statuses == {"a": "ok", "lagging": "failed", "t4": "ok"}
    assert f"{report['t4']['benchmark']['after'][0]['median']:,.0f}" in run.output


def test_a_run_below_its_floor_is_no_baseline_even_alone(fleet):
    host = fleet.light("a=generic,gpus=h100-80gb-sxm")
    host.inject("slow")
    for mode in ("auto", "record"):
        assert failed_checks(run_module(host, "benchmark", baseline=mode)) == {"floor"}
    assert not (host.root / BASELINES).exists()
    assert run_module(host, "benchmark", baseline="ignore", floors=False)["passed"]
    host.run("nvidia-smi", "-pm", "1", check=True)
    host.run("nvidia-smi", "-pl", "200", check=True)
    assert run_module(host, "benchmark", baseline="ignore")["passed"]
