"""From the H100 on, a Fabric Manager that has stopped is started only after all GPUs have been reset."""

import pytest
from gpusim.lifecycle import has_multicast
from support.driver_hosts import HGX, DriverHost, summaries
from support.mig import query
from support.modules import run_module
from support.turns import DIE, Scheduler, converge, once
from support.upkeep import remedies_made, repair

pytestmark = pytest.mark.booted
MANAGER = "nvidia-fabricmanager"
HOST = f"host={HGX},driver=580.105.08"
TWO = {"expected_gpus": 2}
FROZEN = TWO | {"driver_version": "installed"}
RELOAD = {"allow_reload": True}


def can_train(host):
    return has_multicast(host.machine.read())


def resets(host):
    """For each since the last look: whether its command named all GPUs."""
    return [each.get("with_all", False) for each in host.writes() if each.get("action") == "reset" and not each["code"]]


def fabric(host, backend="auto"):
    findings = run_module(host.host, "health_info", backend=backend)["findings"]
    return " ".join(each["message"] for each in findings if each["check"] == "fabric")


def split_by_hand(host):
    host.sh("nvidia-smi -pl 500; nvidia-smi -i 1 -mig 1; nvidia-smi mig -i 1 -cgi 9,9 -C")


def is_as_split(host):
    return (query(host.host, "power.limit"), host.sh("nvidia-smi -L").count("MIG 3g")) == (["500.00 W"] * 2, 2)


@pytest.mark.parametrize("backend", ["nvml", pytest.param("nvidia-smi", marks=pytest.mark.exhaustive)])
def test_a_repair_and_a_setup_reset_all_gpus_first_and_only_with_consent(fleet, backend):
    host = DriverHost(fleet, HOST)
    scheduler = Scheduler(host.host)
    declared = scheduler.declared | FROZEN | {"backend": backend}
    split_by_hand(host)
    assert can_train(host)
    host.inject("fabric-down")

    outcome = repair(host.host, declared)
    assert (outcome["status"], scheduler.drained, host.is_active(MANAGER)) == ("held", True, False), can_train(host)
    assert "a reset needs gpu_allow_reload" in outcome["msg"]
    assert "Stopped" in host.sh("cat /var/log/gpufleet/*/fabricmanager-journal.log")
    outcome = repair(host.host, declared | RELOAD, approved=True)
    assert (outcome["status"], scheduler.drained, resets(host)) == ("changed", False, [True, True]), outcome
    assert (can_train(host), is_as_split(host), host.is_active("nvidia-persistenced")) == (True, True, True)
    assert "started" not in str([each["message"] for each in outcome["findings"] if each["check"] == "fabric"])

    host.inject("fabric-down")
    outcome = converge(host.host, declared)
    assert (outcome["status"], "gpu_allow_reload" in outcome["msg"], host.is_active(MANAGER)) == (
        "refused",
        True,
        False,
    )
    was_drained = []
    watch = once("start", lambda: was_drained.append(scheduler.drained))
    outcome = converge(host.host, declared | RELOAD, approved=True, at_write=watch)
    assert (outcome["status"], scheduler.drained, resets(host)) == ("changed", False, [True, True]), outcome
    assert (can_train(host), is_as_split(host), was_drained) == (True, True, [True])

    host.sh(f"systemctl restart {MANAGER}")
    assert (can_train(host), "started 2 times" in fabric(host, backend)) == (False, True)


@pytest.mark.exhaustive
def test_a_first_start_needs_no_reset(fleet):
    host = DriverHost(fleet, HOST)
    host.sh(f"systemctl disable {MANAGER}")
    host.reboot()
    assert (repair(host.host, TWO)["status"], resets(host), can_train(host)) == ("changed", [], True)

    host.inject("unloaded")
    host.sh("modprobe nvidia_uvm")
    host.driver(version="installed")
    assert (resets(host), can_train(host), "started" in fabric(host)) == ([], True, False)

    host.driver(version="installed", module_options={"NVreg_RestrictProfilingToAdminUsers": 0}, allow_reload=True)
    assert (resets(host), can_train(host), "started" in fabric(host)) == ([], True, False)


@pytest.mark.exhaustive
def test_a100s_need_no_reset(fleet):
    host = DriverHost(fleet, "host=aws-p4d,driver=580.105.08")
    host.inject("fabric-down")
    assert (repair(host.host, {})["status"], remedies_made(host.host), host.is_active(MANAGER)) == ("changed", [], True)
    assert "started" not in fabric(host)


@pytest.mark.exhaustive
def test_the_reset_waits_for_jobs_and_services_and_a_reboot_does_instead(fleet):
    host = DriverHost(fleet, HOST)
    host.driver(version="installed")
    host.inject("fabric-down")
    host.inject("busy", gpu=0)
    assert "GPU 0 is busy" in host.unmet("deferred", version="installed", allow_reload=True)
    host.inject("idle")
    host.inject("holder", name="nv-hostengine")
    assert "gpu_stop_services: nvidia-dcgm" in host.unmet("refused", version="installed", allow_reload=True)

    result = host.driver(version="installed", allow_reload=True, stop_services=["nvidia-dcgm"])
    assert "Fabric Manager: reset all GPUs since it has stopped, and put the layout back" in summaries(result)
    started = [" ".join(each["units"]) for each in host.writes() if each.get("action") == "start"]
    assert (started[0], started[-1], can_train(host)) == (f"{MANAGER}.service", "nvidia-dcgm.service", True)

    host.inject("fabric-down")
    outcome = converge(host.host, FROZEN | {"allow_reboot": True})
    assert (outcome["status"], remedies_made(host.host)[-1], can_train(host)) == ("changed", "reboot", True), outcome


@pytest.mark.exhaustive
@pytest.mark.parametrize("verb", ["setup", "repair"])
def test_a_run_that_is_cut_off_after_the_reset_is_finished_by_the_next(fleet, verb):
    host = DriverHost(fleet, HOST)
    split_by_hand(host)
    host.inject("fabric-down")
    assert converge(host.host, FROZEN | RELOAD, verb=verb, at_write=once("start", lambda: DIE))["status"] == "killed"
    outcome = converge(host.host, FROZEN | RELOAD, verb=verb)
    assert (outcome["status"], resets(host), can_train(host)) == ("changed", [True, True], True), outcome
    assert is_as_split(host)


@pytest.mark.exhaustive
def test_a_change_that_goes_back_leaves_a_host_that_can_train(fleet):
    host = DriverHost(fleet, f"host={HGX},driver=535.104.12")
    split_by_hand(host)
    host.inject("dkms-fail", version="580.178.04")
    assert "was put back" in host.unmet("failed", version="580.178.04", allow_reboot=True)
    assert (resets(host), can_train(host), host.facts()["fabric"]["ready"]) == ([True, True], True, True)
    assert is_as_split(host)
