"""gpu_tasks_before and gpu_tasks_after."""

import json

import pytest
from support.cores import core_bin
from support.mig import query
from support.modules import run_playbook
from support.sweeps import further
from support.turns import Scheduler

pytestmark = pytest.mark.slow
POWER = {"gpu_settings": {"power_limit": 60}}


def saved(fleet, name, *tasks):
    (fleet.folder / name).write_text(json.dumps(tasks))
    return str(fleet.folder / name)


@pytest.mark.parametrize("core", [further("oldest"), "newest"])
def test_they_run_around_the_steps_of_a_drained_host_and_not_without_a_change(fleet, core):
    host, seen = fleet.light("h=aws-g4dn"), fleet.folder / "seen"
    scheduler = Scheduler(host)
    script = f"test -e {host.root}/var/closed && nvidia-smi --query-gpu=power.limit --format=csv,noheader"
    look = saved(fleet, "look.yml", {"ansible.builtin.shell": f"{script} >>{seen}", "environment": host.environment})
    wanted = POWER | scheduler.variables | {"gpu_tasks_before": look, "gpu_tasks_after": look}
    assert "run gpu_tasks_after" in run_playbook(fleet, "--check", **wanted).output
    for status in ("changed", "ok"):
        run = run_playbook(fleet, core=core_bin(core), **wanted)
        assert (run.statuses, seen.read_text(), scheduler.drained) == ({"h": status}, "70.00 W\n60.00 W\n", False)


@pytest.mark.parametrize(("moment", "watts"), [further("before", "70.00 W"), ("after", "60.00 W")])
def test_one_that_fails_stops_the_rollout_and_is_run_again_by_the_next(fleet, moment, watts):
    first, second = fleet.light("a=aws-g4dn", "b=aws-g4dn")
    wanted = POWER | {f"gpu_tasks_{moment}": saved(fleet, "own.yml", {"ansible.builtin.fail": {"msg": "No firmware."}})}
    for _ in range(2):
        run = run_playbook(fleet, **wanted)
        assert (run.statuses, query(first, "power.limit")) == ({"a": "failed", "b": "not_started"}, [watts]), run.output
        assert (f"gpu_tasks_{moment} failed: No firmware." in run.table["a"][1], second.log()) == (True, [])
    saved(fleet, "own.yml", {"ansible.builtin.debug": {}})
    assert set(run_playbook(fleet, **wanted).statuses.values()) == {"changed"}


def test_a_host_that_ansible_loses_in_them_is_reported_and_keeps_nobody_waiting(fleet):
    fleet.light("a=aws-g4dn", "b=aws-g4dn")
    dead = {"ansible_connection": "ssh", "ansible_host": "127.0.0.1", "ansible_port": 1}
    lost = saved(fleet, "own.yml", {"ansible.builtin.ping": None, "vars": dead})
    run = run_playbook(fleet, gpu_tasks_before=lost, **POWER)
    assert (run.rc != 0, run.statuses) == (True, {"a": "unreachable", "b": "not_started"}), run.output


def test_a_file_that_is_missing_or_holds_no_tasks_is_refused_before_any_change(fleet):
    hosts = fleet.light("a=aws-g4dn", "b=aws-g4dn")
    (fleet.folder / "vars.yml").write_text("name: value")
    files = {"a": {"gpu_tasks_after": "nowhere.yml"}, "b": {"gpu_tasks_after": str(fleet.folder / "vars.yml")}}
    run = run_playbook(fleet, hosts=files, **POWER)
    assert (set(run.statuses.values()), [host.log() for host in hosts]) == ({"refused"}, [[], []])
    assert all("gpu_tasks_after" in detail for _status, detail in run.table.values())
