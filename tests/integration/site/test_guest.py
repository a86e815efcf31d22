"""The playbooks among a user's own plays."""

import json
import re

import pytest
import yaml
from support.mig import query
from support.modules import facts, run_playbook
from support.site import DEAD, LATER, Witness, on_each_core, ours, play, recap, run_site, went_on
from support.sweeps import further, sampled
from support.turns import Scheduler, converge, roll_out

pytestmark = pytest.mark.slow
T4 = "aws-g4dn"
POWER = {"gpu_settings": {"power_limit": 60}}
EARLIER = play({"ansible.builtin.ping": None})
PLAYBOOKS = ["gpu_setup", "aws_setup", "gpu_audit", "gpu_rollback", "gpu_maintain", "gpu_repair", "gpu_benchmark"]
PLAYBOOKS += ["gpu_accept"]
# Any module that is run on it fails.
SWITCH = {"ansible_connection": "local", "ansible_python_interpreter": "/bin/false"}


@on_each_core
@pytest.mark.parametrize(("canary_is", "status"), [(DEAD, "unreachable"), (SWITCH, "not_started")])
def test_the_others_wait_for_a_failed_canary_that_an_earlier_play_has_dropped(fleet, core, canary_is, status):
    canary, other = fleet.light(f"a={T4}", f"b={T4}")
    canary.inject("fail-write", nth=1)
    assert roll_out([canary, other], {"settings": POWER["gpu_settings"]}).statuses["b"] == "not_started"
    run = run_site(fleet, EARLIER, ours(), core=core, hosts={"a": canary_is}, **POWER)
    assert (run.statuses, other.log()) == ({"a": status, "b": "not_started"}, []), run.output


@pytest.mark.exhaustive
def test_they_wait_too_where_the_dropped_canary_has_not_joined_the_group_that_is_chosen(fleet):
    canary, other = fleet.light(f"a={T4}", f"b={T4}")
    canary.inject("fail-write", nth=1)
    roll_out([canary, other], {"settings": POWER["gpu_settings"]})
    plays = (play(*EARLIER["tasks"], {"ansible.builtin.group_by": {"key": "found"}}), ours(vars={"gpu_hosts": "found"}))
    run = run_site(fleet, *plays, hosts={"a": DEAD}, **POWER)
    assert (run.statuses, other.log()) == ({"b": "not_started"}, []), run.output
    assert run_site(fleet, *plays, options=["--limit=!a"], hosts={"a": DEAD}, **POWER).statuses == {"b": "changed"}


@on_each_core
def test_a_when_that_is_false_for_all_hosts_does_nothing(fleet, core):
    host = fleet.light(f"a={T4}")
    run = run_site(fleet, *(ours(name, when=False) for name in PLAYBOOKS), LATER, core=core)
    assert (run.rc, went_on(run), any(host.calls().values())) == (0, {"a"}, False), run.output


@on_each_core
@pytest.mark.parametrize(("watts", "rc", "later"), [further(60, 0, {"a", "switch", "web"}), (9, 2, {"switch", "web"})])
def test_a_when_is_judged_for_no_host_that_lacks_its_variables(fleet, core, watts, rc, later):
    fleet.light(f"a={T4}")
    (tasks := fleet.folder / "own.yml").write_text("- ansible.builtin.debug:")
    hosts = {
        "switch": SWITCH,
        "web": SWITCH | {"is_managed": False},
        "a": {"is_managed": True, "gpu_tasks_before": str(tasks)},
    }
    chosen = ours(vars={"gpu_hosts": "a"}, when="is_managed")
    run = run_site(fleet, chosen, LATER, core=core, hosts=hosts, gpu_settings={"power_limit": watts})
    assert (run.rc, went_on(run)) == (rc, later), run.output


@on_each_core
def test_only_the_hosts_in_trouble_fail_and_later_plays_know_how_each_ended(fleet, core):
    good, busy, refused, held = fleet.light(*(f"{name}=lambda-h100-pcie" for name in ("good", "busy", "bad", "held")))
    busy.inject("busy", gpu=0)
    converge(held, {"hold": "new fans"})
    hosts = {"dead": DEAD, "bad": {"gpu_settings": {"power_limit": 9}}}
    wanted = {"gpu_mig_layout": [{"profiles": {"3g": 2}}], "gpu_report_dir": str(fleet.folder / "report")}
    witness = Witness(fleet)
    settings = {"ANSIBLE_ANY_ERRORS_FATAL": "true"}
    run = run_site(fleet, ours(), LATER, witness.play, core=core, hosts=hosts, environment=settings, **wanted)

    ended = {"good": "changed", "busy": "deferred", "bad": "refused", "held": "held", "dead": "unreachable"}
    assert (run.statuses, went_on(run), run.rc) == (ended, {"good", "held"}, 4), run.output
    counts = {name: (each["failed"], each["unreachable"]) for name, each in recap(run).items() if name in ended}
    assert counts == {"good": (0, 0), "busy": (1, 0), "bad": (1, 0), "held": (0, 0), "dead": (0, 1)}
    assert recap(run)["dead"]["ok"] == 0
    assert witness["result"] == json.loads((fleet.folder / "report/report.json").read_text())["hosts"]
    assert witness["facts"] == {host.name: facts(host) for host in (good, busy, refused, held)}
    assert [device["profile"] for device in witness["facts"]["good"]["devices"]] == ["3g.40gb"] * 2


