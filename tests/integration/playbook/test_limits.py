"""Ansible's part in the fleet's limits: hosts outside --limit, a delegate, few forks, and an approval."""

import json
import re
from datetime import UTC, datetime

import pytest
from support.cores import core_bin
from support.modules import run_playbook
from support.sweeps import further
from support.turns import converge
from support.upkeep import stored

pytestmark = pytest.mark.slow
WHOLE = [{"profiles": {"7g": 1}}]
POWER = [{"persistence_mode": True, "power_limit": 250}]


def scheduler_in(folder):
    """A drained node has a file there."""
    return {
        "gpu_drain_method": "command",
        "gpu_drain_command": ["/bin/touch", f"{folder}/{{node}}"],
        "gpu_drain_resume_command": ["/bin/rm", f"{folder}/{{node}}"],
        "gpu_drain_status_command": ["/usr/bin/test", "-e", f"{folder}/{{node}}"],
    }


@pytest.mark.parametrize(
    ("core", "delegate"), [(None, "localhost"), further("oldest", "localhost"), further("newest", None)]
)
def test_a_rack_whose_room_a_host_outside_the_limit_has_taken_is_refused(fleet, tmp_path, core, delegate):
    fleet.light("a1=lambda-h100-pcie", "b1=lambda-h100-pcie")
    (tmp_path / "node-a2").touch()
    hosts = {"a2": {"gpu_drain_node": "node-a2"}, "c1": {"gpu_hold": "fan"}}
    hosts["d1"] = {"gpu_failure_domain": "{{ ansible_facts.nothing }}"}
    variables = scheduler_in(tmp_path) | {"gpu_drain_delegate": delegate, "gpu_mig_layout": WHOLE}
    variables |= {"gpu_failure_domain": "{{ inventory_hostname[0] }}", "gpu_domain_batch_size": 1}
    variables |= {"gpu_max_unavailable": "60%", "gpu_deadline": datetime(2999, 3, 1, 6, tzinfo=UTC)}

    run = run_playbook(fleet, "--limit=a1,b1", "--forks=1", hosts=hosts, core=core and core_bin(core), **variables)

    assert run.statuses == {"a1": "refused", "b1": "changed"}, run.output
    said = " ".join(run.output.split())
    assert "hosts of the domain a be out, and these are out of service: a2." in said
    assert "Of 5 GPU hosts, these count as out of service: a2, c1." in said
    assert "No host begins after 2999-03-01 06:00 UTC" in said


@pytest.mark.exhaustive
def test_one_worker_takes_racks_through_a_soak_and_seconds_count_from_the_approved_run(fleet):
    hosts, plan = fleet.light(*(f"{name}=lambda-h100-pcie" for name in ("a1", "a2", "b1"))), fleet.folder / "plan"
    variables = {"gpu_failure_domain": "{{ inventory_hostname[0] }}", "gpu_domain_batch_size": 1, "gpu_settings": POWER}
    variables |= {"gpu_soak_seconds": "2", "gpu_deadline": "600", "gpu_report_dir": str(plan)}
    variables["hosts"] = {"a2": {"gpu_canary": True}}
    run_playbook(fleet, "--check", **variables)
    assert [stored(host, "soak") for host in hosts] == [None] * 3

    run = run_playbook(fleet, "--forks=1", gpu_approved_plan=str(plan / "report.json"), **variables)

    assert (run.rc, set(run.statuses.values())) == (0, {"changed"}), run.output
    results = json.loads((plan / "report.json").read_text())["hosts"]
    assert results["a2"]["timeline"]["soaking"] + 1.9 < results["a2"]["timeline"]["ended"]
    assert min(results, key=lambda name: results[name]["timeline"]["ended"]) == "a2"
    assert "The pace is set by gpu_batch_size and Ansible's forks, at 1" in results["b1"]["limit"]


def test_a_soak_that_is_damaged_is_refused_and_kept(fleet):
    host, declared = fleet.light("h=lambda-h100-pcie"), {"settings": POWER, "soak_seconds": 600}
    assert "a later run judges it" in converge(host, declared)["msg"]
    path = host.root / "var/lib/gpufleet/soak.json"
    path.write_text(damaged := path.read_text().replace('"passed"', '"past"'))
    outcome = converge(host, declared)
    assert (outcome["status"], "soak.json is damaged" in outcome["msg"], path.read_text()) == ("refused", True, damaged)


@pytest.mark.parametrize("core", [further(None), further("oldest"), further("newest")])
def test_a_delegate_is_asked_through_one_host_of_each_scheduler_and_no_other_run_shows_the_task(fleet, tmp_path, core):
    fleet.light("a=lambda-h100-pcie", "b=lambda-h100-pcie", "c=lambda-h100-pcie")
    (other := tmp_path / "other").mkdir()
    (other / "b").touch()
    (tmp_path / "c").touch()

    def audit(**hosts):
        options = {"playbook": "gpu_audit.yml", "core": core and core_bin(core), "gpu_report_dir": str(fleet.folder)}
        run = run_playbook(fleet, hosts=hosts, **options)
        results = json.loads((fleet.folder / "report.json").read_text())["hosts"]
        out = [name for name, each in results.items() if (each.get("service") or {}).get("takes_jobs") is False]
        task = run.output.partition("TASK [Ask each scheduler")[2].partition("TASK [")[0]
        return out, sorted(re.findall(r"^\w+: \[\w+", task, re.M))

    first, second = (scheduler_in(folder) | {"gpu_drain_delegate": "localhost"} for folder in (tmp_path, other))
    assert audit(c=scheduler_in(tmp_path)) == (["c"], [])
    assert audit(c=first) == (["c"], ["ok: [c"])
    assert audit(b=second, c=first) == (["b", "c"], ["ok: [b", "ok: [c", "skipping: [a"])


def test_a_time_of_day_does_not_pass_for_seconds(fleet):
    fleet.light("a=lambda-h100-pcie", "b=lambda-h100-pcie")
    (folder := fleet.folder / "host_vars").mkdir(exist_ok=True)
    (folder / "a.yml").write_text("gpu_deadline: 18:00\n")
    run = run_playbook(fleet, "--check", gpu_deadline=600, gpu_settings=POWER)
    assert run.statuses == {"a": "refused", "b": "would_change"}, run.output
    assert "gpu_deadline is '18:00'. Use a date with its time" in " ".join(run.output.split())
