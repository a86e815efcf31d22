"""Getting the new module into the kernel without costing anybody a job."""

import pytest
from support.driver_hosts import HGX, service_verbs, summaries
from support.sweeps import further
from support.workloads import usable_devices

pytestmark = pytest.mark.booted

MIG_LISTING = "nvidia-smi mig -lgi; nvidia-smi --query-gpu=mig.mode.current,power.limit --format=csv"


def test_a_loaded_driver_is_replaced_only_with_consent_and_only_when_idle(boot):
    host = boot(f"{HGX},driver=525.60.13")
    assert host.unmet("refused", version="535.104.12") == (
        "Changing the driver under the loaded module 525.60.13 would leave the GPUs unusable. "
        "Set gpu_allow_reload: true to swap the module while the host is idle, or gpu_allow_reboot: true."
    )
    host.inject("busy", gpu=1, name="trainer")
    for consent in ("allow_reboot", "allow_reload"):
        assert "GPU 1 is busy with trainer" in host.unmet("deferred", version="535.104.12", **{consent: True})
    # Freezing disturbs nobody.
    assert host.driver(version="installed")["steps"][0]["interrupts"] == "nothing"
    assert host.sh("pgrep -c -f '^/usr/bin/trainer'") == "1"


@pytest.mark.exhaustive
def test_a_reboot_that_is_owed_is_reported_until_it_happens(boot):
    host = boot(f"{HGX},driver=525.60.13")
    first = host.driver(version="535.104.12", allow_reboot=True)
    (packages,) = (step for step in first["steps"] if step["target"] == "packages")
    assert (first["changed"], first["reboot_required"], packages["interrupts"]) == (True, True, "host")

    again = host.driver(version="535.104.12")
    assert (again["changed"], again["reboot_required"]) == (False, True)
    assert not any(write["kind"] == "reboot" for write in host.writes())

    host.reboot()
    host.assert_settled(version="535.104.12")
    assert host.loaded() == "535.104.12"


def test_a_mismatch_is_reported_in_full_and_a_job_under_it_is_left_running(boot):
    host = boot("aws-g4dn,driver=580.105.08")
    host.inject("busy", gpu=0, name="trainer")
    host.sh("apt-get install --yes nvidia-driver-580-open")

    facts = host.facts()
    versions = [facts["driver"][name] for name in ("status", "loaded", "on_disk", "library")]
    assert versions == ["mismatch", "580.105.08", "580.178.04", "580.178.04"]
    assert (facts["reboot_required"], facts["gpus"][0]["busy"]) == (True, True)
    (unseen,) = host.module("gpu_facts", user="nobody")["ansible_facts"]["nvidia"]["gpus"]
    assert (unseen["processes"], unseen["unavailable"]["processes"]) == (None, "insufficient permissions")
    assert unseen["busy"] is not False
    assert "busy with trainer" in host.unmet("deferred", version="580.178.04", allow_reload=True)
    assert host.driver(version="580.178.04")["reboot_required"]

    host.inject("idle")
    assert not host.driver(version="580.178.04", allow_reload=True)["reboot_required"]
    assert host.loaded() == "580.178.04"


def test_a_stray_library_is_repaired_and_no_reboot_is_advised(boot):
    host = boot("aws-g4dn,driver=580.105.08")
    host.sh("cd /tmp && apt-get download libnvidia-compute-580=580.178.04-1ubuntu1 && dpkg --force-depends -i *.deb")
    facts = host.facts()
    assert [facts["driver"][name] for name in ("loaded", "on_disk", "library")] == [
        "580.105.08",
        "580.105.08",
        "580.178.04",
    ]
    assert not facts["reboot_required"]
    assert "the library is 580.178.04" in host.reboot_refusal()

    result = host.driver(version="installed")

    assert not result["reboot_required"]
    assert (host.driver_versions(), host.loaded()) == ({"580.105.08"}, "580.105.08")


@pytest.mark.parametrize(
    ("model", "profile", "backend"), [("xe9680-h100", "3g.40gb", "nvml"), further("aws-p4d", "3g.20gb", "nvidia-smi")]
)
def test_a_reload_brings_the_layout_and_settings_back_without_a_reboot(boot, model, profile, backend):
    host = boot(f"{model},driver=580.105.08")
    # Ampere changes its mode only at a reboot here, and Hopper forgets it at one.
    host.sh("nvidia-smi -i 0,1 -mig 1")
    host.reboot()
    host.sh(f"nvidia-smi -i 0,1 -mig 1 && nvidia-smi mig -i 0,1 -cgi {profile}:4,19:1,19:2 -C")
    host.sh("nvidia-smi -i 2 -pl 300")
    before = host.sh(MIG_LISTING)
    assert before.count(profile) == 2
    assert host.module("handover", environment_enabled=True, containers_enabled=True)["changed"]
    host.writes()

    result = host.driver(version="595.91.07", allow_reload=True, allow_reboot=True, backend=backend)

    assert (result["reboot_required"], host.loaded()) == (False, "595.91.07")
    assert sorted(host.sh(MIG_LISTING).split()) == sorted(before.split())
    assert host.is_active("nvidia-fabricmanager")
    assert host.is_active("nvidia-persistenced")
    files = [host.sh(f"cat {path}") for path in ("/etc/gpufleet/env/all.env", "/var/run/cdi/nvidia.yaml")]
    assert all(uuid in text for uuid in usable_devices(host.sh("nvidia-smi -L")).values() for text in files)
    assert "580.105.08" not in files[1]
    assert not any(write["kind"] == "reboot" for write in host.writes())


