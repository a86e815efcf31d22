"""gpu_repair.yml."""

import gzip
import json
from pathlib import Path

import pytest
from support.driver_hosts import HGX, DriverHost
from support.mig import query
from support.modules import run_playbook
from support.sweeps import at_every_write, further
from support.turns import Scheduler, converge, dying_at, once, reboot
from support.upkeep import REPAIRING, remedies_made, repair, stored

pytestmark = pytest.mark.slow
TWO = "h=generic,gpus=h100-80gb-pcie*2"
LAYOUT = {"mig_layout": [{"gpus": 1, "profiles": {"3g": 2}}], "settings": {"power_limit": 300}}


def node(fleet, spec=TWO):
    host = fleet.light(spec)
    return host, Scheduler(host)


def evidence(host, outcome):
    return Path(f"{host.root}{outcome['case']['evidence']}")


def test_a_healthy_host_is_not_touched_whatever_its_warnings_and_its_inventory(fleet):
    host, scheduler = node(fleet)
    host.inject("xid", gpu=0, code=13)
    host.inject("memory-repair", gpu=1)
    before = set(host.root.rglob("*"))
    assert repair(host, scheduler.declared | REPAIRING | LAYOUT)["status"] == "ok"
    assert (host.log(), {path.name for path in set(host.root.rglob("*")) - before} - {"watcher", "shutdown"}) == (
        [],
        set(),
    )


@pytest.mark.parametrize(
    ("driver", "fault", "options", "consent", "made"),
    [
        ("550.54.15", "xid", {"code": 119}, REPAIRING, ["reset"]),
        ("580.178.04", "xid", {"code": 119}, REPAIRING, ["reset"]),
        ("580.178.04", "xid", {"code": 119}, {"allow_reboot": True}, ["reboot"]),
        ("580.178.04", "read-error", {"code": 16}, {"allow_reload": True}, ["reset"]),
        ("580.178.04", "xid", {"code": 79}, REPAIRING, ["reboot"]),
        ("580.178.04", "lost", {}, REPAIRING, ["reboot"]),
    ],
)
def test_the_least_remedy_is_made_and_the_layout_comes_back(fleet, driver, fault, options, consent, made):
    host, scheduler = node(fleet, f"{TWO},driver={driver}")
    converge(host, LAYOUT)
    last_change = stored(host, "last_change")
    host.inject(fault, gpu=1, **options)
    outcome = repair(host, scheduler.declared | consent)
    assert (outcome["status"], remedies_made(host), scheduler.drained) == ("changed", made, False), outcome["msg"]
    assert (converge(host, LAYOUT, verb="audit")["status"], repair(host)["status"]) == ("ok", "ok")
    assert [stored(host, name) for name in ("hold", "drain", "change", "last_change")] == [
        None,
        None,
        None,
        last_change,
    ]


@pytest.mark.parametrize(("worsens", "ending"), [(False, ("changed", ["reset"])), (True, ("refused", []))])
def test_an_approved_reset_does_not_become_a_reboot(fleet, worsens, ending):
    host, _scheduler = node(fleet)
    host.inject("xid", gpu=1, code=119)

    def before(request):
        if worsens and request["operation"] == "change":
            host.inject("xid", gpu=1, code=79)

    assert (repair(host, approved=True, before=before)["status"], remedies_made(host)) == ending


def test_a_held_host_names_the_gpu_that_is_sick_now(fleet):
    host, _scheduler = node(fleet)
    host.inject("xid", gpu=0, code=119)
    assert "GPU 0 is at" in repair(host, {})["msg"]
    reboot(host)
    host.inject("xid", gpu=1, code=119)
    now, again = repair(host, {}), repair(host, {})
    assert [[gpu["index"] for gpu in each["case"]["gpus"]] for each in (now, again)] == [[1], [1]]
    assert (now["status"], "GPU 0" in now["msg"], len(now["steps"]), again["steps"]) == ("held", False, 1, [])


def test_the_host_is_out_of_service_and_has_its_evidence_before_its_job_is_waited_for(fleet):
    host, scheduler = node(fleet)
    host.inject("busy", gpu=0)
    host.inject("xid", gpu=1, code=119)
    outcome = repair(host, scheduler.declared | REPAIRING | {"busy_timeout": 1})
    assert (outcome["status"], outcome["halts"], scheduler.drained, host.log()) == ("deferred", False, True, [])
    folder = evidence(host, outcome)
    assert "119, pid=4242" in (folder / "kernel.log").read_text()
    assert b"119, pid=4242" in gzip.decompress((folder / "nvidia-bug-report.log.gz").read_bytes())
    assert folder.stat().st_mode & 0o777 == 0o700
    assert converge(host, scheduler.declared)["status"] == "held"
    host.inject("idle")
    assert (repair(host, scheduler.declared | REPAIRING)["status"], scheduler.drained) == ("changed", False)
    assert list(folder.parent.iterdir()) == [folder]


