"""The stages of a change across several runs, one module at a time."""

import os

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.holders import find_holders
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.machine import Machine
from support.mig import placed, split
from support.modules import run_module

pytestmark = pytest.mark.slow
ECC_OFF, ECC_ON = {"ecc_enabled": False}, {"ecc_enabled": True}
DRAIN = {"method": "slurm"}


def stage(host, name, **request):
    return run_module(host, "host_change", stage=name, **request)


def change_ecc(host, *, allow_reboot, **request):
    """Up to the proof, which is returned."""
    request |= {"allow_reboot": allow_reboot}
    begun = stage(host, "begin", **request)
    run_module(
        host, "ecc", enabled=begun["rollback_to"]["ecc_enabled"] if "rollback" in request else request["ecc_enabled"]
    )
    if stage(host, "before_reboot", **request)["reboot"]:
        host.reboot()
        assert stage(host, "after_reboot", **request)["failed"] is False
    return stage(host, "verify", **request)


def test_a_failed_host_stays_first_while_its_reboot_is_outstanding(fleet):
    host = fleet.light("h=aws-g4dn")
    host.inject("ecc-errors", gpu=0)
    assert change_ecc(host, allow_reboot=False, **ECC_OFF)["status"] == "failed"
    stage(host, "fail")
    assert run_module(host, "plan_info", **ECC_OFF)["rollout"] == "first"


def test_a_change_after_the_operators_own_reboot_is_a_new_one_and_keeps_what_was_made_since(fleet):
    host = fleet.light("h=lambda-h100-pcie")
    assert change_ecc(host, allow_reboot=False, **ECC_OFF)["status"] == "reboot_required"
    stage(host, "finish", **ECC_OFF)
    host.reboot()
    split(host, 0, "3g.40gb@0")
    assert change_ecc(host, allow_reboot=True, **ECC_ON)["status"] == "changed"
    assert placed(host) == ["3g.40gb@0"]
    assert run_module(host, "plan_info", rollback=True)["steps"][0]["summary"] == "turn ECC off at the next reboot"


def test_a_change_that_worked_and_was_rolled_back_may_be_tried_again(fleet):
    host = fleet.light("h=aws-g4dn")
    assert change_ecc(host, allow_reboot=True, **ECC_OFF)["status"] == "changed"
    assert change_ecc(host, allow_reboot=True, rollback=True)["status"] == "changed"
    assert run_module(host, "plan_info", allow_reboot=True, **ECC_OFF)["status"] == "would_change"


def test_the_benchmark_gate_makes_any_change_wait_for_an_idle_host(fleet):
    host = fleet.light("h=aws-g4dn")
    host.inject("busy", gpu=0)
    request = {"settings": {"power_limit": 60}, "benchmark_gate": True}
    assert run_module(host, "plan_info", **request)["status"] == "deferred"
    assert run_module(host, "plan_info", drain=DRAIN, **request)["steps"][0]["resource"] == "drain"


def test_a_reboot_that_no_drain_was_planned_for_is_left_to_the_next_run(fleet):
    host = fleet.light("h=aws-g4dn")
    request = {"allow_reboot": True, "drain": DRAIN, **ECC_ON}
    host.run("nvidia-smi", "-e", 0)
    stage(host, "begin", **request)
    host.reboot()
    run_module(host, "ecc", enabled=True)
    assert stage(host, "before_reboot", **request)["reboot"] is False


def test_our_own_nvml_worker_is_no_holder(tmp_path, monkeypatch):
    monkeypatch.setenv("GPUFLEET_ROOT", str(tmp_path))
    for pid, parent in ((10, os.getpid()), (11, 1)):
        (tmp_path / f"proc/{pid}/fd").mkdir(parents=True)
        (tmp_path / f"proc/{pid}/fd/3").symlink_to("/dev/nvidia0")
        (tmp_path / f"proc/{pid}/status").write_text(f"Name:\tpython3\nPid:\t{pid}\nPPid:\t{parent}\n")
    assert [holder.process.pid for holder in find_holders(Machine())] == [11]
