"""Fabric Manager follows the switches and the driver, and is left alone while it is healthy."""

from pathlib import Path

import pytest
from support.driver_hosts import HGX, service_verbs, summaries
from support.sweeps import further

pytestmark = pytest.mark.booted


def test_a_manager_one_level_off_is_reported_with_both_versions_and_brought_back(boot):
    host = boot(f"{HGX},driver=580.105.08")
    host.sh("apt-get install --yes nvidia-fabricmanager=580.178.04-1")
    assert "Fabric Manager 580.178.04 would not start with driver 580.105.08" in host.reboot_refusal()
    host.reboot()
    facts = host.facts()
    assert (facts["driver"]["status"], facts["fabric"]["ready"]) == ("ok", False)
    assert facts["fabric"]["problem"].startswith("Fabric Manager is 580.178.04 and the loaded driver is 580.105.08.")

    result = host.driver(version="installed")

    assert not result["reboot_required"]
    assert host.driver_versions() == {"580.105.08"}
    assert host.facts()["fabric"]["ready"]


def test_a_running_manager_is_not_replaced_under_a_job(boot):
    host = boot(f"{HGX},driver=580.105.08")
    host.sh("apt-get install --yes nvidia-fabricmanager=580.178.04-1")
    host.inject("busy", gpu=0)
    assert "GPU 0 is busy" in host.unmet("deferred", version="installed")


@pytest.mark.exhaustive
def test_a_missing_manager_is_added_at_the_drivers_version(boot):
    host = boot("aws-p4d,driver=580.105.08")
    host.sh("apt-get purge --yes nvidia-fabricmanager")
    host.driver(version="580")
    assert host.packages()["nvidia-fabricmanager"] == "580.105.08"
    assert (host.is_active("nvidia-fabricmanager"), host.sh("systemctl is-enabled nvidia-fabricmanager")) == (
        True,
        "enabled",
    )


@pytest.mark.parametrize("gpus", ["h100-80gb-sxm*2", further("gh200-96gb")])
def test_a_failed_unit_is_no_fault_where_there_is_no_switch(boot, gpus):
    host = boot(f"generic,gpus={gpus},driver=580.105.08,source=lambda")
    assert host.run("systemctl", "start", "nvidia-fabricmanager").returncode == 1
    host.writes()

    result = host.driver(version="installed")

    assert summaries(result) == ["pin: pin the driver's packages at 580.105.08"]
    assert service_verbs(host.writes(), "nvidia-fabricmanager") == []
    fabric = host.facts()["fabric"]
    assert (fabric["required"], fabric["ready"], fabric["problem"]) == (False, True, None)


@pytest.mark.exhaustive
def test_a_manager_that_fails_right_after_boot_is_tried_again(boot):
    host = boot(f"{HGX},driver=580.105.08")
    host.driver(version="installed")
    host.inject("fm-slow", seconds=3600)
    host.reboot()
    message = host.unmet("failed", version="installed", fabric_timeout=1)
    assert "not all local fabric manager instances finished their configuration" in message

    host.inject("fm-slow", seconds=6)
    host.reboot()
    host.driver(version="installed")
    assert host.is_active("nvidia-fabricmanager")


def test_a_healthy_manager_is_never_restarted(boot):
    host = boot(f"{HGX},driver=580.105.08")
    pid = host.sh("systemctl show --property=MainPID --value nvidia-fabricmanager")
    host.inject("new-kernel", headers="no")
    host.driver(version="580", module_options={"NVreg_RestrictProfilingToAdminUsers": 0}, allow_reboot=True)
    assert service_verbs(host.writes(), "nvidia-fabricmanager") == []
    assert host.sh("systemctl show --property=MainPID --value nvidia-fabricmanager") == pid != "0"


def test_a_fabric_that_never_completes_fails_within_a_bound_and_without_a_restart(boot):
    host = boot(f"{HGX},driver=580.105.08")
    host.driver(version="installed")
    host.inject("fabric-stuck")
    message = host.unmet("failed", version="installed", fabric_timeout=1)
    assert message.startswith("The NVLink fabric is not ready after 1 s")
    assert "on GPU 0, GPU 1." in message
    assert host.writes() == []


def test_blackwell_switches_are_found_behind_their_bridges_and_missing_modules_are_named(boot):
    host = boot("generic,gpus=b200*8,driver=580.105.08")
    for function in range(4):
        bridge = Path(host.machine.root, f"sys/bus/pci/devices/0000:ab:00.{function}")
        bridge.mkdir()
        (bridge / "vendor").write_text("0x15b3\n")
        (bridge / "vpd").write_bytes(b"\x82\x0a\0ConnectX-7\x90\x0e\0VA\x0bSMDL=SW_MNG\x78")
    host.sh("printf 'install mlx5_ib /bin/false\\ninstall ib_umad /bin/false\\n' >/etc/modprobe.d/hardening.conf")

    message = host.unmet("failed", version="installed", fabric_timeout=1)

    assert "These kernel modules are needed and not loaded: mlx5_ib, ib_umad." in message
    assert {"nvidia-fabricmanager", "nvlsm", "infiniband-diags"} <= set(host.packages())
    assert host.sh("grep -v '^#' /etc/modules-load.d/gpufleet-nvidia-fabric.conf").split() == ["mlx5_ib", "ib_umad"]
    assert host.facts()["fabric"]["nvswitches"] == 4