def test_a_job_that_comes_at_the_last_moment_is_not_killed(fleet):
    host, scheduler = node(fleet)
    host.inject("xid", gpu=1)
    late = once("repairs.json", lambda: host.inject("busy", gpu=0))
    assert repair(host, REPAIRING, at_write=late)["status"] == "deferred"
    assert remedies_made(host) == []
    host.inject("idle")
    assert (repair(host)["status"], remedies_made(host), scheduler.drained) == ("changed", ["reboot"], False)


@pytest.mark.parametrize(
    ("fault", "options", "limit"),
    [
        ("memory-repair", {"status": "failed"}, "Only a replacement"),
        ("xid", {"code": 54}, "Only a power cycle"),
        ("slowdown", {"cause": "thermal"}, "No reset or reboot"),
    ],
)
def test_what_we_cannot_cure_stays_held_with_what_a_vendor_asks_for(fleet, fault, options, limit):
    host, scheduler = node(fleet)
    serial, address = query(host, "serial")[1], query(host, "pci.bus_id")[1][4:].lower()
    host.inject("busy", gpu=0)
    host.inject(fault, gpu=1, **options)
    for changed in (True, False):
        outcome = repair(host, scheduler.declared | REPAIRING)
        assert (outcome["status"], outcome["changed"], scheduler.drained, host.log()) == ("held", changed, True, [])
        (gpu,) = outcome["case"]["gpus"]
        assert (gpu["index"], gpu["pci_address"], gpu["serial"]) == (1, address, serial)
        assert all(text in outcome["msg"] for text in (limit, address, serial, outcome["case"]["evidence"]))
        assert json.loads((evidence(host, outcome) / "findings.json").read_text()) == outcome["case"]


def test_a_lost_gpus_serial_number_comes_from_the_kernels_log(fleet):
    host, _scheduler = node(fleet)
    serial = query(host, "serial")[1]
    host.inject("xid", gpu=1)
    host.inject("lost", gpu=1)
    outcome = repair(host, {})
    assert (outcome["status"], outcome["case"]["gpus"][0]["serial"]) == ("held", serial)
    assert "a reboot needs gpu_allow_reboot" in outcome["msg"]
    assert repair(host)["status"] == "changed"


def test_a_reset_that_does_not_help_is_followed_by_a_reboot_and_neither_is_made_twice(fleet):
    host, _scheduler = node(fleet)
    host.inject("reset-ineffective")
    host.inject("ecc-errors", gpu=0)
    for _ in range(2):
        assert (repair(host, {"allow_reload": True})["status"], remedies_made(host)) == ("held", ["reset"])
    assert (repair(host)["status"], remedies_made(host)) == ("changed", ["reset", "reboot"])


def test_a_fault_that_outlasts_a_reboot_gets_no_other(fleet):
    host, scheduler = node(fleet)
    converge(host, LAYOUT)
    host.inject("cuda-error")
    for _ in range(2):
        outcome = repair(host, scheduler.declared | REPAIRING)
        assert (outcome["status"], remedies_made(host), scheduler.drained) == ("held", ["reboot"], True)
        assert "A reboot has not cured it" in outcome["msg"]
    host.inject("clear")
    assert (repair(host, scheduler.declared)["status"], scheduler.drained) == ("changed", False)


def test_a_fault_that_comes_back_after_two_repairs_is_not_repaired_again(fleet):
    host, _scheduler = node(fleet, f"{TWO},driver=550.54.15")
    statuses = []
    for gpu in (0, 0, 1, 0):
        host.inject("xid", gpu=gpu, code=119)
        statuses.append((outcome := repair(host))["status"])
    assert (statuses, remedies_made(host)) == (["changed"] * 3 + ["held"], ["reset"] * 3)
    assert "come back after two repairs" in outcome["msg"]
    reboot(host)
    assert [repair(host, REPAIRING | {"hold": hold})["status"] for hold in (None, False)] == ["held", "changed"]


def test_a_fault_that_goes_away_on_a_drained_host_is_not_believed_a_third_time(fleet):
    host, _scheduler = node(fleet, "h=aws-g4dn")
    for status in ("changed", "changed", "held"):
        host.inject("slowdown", gpu=0, cause="thermal")
        assert repair(host)["status"] == "held"
        host.inject("clear")
        assert repair(host)["status"] == status


def test_a_gpu_that_somebody_has_reset_gets_its_recorded_layout_before_the_release(fleet):
    host, _scheduler = node(fleet)
    converge(host, LAYOUT)
    host.inject("ecc-errors", gpu=1)
    assert repair(host, {})["status"] == "held"
    host.run("nvidia-smi", "-i", "1", "-r", check=True)
    assert (repair(host, {})["status"], converge(host, LAYOUT, verb="audit")["status"]) == ("changed", "ok")