@pytest.mark.exhaustive
def test_a_holder_is_stopped_for_a_reload_only_if_it_is_listed(boot):
    host = boot("aws-g4dn,driver=580.105.08")
    host.inject("holder", name="nv-hostengine")
    host.inject("holder", name="nvidia_drm")
    message = host.unmet("refused", version="595", allow_reload=True)
    assert "A reload is blocked by nv-hostengine" in message
    assert "add to gpu_stop_services: nvidia-dcgm." in message
    assert host.driver(version="595", allow_reload=True, allow_reboot=True, check=True)["reboot_required"]

    host.driver(version="595", allow_reload=True, stop_services=["nvidia-dcgm", "ssh"])

    writes = host.writes()
    assert (service_verbs(writes, "nvidia-dcgm"), service_verbs(writes, "ssh")) == (["stop", "start"], [])
    assert host.loaded() == "595.91.07"
    assert "nvidia_drm" in host.sh("lsmod")


def test_a_program_with_the_device_open_defers_a_reload_unless_its_service_may_be_stopped(boot):
    host = boot("aws-g4dn,driver=580.105.08")
    unit = "[Service]\\nExecStart=/usr/bin/sleep infinity\\nStandardInput=file:/dev/nvidia0\\n"
    host.sh(f"printf '{unit}' >/etc/systemd/system/agent.service; systemctl start agent")
    for consent in ({"allow_reload": True}, {"allow_reboot": True}):
        assert "GPU 0 is busy with sleep of agent.service (pid" in host.unmet("deferred", version="595", **consent)

    host.driver(version="595", allow_reload=True, stop_services=["agent"])

    assert (host.loaded(), service_verbs(host.writes(), "agent")) == ("595.91.07", ["stop", "start"])


@pytest.mark.parametrize("allow_reboot", [False, True])
def test_a_module_that_will_not_unload_means_a_reboot_or_the_old_driver(boot, allow_reboot):
    host = boot(f"{HGX},driver=580.105.08")
    host.sh(
        "printf '#!/bin/sh\\necho Module is in use >&2; exit 1\\n' >/usr/local/bin/rmmod; chmod +x /usr/local/bin/rmmod"
    )

    result = host.module("driver", version="595", allow_reload=True, allow_reboot=allow_reboot)

    assert (result["failed"], result["reboot_required"]) == (not allow_reboot, allow_reboot)
    if allow_reboot:
        assert "The change takes a reboot instead." in result["warnings"][0]
        assert host.driver_versions() == {"595.91.07"}
    else:
        assert result["msg"].endswith("Driver 580.105.08 was put back.")
        assert (host.driver_versions(), host.loaded()) == ({"580.105.08"}, "580.105.08")
        assert host.is_active("nvidia-fabricmanager")


def test_module_options_wait_for_a_reboot_or_take_a_reload(boot):
    host = boot("aws-g4dn,driver=580.105.08,flavour=proprietary")
    options = {"NVreg_EnableGpuFirmware": 0, "nvidia_drm.modeset": True}

    first = host.driver(module_options=options)
    assert summaries(first) == [
        "module options: set NVreg_EnableGpuFirmware=0, nvidia_drm.modeset=1",
        "initramfs: rebuild it for 6.8.0-1044-aws",
    ]
    again = host.driver(module_options=options)
    assert (first["reboot_required"], again["changed"], again["reboot_required"]) == (True, False, True)
    assert not host.driver(module_options={})["reboot_required"]

    host.driver(module_options=options)
    host.reboot()
    assert "EnableGpuFirmware: 0" in host.sh("cat /proc/driver/nvidia/params")
    host.assert_settled(module_options=options)

    assert not host.driver(module_options={}, allow_reload=True)["reboot_required"]
    assert "EnableGpuFirmware: 18" in host.sh("cat /proc/driver/nvidia/params")
    assert host.sh("apt-mark showhold") == ""


@pytest.mark.parametrize(
    ("fault", "bound", "os"), [("nouveau", "nouveau", "rocky"), further("nova", "NovaCore", "ubuntu")]
)
def test_a_rival_driver_is_named_blacklisted_and_gone_after_one_reboot(boot, fault, bound, os):
    host = boot(f"aws-g4dn,driver=none,os={os}")
    host.inject(fault)
    assert host.facts()["gpus"][0]["error"] == f"it is bound to {bound}, not to nvidia"

    result = host.driver(version="580.178.04")
    assert result["reboot_required"]
    assert f"{bound}: blacklist it" in summaries(result)
    again = host.driver(version="580.178.04")
    assert (again["changed"], again["reboot_required"]) == (False, True)

    host.reboot()
    assert host.sh("basename $(readlink /sys/bus/pci/devices/0000:00:1e.0/driver)") == "nvidia"
    host.assert_settled(version="580.178.04")