@on_each_core
@pytest.mark.parametrize("playbook", sampled(PLAYBOOKS, ["gpu_setup", "gpu_accept"]))
def test_gpu_hosts_chooses_and_the_site_goes_on_when_all_of_them_fail(fleet, core, playbook):
    fleet.light(f"a={T4}")
    hosts, witness = {"switch": SWITCH, "dead": DEAD, "a": {"gpu_timeout": "soon"}}, Witness(fleet)
    chosen = ours(playbook, vars={"gpu_hosts": "a,dead"})
    run = run_site(fleet, chosen, LATER, witness.play, core=core, hosts=hosts)
    assert (run.statuses, went_on(run), run.rc) == ({"a": "refused", "dead": "unreachable"}, {"switch"}, 4), run.output
    assert {name: result["status"] for name, result in witness["result"].items()} == run.statuses


@on_each_core
@pytest.mark.parametrize("playbook", sampled(PLAYBOOKS, ["gpu_setup", "gpu_benchmark"]))
def test_a_when_on_the_import_works_though_it_is_false_for_the_first_host(fleet, core, playbook):
    _first, second = fleet.light(f"a={T4}", f"b={T4}")
    witness = Witness(fleet)
    chosen = ours(playbook, when="inventory_hostname == 'b'")
    run = run_site(fleet, chosen, LATER, witness.play, core=core, hosts={"a": SWITCH}, **POWER)
    assert (list(run.statuses), went_on(run), run.rc) == (["b"], {"a", "b"}, 0), run.output
    assert witness["facts"] == {"b": facts(second)}
    ended = {"gpu_setup": "changed", "aws_setup": "changed", "gpu_audit": "would_change"}
    assert witness["result"]["b"]["status"] == ended.get(playbook, "ok")


@pytest.mark.exhaustive
@on_each_core
@pytest.mark.parametrize(
    "drift",
    [
        ["gpu_result.status == 'would_change'", "ansible_facts.nvidia.gpus[0].settings.power_limit != 60"],
        "has_drifted | bool",
    ],
    ids=["plainly", "through a variable"],
)
def test_a_when_may_read_what_an_earlier_import_left(fleet, core, drift):
    right, drifted, failing = fleet.light(f"a={T4}", f"b={T4}", f"c={T4}")
    converge(right, {"settings": POWER["gpu_settings"]})
    failing.inject("fail-write", nth=1)
    witness, audit = Witness(fleet), ours("gpu_audit", when="gpu_result is not defined")
    setup = ours(when=drift, vars={"has_drifted": "{{ gpu_result.status == 'would_change' }}"})
    run = run_site(fleet, audit, setup, LATER, witness.play, core=core, gpu_batch_size=1, **POWER)
    ended = {name: result["status"] for name, result in witness["result"].items()}
    assert (ended, went_on(run), run.rc) == ({"a": "ok", "b": "changed", "c": "failed"}, {"a", "b"}, 2), run.output
    assert witness["facts"] == {host.name: facts(host) for host in (right, drifted, failing)}


@on_each_core
def test_the_only_host_cannot_be_reached(fleet, core):
    fleet.light(f"a={T4}")
    run = run_site(fleet, ours("gpu_audit"), core=core, hosts={"a": DEAD}, gpu_report_dir=str(fleet.folder / "report"))
    assert (run.statuses, run.rc, recap(run)["a"]["unreachable"]) == ({"a": "unreachable"}, 4, 1), run.output
    assert json.loads((fleet.folder / "report/report.json").read_text())["counts"] == {"unreachable": 1}


@on_each_core
def test_a_host_whose_variables_ansible_cannot_use_fails_alone(fleet, core):
    fleet.light(f"a={T4}")
    hosts = {"b": {"ansible_host": "{{ nowhere }}"}, "c": {"ansible_connection": "pigeon"}}
    witness = Witness(fleet)
    run = run_site(fleet, ours("gpu_audit"), LATER, witness.play, core=core, hosts=hosts)
    assert (run.statuses["a"], went_on(run), run.rc) == ("ok", {"a"}, 2), run.output
    assert witness["result"]["a"]["status"] == "ok"
    assert {run.statuses[name] for name in hosts} == {"not_started"}


