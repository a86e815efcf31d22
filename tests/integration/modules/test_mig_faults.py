"""`mig` when modes stay pending, GPUs are held, writes fail and others own MIG."""

import itertools

import pytest
from support.mig import devices, modes, placed, query, split
from support.modules import run_module
from support.sweeps import sampled


def services(host):
    return [(entry["action"], *entry["units"]) for entry in host.log() if entry.get("action") in ("stop", "start")]


def test_ampere_on_bare_metal_needs_no_reboot(fleet, mig):
    host = fleet.light("h=generic")
    assert (mig(host, {"profiles": {"7g": 1}})["reboot_required"], placed(host)) == (False, ["7g.40gb@0"])
    assert (mig(host, {"enabled": False})["reboot_required"], modes(host)) == (False, ["Disabled, Disabled"])


def test_ampere_in_a_virtual_machine_waits_for_a_reboot(fleet, mig):
    host = fleet.light("h=aws-p4d")
    entry = {"gpus": 0, "profiles": {"7g": 1}}
    results = [mig(host, entry), mig(host, entry)]
    assert [(result["changed"], result["reboot_required"]) for result in results] == [(True, True), (False, True)]
    host.reboot()
    assert (mig(host, entry)["reboot_required"], placed(host)) == (False, ["7g.40gb@0"])
    assert "Set gpu_allow_reboot" in mig(host, {"enabled": False})["msg"]
    assert mig(host, {"enabled": False}, allow_reboot=True)["reboot_required"] is True


@pytest.mark.parametrize("exit_status", [0, 255])
def test_a_hidden_holder_leaves_the_mode_explicitly_pending(fleet, mig, exit_status):
    host = fleet.light("h=generic")
    split(host, 0)
    host.inject("holder", name="nvidia-persistenced")
    host.inject("pending-exit", code=exit_status)
    result = mig(host, {"enabled": False})
    assert (result["failed"], result["reboot_required"], modes(host)) == (False, True, ["Enabled, Disabled"])
    assert "held by nvidia-persistenced" in result["warnings"][0]
    assert mig(host, {"enabled": False})["changed"] is False
    host.inject("release")
    result = mig(host, {"enabled": False})
    assert (result["changed"], result["reboot_required"], modes(host)) == (True, False, ["Disabled, Disabled"])


def test_a_gpu_is_not_left_empty_for_a_mode_that_stays_pending(fleet, mig):
    host = fleet.light("h=generic")
    split(host, 0, "3g.20gb@0")
    host.inject("holder", name="nvsm")
    assert "held by nvsm" in mig(host, {"enabled": False})["msg"]
    assert (modes(host), placed(host)) == (["Enabled, Enabled"], ["3g.20gb@0"])


def test_a_kernel_module_that_blocks_a_reset_is_named(fleet, mig):
    host = fleet.light("h=generic")
    host.inject("holder", name="nvidia_drm")
    result = mig(host, {"profiles": {"7g": 1}}, allow_reload=True)
    assert (result["reboot_required"], placed(host)) == (True, [])
    assert "the kernel module nvidia_drm" in " ".join(result["warnings"])


def test_a_reset_that_does_nothing_is_not_believed_and_reaches_only_the_selected_gpu(fleet, mig):
    host = fleet.light("h=generic,gpus=a100-40gb*2")
    host.inject("reset-ineffective")
    result = mig(host, {"gpus": 1, "profiles": {"7g": 1}}, allow_reload=True)
    assert (result["failed"], result["reboot_required"]) == (False, True)
    assert [(entry["action"], entry["gpu"]) for entry in host.log()] == [("set_mig", 1), ("reset", 1)]


def test_a_reset_needs_consent_and_the_settings_that_it_wipes_come_back(fleet, mig):
    host = fleet.light("h=generic")
    for setting in (("-pm", 1), ("-pl", 300)):
        host.run("nvidia-smi", *setting, check=True)
    host.inject("needs-reset")
    assert (mig(host, {"profiles": {"7g": 1}})["reboot_required"], placed(host)) == (True, [])
    assert mig(host, {"profiles": {"7g": 1}}, allow_reload=True)["reboot_required"] is False
    assert [entry["action"] for entry in host.log()].count("reset") == 1
    assert (placed(host), query(host, "power.limit")) == (["7g.40gb@0"], ["300.00 W"])


def test_a_pending_mode_is_cancelled(fleet, mig):
    host = fleet.light("h=aws-p4d")
    host.run("nvidia-smi", "-i", 0, "-mig", 1)
    result = mig(host, {"enabled": False})
    assert (result["changed"], result["reboot_required"], modes(host)[0]) == (True, False, "Disabled, Disabled")


def test_an_instance_held_by_an_unlisted_process_is_named_and_the_layout_comes_back(fleet, mig):
    host = fleet.light("h=lambda-h100-pcie")
    split(host, 0, "3g.40gb@0", "3g.40gb@4")
    host.inject("holder", name="nsys", gpu=0, start=4)
    result = mig(host, {"profiles": {"7g": 1}})
    assert result["failed"]
    assert "nsys (pid" in result["msg"]
    assert "The previous layout is back" in result["msg"]
    assert (placed(host), len(devices(host))) == (["3g.40gb@0", "3g.40gb@4"], 2)


