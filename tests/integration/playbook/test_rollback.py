"""Which changes a rollback undoes, and the benchmark gate's own figures."""

import json
import re

import pytest
from support.mig import placed, query, split
from support.modules import run_module, run_playbook
from support.turns import converge, reboot, roll_out

pytestmark = pytest.mark.slow
WHOLE = {"mig_layout": [{"profiles": {"7g": 1}}]}
# A workload whose speed follows the power limit.
WORKLOAD = ["/bin/sh", "-c", "for i in 1 2 3 4 5 6; do nvidia-smi --query-gpu=power.limit --format=csv,noheader; done"]
GATE = {"benchmark_gate": True, "benchmark_command": WORKLOAD, "benchmark_metric": r"([\d.]+) W"}


def power(watts):
    return {"settings": {"power_limit": watts}}


def test_without_a_limit_only_failed_and_unfinished_changes_are_undone(fleet):
    done, failed, staged, rebooted = hosts = fleet.light(
        *(f"{name}=aws-g4dn" for name in ("done", "failed", "staged", "rebooted"))
    )
    converge(done, power(60))
    converge(rebooted, {"ecc_enabled": False})
    reboot(rebooted)
    assert roll_out(hosts, {}, verb="rollback").statuses["done"] == "skipped"

    converge(staged, {"ecc_enabled": False})
    assert converge(failed, power(60) | GATE)["status"] == "failed"
    run = run_playbook(fleet, playbook="gpu_rollback.yml")
    assert (run.rc, run.statuses) == (
        0,
        {"done": "skipped", "failed": "changed", "staged": "changed", "rebooted": "skipped"},
    )
    assert query(done, "power.limit") == ["60.00 W"]

    run = run_playbook(fleet, "--limit=done", playbook="gpu_rollback.yml")
    assert (run.statuses, query(done, "power.limit")) == ({"done": "changed"}, ["70.00 W"])


def test_several_changes_are_named_and_undone_once(fleet):
    host = fleet.light("h=lambda-h100-pcie")
    for wanted in (power(340), WHOLE, power(300)):
        converge(host, wanted)
    plan = run_module(host, "plan_info", rollback=True, rollback_changes=2)
    named = [step["summary"] for step in plan["steps"] if step["resource"] == "rollback"]
    assert [re.sub(r"\d{4}-\d\d-\d\d \d\d:\d\d", "T", each) for each in named] == [
        "undo the change of T UTC (power_limit)",
        "undo the change of T UTC (mig)",
    ]
    assert "a record of only 3" in converge(host, {"rollback_changes": 4}, verb="rollback")["msg"]
    assert [converge(host, {"rollback_changes": 2}, verb="rollback")["status"] for _ in range(2)] == ["changed", "ok"]
    assert (placed(host), query(host, "power.limit")) == ([], ["340.00 W"])

    converge(host, power(250))  # What was undone no longer counts.
    assert converge(host, {"rollback_changes": 2}, verb="rollback")["status"] == "changed"
    assert query(host, "power.limit") == ["350.00 W"]


@pytest.mark.exhaustive
def test_the_last_ten_changes_are_kept(fleet):
    host = fleet.light("h=lambda-h100-pcie")
    for watts in range(300, 312):
        converge(host, power(watts))
    assert len(json.loads((host.root / "var/lib/gpufleet/last_change.json").read_text())["earlier"]) == 9
    converge(host, {"rollback_changes": 10}, verb="rollback")
    assert query(host, "power.limit") == ["301.00 W"]


def test_a_rollback_that_a_job_defers_leaves_the_history_as_it_was(fleet):
    host = fleet.light("h=lambda-h100-pcie")
    converge(host, WHOLE)
    host.inject("busy", gpu=0)
    assert converge(host, {"busy_timeout": 1}, verb="rollback")["status"] == "deferred"
    assert converge(host, WHOLE)["status"] == "ok"


