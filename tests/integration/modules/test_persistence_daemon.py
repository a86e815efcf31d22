"""Persistence mode goes through nvidia-persistenced, where the host has that service."""

import pytest
from support.driver_hosts import DriverHost, summaries
from support.mig import query
from support.turns import converge

pytestmark = pytest.mark.booted
DAEMON = "nvidia-persistenced"
HOST = "host=generic,gpus=h100-80gb-pcie*2,driver=580.105.08"
FIRST = {"settings": [{"gpus": 0, "power_limit": 300}]}


def state(host):
    """Whether the daemon runs, whether the deprecated way was taken, and the modes."""
    return host.is_active(DAEMON), "deprecated" in host.machine.read().kernel_log, query(host.host, "persistence_mode")


@pytest.mark.parametrize("backend", ["nvml", pytest.param("nvidia-smi", marks=pytest.mark.exhaustive)])
def test_a_setup_the_boot_restore_the_export_and_a_rollback_agree(fleet, backend):
    host, declared = DriverHost(fleet, HOST), FIRST | {"backend": backend}
    host.sh(f"systemctl disable --now {DAEMON}")
    outcome = converge(host.host, declared, approved=True)
    assert f"{DAEMON}: start the service, for persistence mode" in summaries(outcome), outcome
    assert (outcome["status"], state(host)) == ("changed", (True, False, ["Enabled", "Disabled"]))

    host.reboot()
    host.run("systemctl", "is-system-running", "--wait")
    assert state(host) == (True, False, ["Enabled", "Disabled"])
    audit = converge(host.host, declared | {"export_dir": "x"}, verb="audit")
    assert (audit["steps"], [each for each in audit["warnings"] if "would lose" in each]) == ([], [])
    assert audit["export"]["gpu_settings"] == [{"gpus": "0", "persistence_mode": True, "power_limit": 300}]

    assert converge(host.host, {"backend": backend}, verb="rollback", approved=True)["status"] == "changed"
    assert state(host) == (False, False, ["Disabled", "Disabled"])


@pytest.mark.exhaustive
def test_a_masked_or_broken_daemon_leaves_the_old_way_and_one_that_ran_is_not_stopped(fleet):
    host = DriverHost(fleet, HOST)
    host.module("settings", settings={"persistence_mode": False})
    assert state(host) == (True, False, ["Disabled"] * 2)

    host.sh(f"systemctl stop {DAEMON}; systemctl mask {DAEMON}")
    result = host.module("settings", **FIRST)
    assert (state(host), result.get("warnings") or []) == ((False, True, ["Enabled", "Disabled"]), [])

    host.sh(f"systemctl unmask {DAEMON}; chmod -x /usr/bin/{DAEMON}")
    result = host.module("settings", settings={"persistence_mode": True})
    assert (state(host), "did not start" in str(result["warnings"])) == ((False, True, ["Enabled"] * 2), True)
