"""gpu_setup.yml on light hosts."""

import json

import pytest
from support.mig import BALANCED, BALANCED_PLACED, modes, placed, split
from support.modules import run_playbook
from support.turns import roll_out

pytestmark = pytest.mark.slow
H100 = "generic,gpus=h100-80gb-sxm"
LAYOUT = [{"profiles": BALANCED}]


def files(host):
    return {path: path.read_bytes() for path in host.root.rglob("*") if path.is_file()}


def test_check_mode_gives_every_host_a_line_and_writes_nothing(fleet):
    hosts = fleet.light(
        *(f"{name}={H100}" for name in ("free", "busy", "typo", "index", "number", "label")),
        "cpu=cpu-only",
        "amd=aws-g4dn",
    )
    hosts[1].inject("busy", gpu=0, name="train")
    (fleet.folder / "parted.yaml").write_text("version: v1\nmig-configs: {only: [{devices: all, mig-enabled: false}]}")
    before = [files(host) for host in hosts]
    run = run_playbook(
        fleet,
        "--check",
        "--diff",
        gpu_mig_layout=LAYOUT,
        hosts={
            "typo": {"gpu_mig_layout": [{"profiles": {"3g.41gb": 1}}]},
            "index": {"gpu_ecc_enabled": False, "gpu_ecc_gpus": 8},
            "number": {"gpu_driver_version": 550.120},
            "label": {
                "gpu_mig_layout": "",
                "gpu_mig_parted_file": str(fleet.folder / "parted.yaml"),
                "gpu_mig_parted_label": "x",
            },
            "amd": {"gpu_mig_layout": [], "ansible_connection": "ssh", "ansible_host": "127.0.0.1", "ansible_port": 1},
        },
    )
    assert run.statuses == {
        **dict.fromkeys(("typo", "index", "number", "label"), "refused"),
        "free": "would_change",
        "busy": "deferred",
        "cpu": "skipped",
        "amd": "unreachable",
    }
    details = {
        "typo": "Its profiles: 1g.10gb,",
        "index": "GPUs are: 0.",
        "number": "uote",
        "label": "Its labels: only.",
        "busy": "train",
    }
    assert [name for name, text in details.items() if text not in run.table[name][1]] == []
    assert run.table["label"][1].startswith("The mig-parted file has no label")
    assert "[4-7 3g.40gb created]" in run.output
    assert (run.rc, [files(host) for host in hosts]) == (4, before)


def test_a_change_goes_on_past_a_busy_host_and_a_rerun_is_one_module_a_host(fleet):
    busy, free, t4 = fleet.light(f"busy={H100}", f"free={H100},binding=none", "t4=aws-g4dn")
    busy.inject("busy", gpu=0)
    parted = {
        "version": "v1",
        "mig-configs": {"mixed": [{"devices": "all", "mig-enabled": True, "mig-devices": BALANCED}]},
    }
    (fleet.folder / "parted.yaml").write_text(json.dumps(parted))
    wanted = {
        "busy": {"gpu_mig_layout": LAYOUT},
        "free": {"gpu_mig_parted_file": str(fleet.folder / "parted.yaml"), "gpu_settings": {"power_limit": 600}},
        "t4": {"gpu_ecc_enabled": "off"},
    }
    run = run_playbook(fleet, "-e", "gpu_allow_reboot=false", hosts=wanted, gpu_report_dir=str(fleet.folder))
    assert (run.rc, run.statuses) == (2, {"busy": "deferred", "free": "changed", "t4": "reboot_required"})
    assert (busy.log(), placed(free), modes(t4, "ecc")) == ([], BALANCED_PLACED, ["Enabled, Disabled"])
    reported = json.loads((fleet.folder / "report.json").read_text())["hosts"]["free"]
    assert len(reported["host"]["gpus"][0]["instances"]) == 4
    assert {finding["status"] for finding in reported["findings"]} <= {"pass", "warning"}

    run = run_playbook(fleet, "-vvv", "--limit", "free,t4", hosts=wanted)
    assert (run.rc, run.statuses) == (0, {"free": "ok", "t4": "reboot_required"})
    assert run.output.count("Using module file") == 2


def test_a_platform_playbook_refuses_other_hosts(fleet):
    fleet.light("a=aws-g4dn", "b=lambda-a10")
    assert run_playbook(fleet, playbook="aws_setup.yml").statuses == {"a": "ok", "b": "refused"}


def test_the_first_failure_stops_the_rollout_and_the_rerun_starts_there(fleet):
    first, second, third = hosts = fleet.light(*(f"{name}={H100}" for name in ("a", "b", "c")))
    second.inject("fail-write", nth=1)
    run = run_playbook(fleet, gpu_mig_layout=LAYOUT, gpu_batch_size=1)
    assert (run.rc, run.statuses, third.log()) == (2, {"a": "changed", "b": "failed", "c": "not_started"}, [])

    second.inject("fail-write", nth=1)
    run = roll_out(hosts, {"mig_layout": [{"profiles": {"7g": 1}}]})
    assert (run.statuses, placed(first)) == ({"a": "not_started", "b": "failed", "c": "not_started"}, BALANCED_PLACED)

    second.inject("busy", gpu=0)
    run = roll_out(hosts, {"mig_layout": LAYOUT})
    assert run.statuses == {"a": "ok", "b": "deferred", "c": "not_started"}

    run = roll_out(hosts, {}, verb="rollback")
    assert (run.statuses, placed(first)) == ({"a": "skipped", "b": "changed", "c": "ok"}, BALANCED_PLACED)


def test_a_busy_host_is_waited_for_and_then_left_untouched(fleet):
    busy, _free = hosts = fleet.light(f"busy={H100}", f"free={H100}")
    busy.inject("busy", gpu=0)
    run = roll_out(hosts, {"mig_layout": LAYOUT, "busy_timeout": 2})
    assert run.statuses == {"busy": "deferred", "free": "changed"}
    assert (busy.log(), list(busy.root.glob("*/**/gpufleet/*"))) == ([], [])


def test_a_rollback_returns_to_the_exact_earlier_state_once(fleet):
    host = fleet.light(f"h={H100}*2")
    split(host, 0, "3g.40gb@0")
    wanted = {"gpu_mig_layout": LAYOUT, "gpu_settings": {"power_limit": 500}, "gpu_ecc_enabled": False}
    assert run_playbook(fleet, **wanted).statuses == {"h": "reboot_required"}

    def roll_back(*options):
        return run_playbook(fleet, "-e", json.dumps(wanted), "-lh", *options, playbook="gpu_rollback.yml").statuses["h"]

    assert (roll_back("--check"), placed(host)) == ("would_change", BALANCED_PLACED)
    assert [roll_back(), roll_back()] == ["changed", "ok"]
    assert (placed(host), modes(host)[1], modes(host, "ecc")) == (
        ["3g.40gb@0"],
        "Disabled, Disabled",
        ["Enabled, Enabled"] * 2,
    )
    assert host.run("nvidia-smi", "--query-gpu=power.limit", "--format=csv,noheader").stdout == "700.00 W\n" * 2


def test_a_mig_change_takes_few_tasks_and_executions(fleet):
    fleet.light(f"h={H100}")
    run = run_playbook(fleet, "-vvv", gpu_mig_layout=LAYOUT)
    assert run.statuses == {"h": "changed"}
    assert run.output.count("\nTASK [") <= 15
    assert 0 < run.output.count("Using module file") <= 4
