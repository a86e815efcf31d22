"""A healthy host and a sick one side by side, through both back ends."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.health import examine, problems, remedies
from support.modules import run_module
from support.sweeps import further
from support.turns import converge
from support.upkeep import gpufleet

pytestmark = pytest.mark.slow

NVL = "cloud,gpus=h100-nvl-94gb*2"
XID = "NVRM: Xid (PCI:0000:07:00): "


def twins(fleet, spec):
    return fleet.light(f"healthy={spec}", f"sick={spec}")


def said(result, check):
    return " ".join(each["message"] for each in result["findings"] if each["check"] == check)


@pytest.mark.parametrize(
    ("spec", "evidence"),
    [("aws-g6", "every g6.xlarge has"), ("cloud,gpus=h100-80gb-pcie@x8*2", "another GPU of its kind has")],
)
def test_eight_lanes_pass_in_a_guest_and_fewer_than_it_should_have_do_not(fleet, spec, evidence):
    healthy, sick = twins(fleet, spec)
    sick.inject("pcie-width", gpu=0, width=4)
    good, bad = examine(healthy), examine(sick)
    assert (problems(good), problems(bad)) == (set(), {("pcie", "GPU 0", "warning")})
    assert ("x8" in said(good, "pcie"), f"x4 in place of x8, which {evidence}" in said(bad, "pcie")) == (True, True)


def test_a_bridged_pair_passes_with_twelve_of_its_links(fleet):
    healthy, sick = twins(fleet, NVL)
    for host in (healthy, sick):
        host.inject("bridge")
    sick.inject("nvlink-down", gpu=1, link=3)
    good = examine(healthy)
    assert (problems(good), problems(examine(sick))) == (set(), {("nvlink", "GPU 1", "warning")})
    assert "12 of 18 up" in said(good, "nvlink")


def test_a_host_is_held_to_the_links_that_it_had(fleet):
    new, known = twins(fleet, NVL)
    known.inject("bridge")
    assert converge(known, {"settings": {"power_limit": 300}})["status"] == "changed"
    for gpu in (0, 1):
        known.inject("nvlink-down", gpu=gpu, link="all")
        for host in (new, known):
            host.inject("pcie-width", gpu=gpu, width=8)
    lost = {(check, f"GPU {gpu}", "warning") for check in ("nvlink", "pcie") for gpu in (0, 1)}
    assert "nothing to say what it was built with" in said(good := examine(new), "pcie")
    assert "it had 12" in gpufleet(known, "health").stdout  # That check must not lower the note.
    assert (problems(good), problems(examine(known))) == (set(), lost)

    note = known.root / "var/lib/gpufleet/links.json"
    whole = note.read_text()
    note.write_text("{")
    assert "links.json cannot be read" in run_module(known, "health_info")["warnings"][0]
    assert (gpufleet(known, "health").returncode, note.read_text()) == (0, "{")
    note.write_text(whole)
    (known.root / "proc/driver/nvidia/params").write_text("NvLinkDisable: 1\n")
    assert problems(run_module(known, "health_info")) == {each for each in lost if each[0] == "pcie"}
    with known.machine.change() as state:  # As when the instance is started on another machine.
        state.gpus[0].uuid = "GPU-00000000-0000-0000-0000-000000000001"
    assert problems(run_module(known, "health_info")) == set()


def test_damage_that_the_driver_reports(fleet):
    healthy, sick = twins(fleet, "generic,gpus=h100-80gb-pcie*5")
    for gpu, field in enumerate(("unrepairable_memory", "channel_repair_pending", "tpc_repair_pending")):
        sick.inject("repair-flag", gpu=gpu, field=field)
    sick.inject("inforom-corrupt", gpu=3)
    sick.inject("spent-bank", gpu=4)
    healthy.inject("memory-repair", gpu=4, status="done", count=8)
    healthy.inject("busy", gpu=3, name="\nWARNING: infoROM is corrupted at gpu 0000:4E:00.0")
    found = {(each["check"], each["target"], each["status"], each["remedy"]) for each in examine(sick)["findings"]}
    assert problems(examine(healthy)) == set()
    assert {each for each in found if each[2] != "pass"} == {
        ("repairs", "GPU 0", "failure", "replace"),
        ("repairs", "GPU 1", "warning", "reset"),
        ("repairs", "GPU 2", "warning", "reset"),
        ("inforom", "GPU 3", "warning", "replace"),
        ("row_remapping", "GPU 4", "warning", "none"),
    }


@pytest.mark.exhaustive
def test_a_corrupted_inforom_on_an_old_driver_and_beside_a_lost_gpu(fleet):
    healthy, sick = twins(fleet, "generic,gpus=v100*2,driver=535.104.12")
    sick.inject("inforom-corrupt", gpu=0)
    sick.inject("lost", gpu=1)
    assert (problems(examine(healthy)), ("inforom", "GPU 0", "warning") in problems(examine(sick))) == (set(), True)


def test_a_crashed_programs_name_neither_raises_nor_clears_an_xid(fleet):
    healthy, sick = twins(fleet, "generic,gpus=t4,driver=535.104.12")
    sick.inject("xid", gpu=0, code=79)
    cures = ("NVRM: loading NVIDIA", f"{XID}154, GPU recovery action changed from 0x2 (Reboot) to 0x0 (None)")
    faults = (f"{XID}79, x", "nvidia-nvswitch0: SXid (PCI:0000:84:00.0): 20034, Fatal, x")
    for host, names in ((healthy, faults), (sick, cures)):
        for name in names:
            for start in ("", "a\n", "a\n[  999.000000] ", "a\r[  999.000000] ", "a\x0c", "a\u2028"):
                host.inject("crash-log", file=start + name)
    assert (problems(examine(healthy)), problems(examine(sick))) == (set(), {("xid", "GPU 0", "failure")})


def test_a_fatal_xid_under_500000_later_lines(fleet):
    healthy, sick = twins(fleet, "generic,gpus=t4,driver=535.104.12")
    sick.inject("xid", gpu=0, code=79)
    for host in (healthy, sick):
        host.inject("log-flood", lines=500_000)
    assert (problems(examine(healthy)), problems(examine(sick))) == (set(), {("xid", "GPU 0", "failure")})


def test_a_buffer_that_has_wrapped_is_no_pass_unless_the_journal_has_the_rest(fleet):
    healthy, sick = twins(fleet, "generic,gpus=t4,driver=535.104.12")
    sick.inject("xid", gpu=0, code=79)
    journals = {host: host.run("dmesg").stdout.replace("] ", "] node kernel: ") for host in (healthy, sick)}
    for host in journals:
        host.inject("log-wrapped")
    assert problems(run_module(sick, "health_info")) == {("xid", "host", "warning")}
    for host, journal in journals.items():
        (host.root / "usr/bin/journalctl").write_text(f"#!/bin/sh\nprintf %s '{journal}'\n")
        (host.root / "usr/bin/journalctl").chmod(0o755)
    assert (problems(examine(healthy)), problems(examine(sick))) == (set(), {("xid", "GPU 0", "failure")})


def test_an_xid_that_the_host_has_seen_outlasts_the_log_and_not_the_boot(fleet):
    host = fleet.light("h=generic,gpus=t4,driver=535.104.12")
    assert converge(host, {"settings": {"power_limit": 60}})["status"] == "changed"
    host.inject("xid", gpu=0, code=79)
    assert gpufleet(host, "health").returncode == 1
    host.inject("log-wrapped")
    assert remedies(result := run_module(host, "health_info")) >= {"reboot"}
    assert not result["healthy"]
    host.reboot()
    assert problems(run_module(host, "health_info")) == set()


@pytest.mark.parametrize("backend", ["nvml", further("nvidia-smi")])
def test_a_driver_that_is_slow_to_start_is_healthy_and_a_hang_is_not(fleet, backend):
    """In real time, since the limits are what is tested."""
    hosts = fleet.light(*(f"{name}=generic,gpus=t4" for name in ("slow", "hung", "both")))
    for host in hosts:
        assert converge(host, {"settings": {"power_limit": 60}})["status"] == "changed"
        (host.root / "etc/gpufleet/monitor.json").write_text(
            json.dumps({"format": 1, "health_ignore": [], "drain": {}, "backend": backend})
        )
        host.inject("hang", seconds=3600 if host.name == "hung" else 27)
    hosts[2].inject("cuda-hang")
    with ThreadPoolExecutor() as pool:
        statuses = [done.returncode for done in pool.map(lambda host: gpufleet(host, "health"), hosts)]
    # Every nvidia-smi waits for the start, so that check gives up without a verdict, which drains nothing.
    assert statuses == ([0, 1, 1] if backend == "nvml" else [3, 1, 3])