def three_gpus(fleet, name):
    """One to reshape around a job, one to turn on and one to turn off."""
    host = fleet.light(f"{name}=generic,gpus=h100-80gb-sxm*2+a100-40gb")
    split(host, 0, "3g.40gb@4", "2g.20gb@0")
    split(host, 2, "4g.20gb@0")
    host.inject("busy", gpu=0, start=4)
    return host


CHANGE = ({"gpus": 0, "profiles": {"3g": 1, "2c.4g": 2}}, {"gpus": 1, "profiles": {"7g": 1}}, {"enabled": False})
WRITES = 11


def state(host):
    return modes(host), [placed(host, gpu) for gpu in range(3)], sorted(devices(host).values())


def test_the_change_has_as_many_writes_as_are_failed_below(fleet, mig):
    host = three_gpus(fleet, "h")
    before = len(host.log())
    assert mig(host, *CHANGE)["failed"] is False
    assert len(host.log()) - before == WRITES


@pytest.mark.slow
@pytest.mark.parametrize("nth", sampled(range(1, WRITES + 1), (1, 6, WRITES)))
def test_any_failed_write_puts_every_gpu_back(fleet, mig, nth):
    host = three_gpus(fleet, "h")
    before = state(host)
    (busy,) = (uuid for uuid, profile in devices(host).items() if profile == "3g.40gb")
    host.inject("fail-write", nth=nth)
    result = mig(host, *CHANGE)
    assert (result["status"], state(host)) == ("failed", before)
    assert "unknown error" in result["msg"]
    assert busy in devices(host)


@pytest.mark.slow
@pytest.mark.parametrize("nth", sampled(range(2, WRITES + 1), (2, 7)))
def test_when_undoing_fails_too_the_rest_is_reported_and_the_next_run_converges(fleet, mig, nth):
    host = three_gpus(fleet, "h")
    host.inject("fail-write", nth=nth, count="all")
    result = mig(host, *CHANGE)
    assert (result["status"], result["changed"]) == ("failed", True)
    assert "GPU 1 was MIG off and is left as [0-7 " in result["msg"]
    host.inject("clear")
    assert mig(host, *CHANGE)["failed"] is False
    assert state(host) == (
        ["Enabled, Enabled", "Enabled, Enabled", "Disabled, Disabled"],
        [["4g.40gb@0", "3g.40gb@4"], ["7g.80gb@0"], []],
        ["2c.4g.40gb", "2c.4g.40gb", "3g.40gb", "7g.80gb"],
    )


@pytest.mark.parametrize(
    ("path", "content", "handover"),
    [
        (
            "etc/systemd/system/multi-user.target.wants/nvidia-mig-manager.service",
            "",
            "systemctl disable nvidia-mig-manager",
        ),
        ("run/nvidia/validations/driver-ready", "", "gpu.deploy.mig-manager=false"),
        ("opt/ibm/lsf/conf/lsf.conf", 'LSF_MANAGE_MIG=N\nLSF_MANAGE_MIG="y"\n', "set it to N"),
    ],
)
def test_another_owner_is_not_fought(fleet, mig, path, content, handover):
    host = fleet.light("h=lambda-h100-pcie")
    (host.root / path).parent.mkdir(parents=True, exist_ok=True)
    (host.root / path).write_text(content)
    result = mig(host, {"enabled": True})
    assert (result["status"], host.log()) == ("refused", [])
    assert handover in result["msg"]
    assert mig(host, {"enabled": True}, ignore_gpu_operator=True)["changed"] == ("validations" in path)


def test_lsf_that_only_schedules_is_no_owner(fleet, mig):
    host = fleet.light("h=lambda-h100-pcie")
    (host.root / "etc/lsf.conf").write_text("#LSF_MANAGE_MIG=Y\nLSF_MANAGE_MIG=N\n")
    assert mig(host, {"enabled": True})["changed"]


@pytest.mark.booted
def test_only_allowed_services_are_stopped_and_they_come_back_on_failure_too(fleet, mig):
    host = fleet.boot("h=generic")
    run_module(host, "boot_restore", settings=[{"compute_mode": "default"}])  # Brings the binding.
    for name in ("nv-hostengine", "nvsm"):
        host.inject("holder", name=name)
    allowed = ["nvidia-dcgm", "nvidia-persistenced.service"]
    # A client that is killed before it has let go can hang the GPU.
    slow_stop = "[Service]\nExecStop=/bin/sh -c 'sleep 1; echo >>/run/stopped'\n"
    host.run("sh", "-c", "cat >>/usr/lib/systemd/system/nvidia-dcgm.service; systemctl daemon-reload", input=slow_stop)

    result = mig(host, {"profiles": {"7g": 1}}, stop_services=allowed)
    assert result["reboot_required"] is True, result
    assert "add it to gpu_stop_services: nvsm." in " ".join(result["warnings"])
    assert not any("nvsm" in unit for _verb, unit in services(host))

    host.inject("fail-write", nth=3)
    assert mig(host, {"profiles": {"7g": 1}}, stop_services=[*allowed, "nvsm"])["status"] == "failed"
    assert host.run("systemctl", "is-active", *allowed, "nvsm").stdout.split() == ["active"] * 3

    assert mig(host, {"profiles": {"7g": 1}}, stop_services=[*allowed, "nvsm"])["reboot_required"] is False
    assert placed(host) == ["7g.40gb@0"]
    assert [verb for verb, _ in itertools.groupby(verb for verb, _unit in services(host))] == ["stop", "start"] * 3
    assert host.run("cat", "/run/stopped").stdout == "\n" * 3