@pytest.mark.parametrize(("limit", "has_bad"), [("all", True), ("!bad", False), ("*d", True)])
def test_a_pattern_does_not_reach_good_hosts_once_the_failed_one_is_out_of_sight(fleet, limit, has_bad):
    good, bad = fleet.light("good=aws-g4dn", "bad=aws-g4dn")
    converge(good, power(60))
    converge(bad, power(60) | GATE)
    for _ in range(2):
        assert roll_out([good, *[bad] * has_bad], {}, verb="rollback", limit=limit).statuses["good"] == "skipped"


def test_a_pattern_undoes_finished_changes_where_none_has_failed(fleet):
    converge(fleet.light("good=aws-g4dn"), power(60))
    assert run_playbook(fleet, "--limit=go*", playbook="gpu_rollback.yml").statuses == {"good": "changed"}


def test_a_deferred_rollback_of_two_changes_does_not_make_them_one(fleet):
    host = fleet.light("h=lambda-h100-pcie")
    for wanted in (WHOLE, {"ecc_enabled": False}):
        converge(host, wanted)
    host.inject("busy", gpu=0)
    assert converge(host, {"busy_timeout": 1, "rollback_changes": 2}, verb="rollback")["status"] == "deferred"
    host.inject("idle")
    assert (converge(host, {}, verb="rollback")["status"], placed(host)) == ("changed", ["7g.80gb@0"])


def test_what_was_made_by_hand_between_two_changes_comes_back(fleet):
    host = fleet.light("h=lambda-h100-pcie")
    converge(host, power(300))
    split(host, 0, "3g.40gb@4")
    converge(host, WHOLE)
    converge(host, {"rollback_changes": 2}, verb="rollback")
    assert (placed(host), query(host, "power.limit")) == (["3g.40gb@4"], ["350.00 W"])


def test_undoing_a_power_limit_leaves_a_newer_layout_alone(fleet):
    host = fleet.light("h=lambda-h100-pcie")
    for wanted in (WHOLE, power(300)):
        converge(host, wanted)
    run_module(host, "mig", layout=[{"profiles": {"3g": 2}}])
    assert (converge(host, {}, verb="rollback")["status"], len(placed(host))) == ("changed", 2)


def test_a_rollback_says_what_stays(fleet):
    host = fleet.light("h=lambda-h100-pcie")
    converge(host, WHOLE | {"environment_enabled": True})
    said = " ".join(finding["message"] for finding in converge(host, {}, verb="rollback")["findings"])
    assert "does not undo these steps. host: keep the environment files current" in said


def record_a_baseline(host):
    assert run_module(host, "benchmark", command=WORKLOAD, metric=GATE["benchmark_metric"])["changed"]
    return (host.root / "var/lib/gpufleet/baselines.json").read_text()


def test_the_gate_keeps_its_own_figures_from_the_first_attempt(fleet):
    host = fleet.light("h=lambda-h100-pcie")
    baselines = record_a_baseline(host)
    for setting in (("-pm", 1), ("-pl", 300)):
        host.run("nvidia-smi", *setting, check=True)
    assert [converge(host, power(watts) | GATE)["status"] for watts in (200, 201, 299)] == [
        "failed",
        "failed",
        "changed",
    ]
    assert (host.root / "var/lib/gpufleet/baselines.json").read_text() == baselines


@pytest.mark.parametrize(("has_baseline", "status"), [(True, "failed"), (False, "refused")])
def test_a_gate_that_is_first_turned_on_for_a_retry_does_not_pass_for_want_of_figures(fleet, has_baseline, status):
    host = fleet.light("h=lambda-h100-pcie")
    if has_baseline:
        record_a_baseline(host)
    host.inject("ecc-errors", gpu=0)
    assert converge(host, power(200))["status"] == "failed"
    host.inject("clear")
    ended = converge(host, power(200) | GATE)
    assert (ended["status"], "benchmark" in ended["msg"]) == (status, True)


def test_a_workload_that_fails_before_the_change_refuses_it(fleet):
    host = fleet.light("h=lambda-h100-pcie")
    ended = converge(host, power(200) | GATE | {"benchmark_command": ["false"]})
    assert (ended["status"], "no figures before the change" in ended["msg"], host.log()) == ("refused", True, [])