def test_the_site_goes_on_when_the_only_changing_host_is_lost_in_the_operators_tasks(fleet):
    fleet.light(f"a={T4}")
    lost = fleet.folder / "own.yml"
    lost.write_text(yaml.safe_dump([{"ansible.builtin.ping": None, "vars": DEAD}]))
    wanted = POWER | {"gpu_tasks_before": str(lost)}
    run = run_site(fleet, ours(vars={"gpu_hosts": "!web"}), LATER, hosts={"web": SWITCH}, **wanted)
    assert (went_on(run), run.rc) == ({"web"}, 4), run.output


@on_each_core
@pytest.mark.parametrize("playbook", sampled(PLAYBOOKS, ["gpu_setup"]))
def test_tags_for_other_plays_leave_no_trace(fleet, core, playbook):
    host, witness = fleet.light(f"a={T4}"), Witness(fleet)
    plays = (ours(playbook, when="set_by_a_skipped_play"), LATER | {"tags": "web"}, witness.play | {"tags": "web"})
    run = run_site(fleet, *plays, options=["--tags=web"], core=core, gpu_report_dir=str(fleet.folder / "report"))
    assert (run.rc, went_on(run), any(host.calls().values()), witness["result"]) == (0, {"a"}, False, {}), run.output
    assert not (fleet.folder / "report").exists()


@pytest.mark.exhaustive
@on_each_core
def test_any_name_works(fleet, core):
    names = ["gpu node 1", "rack1:b", "gpu,2", "!gpu", "gpu", "größe*", "7"]
    hosts = dict(zip(names, fleet.light(*(f"h{number}={T4}" for number in range(len(names)))), strict=True))
    inventory = yaml.safe_load(fleet.inventory.read_text())["all"]["hosts"]
    add = {"name": "{{ item.key | string }}", "groups": "odd", "ansible_connection": "local", "ansible_become": False}
    add["ansible_python_interpreter"] = "{{ item.value }}"
    pythons = {name: inventory[host.name]["ansible_python_interpreter"] for name, host in hosts.items()}
    first = play({"ansible.builtin.add_host": add, "loop": "{{ pythons | dict2items }}"}, hosts="localhost")
    for name in names[:4]:
        hosts[name].inject("xid", gpu=0, code=79)
    wanted = POWER | {"gpu_health_ignore": ["xid", "recovery"], "gpu_batch_size": "100%"}
    setup, audit = ours(vars={"gpu_hosts": "odd", **wanted}), ours("gpu_audit", vars={"gpu_hosts": "{{ groups.odd }}"})
    plays = (first | {"vars": {"pythons": pythons}}, setup, audit, LATER | {"hosts": "odd"})
    run = run_site(fleet, *plays, core=core, environment={"ANSIBLE_JINJA2_NATIVE": "true"} if core == "oldest" else {})
    assert [query(host, "power.limit") for host in hosts.values()] == [["60.00 W"]] * len(names), run.output
    assert (went_on(run), run.rc) == (set(names[4:]), 2), run.output


@pytest.mark.exhaustive
@on_each_core
def test_the_operators_strategy_and_time_limit_do_not_reach_our_tasks(fleet, core):
    hosts = fleet.light(f"a={T4}", f"b={T4}")
    own = {host.name: Scheduler(host).variables for host in hosts}
    own["a"]["gpu_drain_jobs_command"] = ["sleep", "1.1"]
    plays = [ours(name) for name in ("gpu_setup", "gpu_audit", "gpu_benchmark")]
    plays.append(ours("gpu_accept") | {"vars": {"gpu_override_drain_method": "none"}})  # The nodes are in service.
    settings = {"ANSIBLE_STRATEGY": "free", "ANSIBLE_TASK_TIMEOUT": "1"}
    run = run_site(fleet, *plays, core=core, hosts=own, environment=settings, **POWER)
    rows = re.findall(r"^HOST .*\n((?:.+\n)+)", run.output, re.M)
    assert (run.rc, len(rows), "WARNING" in run.output) == (0, 4, False), run.output
    assert [query(host, "power.limit") for host in hosts] == [["60.00 W"]] * 2


def test_gpu_hosts_in_the_inventory_is_refused_before_any_host_is_reached(fleet):
    host = fleet.light(f"a={T4}")
    run = run_playbook(fleet, gpu_hosts="gpus", **POWER)
    assert (run.statuses, "Give it with -e" in run.table["a"][1], host.log()) == ({"a": "refused"}, True, [])
    assert not any(host.calls().values())
