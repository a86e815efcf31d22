"""The health and benchmark gates, and the audit."""

import html
import json

import pytest
from support.mig import query
from support.modules import run_playbook
from support.turns import roll_out

pytestmark = pytest.mark.slow
# A workload whose speed follows the power limit.
WORKLOAD = "for i in 1 2 3 4 5 6; do nvidia-smi --query-gpu=power.limit --format=csv,noheader; done"
GATE = {
    "gpu_benchmark_gate": True,
    "gpu_benchmark_command": ["/bin/sh", "-c", WORKLOAD],
    "gpu_benchmark_metric": r"([\d.]+) W",
}


def report(fleet):
    return json.loads((fleet.folder / "report.json").read_text())["hosts"]


def test_a_sick_host_is_changed_and_fails_its_gate_until_the_fault_is_accepted(fleet):
    sick, other = hosts = fleet.light("a=aws-g4dn", "b=aws-g4dn")
    sick.inject("ecc-errors", gpu=0)
    run = roll_out(hosts, {"settings": {"power_limit": 65}})
    assert (run.statuses, query(sick, "power.limit"), other.log()) == (
        {"a": "failed", "b": "not_started"},
        ["65.00 W"],
        [],
    )
    assert "not healthy after the change" in run.outcomes["a"]["msg"]
    run = run_playbook(fleet, "--limit", "a", gpu_settings={"power_limit": 65}, gpu_health_ignore="ecc")
    assert (run.rc, run.statuses) == (0, {"a": "changed"})


def test_a_change_that_makes_a_host_slower_is_rolled_back(fleet):
    host, other = fleet.light("a=aws-g4dn", "b=aws-g4dn")
    run = run_playbook(
        fleet,
        gpu_settings={"power_limit": 60},
        gpu_rollback_on_failure="yes",
        gpu_report_dir=str(fleet.folder),
        **GATE,
    )
    assert (run.statuses, query(host, "power.limit"), other.log()) == (
        {"a": "failed", "b": "not_started"},
        ["70.00 W"],
        [],
    )
    outcome = report(fleet)["a"]
    assert [outcome["benchmark"][moment][0]["median"] for moment in ("before", "after")] == [70, 60]
    assert outcome["rolled_back"] is True


def test_an_audit_finds_drift_sickness_and_odd_hosts_and_writes_nothing(fleet):
    *hosts, _cpu = fleet.light(
        "fine=aws-g4dn", "sick=aws-g4dn", "odd=aws-g4dn,driver=535.104.12", "drift=aws-g4dn", "cpu=cpu-only"
    )
    hosts[1].inject("ecc-errors", gpu=0)
    run = run_playbook(
        fleet, playbook="gpu_audit.yml", hosts={"drift": {"gpu_ecc_enabled": False}}, gpu_report_dir=str(fleet.folder)
    )
    assert run.statuses == {"fine": "ok", "sick": "unhealthy", "odd": "ok", "drift": "would_change", "cpu": "skipped"}
    assert [
        name
        for name, host in report(fleet).items()
        if any(each["check"] == "peers" and each["status"] == "warning" for each in host["findings"])
    ] == ["odd"]
    assert (run.rc, [host.log() for host in hosts]) == (2, [[]] * 4)


def test_a_public_variable_cannot_turn_the_gate_off(fleet):
    fleet.light("a=aws-g4dn")
    run = run_playbook(fleet, "-e", "gpu_benchmark_baseline=record", gpu_settings={"power_limit": 60}, **GATE)
    assert (run.statuses, "The benchmark did not pass" in run.table["a"][1]) == ({"a": "failed"}, True)


@pytest.mark.parametrize("playbook", ["gpu_setup.yml", "gpu_audit.yml"])
def test_a_known_bad_driver_is_a_finding_everywhere(fleet, playbook):
    fleet.light("a=lambda-h100-pcie,driver=570.148.08")
    run = run_playbook(
        fleet,
        playbook=playbook,
        environment={"ANSIBLE_SHOW_CUSTOM_STATS": "true"},
        gpu_settings={"power_limit": 300},
        gpu_report_dir=str(fleet.folder),
    )
    (said,) = (each["message"] for each in report(fleet)["a"]["findings"] if "570.148.08 breaks" in each["message"])
    statistics = " ".join(run.output.partition("CUSTOM STATS")[2].split())
    page = html.unescape((fleet.folder / "report.html").read_text())
    assert [said[:40] in place for place in (run.table["a"][1], page, statistics)] == [True] * 3


@pytest.mark.exhaustive
@pytest.mark.booted
def test_a_gated_driver_change_says_how_much_steadier_the_host_is(fleet):
    host = fleet.boot("a=xe9680-h100,driver=525.60.13")
    host.inject("unsteady", driver="525.60.13")
    wanted = {"gpu_driver_version": "525.85.12", "gpu_allow_reload": True, "gpu_benchmark_gate": True}
    run = run_playbook(fleet, gpu_report_dir=str(fleet.folder), gpu_benchmark_samples=10, **wanted)
    words = "memory_bandwidth, host_to_device and compute are steadier: samples swung by 54%, and now by 1%."
    assert (run.statuses, words in run.table["a"][1]) == ({"a": "changed"}, True), run.output
    page = (fleet.folder / "report.html").read_text()
    assert (words in page.partition("<h2>Hosts")[0], "Worst: " in page) == (True, False)
