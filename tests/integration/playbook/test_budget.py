"""What keeps one run, or several, from taking too many hosts out of service."""

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.verb import Verb
from ansible_collections.gpufleet.nvidia.plugins.module_utils._variables import TAGS
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._rollout.first_look import first_look
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._rollout.queue import arrange
from support.cores import core_bin
from support.modules import run_playbook
from support.sweeps import further
from support.turns import Scheduler, WatchedLink, converge, roll_out
from support.upkeep import REPAIRING, stored

pytestmark = pytest.mark.slow
WHOLE = [{"profiles": {"7g": 1}}]


def t4s(fleet, count):
    return fleet.light(*(f"h{number}=aws-g4dn" for number in range(count)))


def test_a_hold_for_the_whole_fleet_is_refused_until_it_is_aimed(fleet):
    hosts = t4s(fleet, 2)
    own = {host.name: Scheduler(host).variables | {"gpu_hold": "its own"} for host in hosts}
    run = run_playbook(fleet, "-e", "gpu_hold=fan", "--limit=all", hosts=own)
    assert (run.rc, run.statuses) == (2, {"h0": "refused", "h1": "refused"}), run.output
    assert "2 of 2 GPU hosts out of service, and gpu_batch_size allows 1" in run.table["h0"][1]
    assert [stored(host, name) for host in hosts for name in ("hold", "drain")] == [None] * 4

    run = run_playbook(fleet, "-e", "gpu_hold=fan", "--limit=h0,h1", hosts=own, gpu_fail_on="held")
    assert (run.rc, run.statuses) == (2, {"h0": "held", "h1": "held"}), run.output
    assert "held, which gpu_fail_on names" in run.output


@pytest.mark.parametrize("core", [None, further("oldest"), further("newest")])
def test_a_hosts_own_hold_is_placed_and_that_of_its_group_is_not(fleet, core):
    t4s(fleet, 4)
    (fleet.folder / "host_vars").mkdir()
    (fleet.folder / "host_vars/h1.yml").write_text("gpu_hold: '{{ inventory_hostname }} has a noisy fan'\n")
    run = run_playbook(
        fleet, "--check", hosts={"h0": {"gpu_hold": "fan"}}, core=core and core_bin(core), gpu_hold="fan"
    )
    assert run.statuses == {"h0": "would_change", "h1": "would_change", "h2": "refused", "h3": "refused"}, run.output


@pytest.mark.exhaustive
def test_a_hold_needs_approval_and_a_safeguard_cannot_be_loosened_after_it(fleet):
    hosts, plan = t4s(fleet, 3), fleet.folder / "plan/report.json"
    own = {"h0": {"gpu_hold": "fan"}, "h1": {"gpu_hold": "fan"}}
    run_playbook(fleet, "--check", hosts=own, gpu_report_dir=str(plan.parent), gpu_allow_reload=True)
    own |= {"h1": {"gpu_hold": "fan", "gpu_health_ignore": "xid"}, "h2": {"gpu_hold": "fan"}}
    run = run_playbook(fleet, "-e", "gpu_allow_reload=yes", hosts=own, gpu_approved_plan=str(plan))
    assert run.statuses == {"h0": "held", "h1": "refused", "h2": "refused"}, run.output
    assert "gpu_health_ignore. Make a new plan" in run.table["h1"][1]
    assert [bool(stored(host, "hold")) for host in hosts] == [True, False, False]


@pytest.mark.exhaustive
def test_a_failed_canary_whose_python_is_broken_blocks_hosts_that_never_waited_for_it(fleet):
    canary, _other = fleet.light("a=lambda-h100-pcie", "b=lambda-h100-pcie")
    # A light host's shell is this machine's, and has to be told where the host's files are.
    how = {
        "hosts": {"a": {"ansible_python_interpreter": "/bin/false"}},
        "environment": {"GPUFLEET_ROOT": str(canary.root)},
    }
    run = run_playbook(fleet, "--check", **how, gpu_mig_layout=WHOLE)
    assert run.statuses == {"a": "failed", "b": "would_change"}
    canary.inject("fail-write", nth=1)
    assert converge(canary, {"mig_layout": WHOLE})["status"] == "failed"
    run = run_playbook(fleet, "--check", **how, gpu_mig_layout=WHOLE)
    assert run.statuses == {"a": "failed", "b": "not_started"}


def test_a_failed_canary_whose_record_is_damaged_goes_on_blocking(fleet):
    hosts = fleet.light("a=lambda-h100-pcie", "b=lambda-h100-pcie")
    hosts[0].inject("fail-write", nth=1)
    assert roll_out(hosts, {"mig_layout": WHOLE}).statuses == {"a": "failed", "b": "not_started"}
    (hosts[0].root / "var/lib/gpufleet/change.json").write_text("")
    assert (roll_out(hosts, {"mig_layout": WHOLE}).statuses["b"], hosts[1].log()) == ("not_started", [])


def test_a_repair_reboots_no_host_after_one_that_did_not_come_back(fleet, monkeypatch):
    hosts = t4s(fleet, 2)
    for host in hosts:
        host.inject("xid", gpu=0)
        assert converge(host, {}, verb="repair")["status"] == "held"
    monkeypatch.setattr(WatchedLink, "read_boot_id", lambda _link: None)
    wanted = REPAIRING | {"reboot_timeout": 1, "batch_size": 2}
    assert roll_out(hosts, wanted, verb="repair").statuses == {"h0": "failed", "h1": "not_started"}
    assert not (hosts[1].root / "reboot-ordered").exists()

    later = first_look(WatchedLink(hosts[1], wanted), Verb.REPAIR, list(TAGS), check_mode=True)
    _window, verdicts = arrange({"h0": {"status": "unreachable"}, "h1": later}, 2, verb=Verb.REPAIR)
    assert verdicts["h1"]["msg"].startswith("An earlier repair lost h0")


@pytest.mark.exhaustive
def test_a_repair_that_leaves_a_host_sick_fails_until_an_operator_holds_it(fleet):
    host = fleet.light("h=aws-g4dn")
    host.inject("slowdown", gpu=0, cause="thermal")
    for playbook in ("gpu_repair.yml", "gpu_setup.yml"):
        run = run_playbook(fleet, playbook=playbook)
        assert (run.rc, run.statuses) == (2, {"h": "held"}), run.output
        assert "[sick, and not held on purpose]" in run.table["h"][1]
    run = run_playbook(fleet, gpu_hold="new fan")
    assert (run.rc, run.statuses, "sick" in run.table["h"][1]) == (0, {"h": "held"}, False), run.output