def test_a_gpu_that_has_left_the_bus_is_named(fleet):
    host, _scheduler = node(fleet)
    converge(host, LAYOUT)
    serial, address = query(host, "serial")[1], query(host, "pci.bus_id")[1][4:].lower()
    host.inject("xid", gpu=1)
    host.inject("off-bus", gpu=1)
    assert [(gpu["pci_address"], gpu["serial"]) for gpu in repair(host)["case"]["gpus"]] == [(address, serial)]


def test_a_reset_that_a_service_blocks_is_tried_again_by_the_next_run(fleet):
    host, _scheduler = node(fleet)
    host.inject("holder", name="nv-hostengine")
    host.inject("ecc-errors", gpu=0)
    outcome = repair(host, {"allow_reload": True})
    assert outcome["status"] == "held"
    assert any("add it to gpu_stop_services: nvidia-dcgm" in finding["message"] for finding in outcome["findings"])
    host.inject("release")
    assert repair(host, {"allow_reload": True})["status"] == "changed"


def test_nothing_is_tried_while_the_evidence_cannot_be_saved(fleet):
    host, scheduler = node(fleet)
    host.inject("ecc-errors", gpu=0)
    (host.root / "var/log").mkdir(exist_ok=True)
    (host.root / "var/log/gpufleet").touch()
    outcome = repair(host, scheduler.declared | REPAIRING)
    assert (outcome["status"], scheduler.drained, host.log()) == ("failed", True, [])
    assert outcome["msg"].startswith("Cannot save the evidence in /var/log/gpufleet")


def test_a_fault_that_is_ignored_is_left_alone(fleet):
    host, _scheduler = node(fleet)
    host.inject("slowdown", gpu=0, cause="thermal")
    assert repair(host, {"health_ignore": ["slowdown"]})["status"] == "ok"


@pytest.mark.exhaustive
@pytest.mark.parametrize("fault", ["ecc-errors", further("lost")])
@at_every_write(9)
def test_a_repair_that_is_cut_off_at_any_write_is_finished_by_the_next(fleet, fault, step):
    for nth in range(step, 100, step):
        host, scheduler = node(fleet, f"h{nth}=generic")
        converge(host, {"settings": {"power_limit": 200}})
        host.inject(fault, gpu=0)
        wanted = scheduler.declared | REPAIRING
        if repair(host, wanted, at_write=dying_at(nth))["status"] != "killed":
            break
        assert repair(host, wanted)["status"] in ("changed", "ok"), nth
        assert (nth, scheduler.drained, query(host, "power.limit")) == (nth, False, ["200.00 W"])
        assert (remedies_made(host).count("reboot") <= 1, converge(host, {}, verb="audit")["status"]) == (True, "ok")
    assert 8 < nth < 100 - step


@pytest.mark.exhaustive
def test_a_sick_host_stops_no_other_and_repeated_runs_leave_only_a_batch_out_of_service(fleet):
    hosts = fleet.light(*(f"{name}=aws-g4dn" for name in ("a", "b", "c", "curable", "well")))
    schedulers = {host.name: Scheduler(host) for host in hosts}
    for host in hosts[:3]:
        host.inject("slowdown", gpu=0, cause="thermal")
    hosts[3].inject("ecc-errors", gpu=0)
    how = {"playbook": "gpu_repair.yml", "hosts": {name: each.variables for name, each in schedulers.items()}}
    wanted = {"gpu_allow_reload": True, "gpu_batch_size": "40%", "gpu_report_dir": str(fleet.folder)}

    plan = run_playbook(fleet, "--check", **how, **wanted)
    assert "GPU 0: reset, and put the layout back" in plan.output
    assert [stored(host, "hold") for host in hosts] == [None] * 5

    run = run_playbook(fleet, **how, **wanted)
    assert (run.rc, run.statuses["curable"], run.statuses["well"]) == (2, "changed", "ok"), run.output
    assert sorted(run.statuses[name] for name in "abc") == ["held", "held", "not_started"]
    assert sum(each.drained for each in schedulers.values()) == 2

    again = run_playbook(fleet, **how, **wanted)
    assert (again.rc, again.statuses) == (2, run.statuses | {"curable": "ok"}), again.output
    assert sum(each.drained for each in schedulers.values()) == 2
    assert json.loads((fleet.folder / "report.json").read_text())["hosts"]["a"]["case"]["gpus"][0]["serial"]


@pytest.mark.booted
def test_the_persistence_daemon_makes_way_for_a_reset(fleet):
    host = DriverHost(fleet, f"host={HGX},driver=580.105.08")
    host.sh("nvidia-smi -pl 500")
    host.inject("ecc-errors", gpu=1)
    outcome = repair(host.host, REPAIRING | {"expected_gpus": 2})
    assert (outcome["status"], "reboot" in remedies_made(host.host)) == ("changed", False), outcome
    assert (host.is_active("nvidia-persistenced"), query(host.host, "power.limit")) == (True, ["500.00 W"] * 2)
