"""A repair gives a host its layout back, also where that takes more than one run."""

import pytest
from support.mig import placed, query, split
from support.turns import Scheduler, converge, reboot, reboots
from support.upkeep import REPAIRING, remedies_made, repair, stored

pytestmark = pytest.mark.slow
HALF = ["3g.40gb@4"]
each_remedy = pytest.mark.parametrize(("consent", "remedy"), [("allow_reload", "reset"), ("allow_reboot", "reboot")])


def sliced(fleet, gpus="h100-80gb-pcie"):
    host = fleet.light(f"h=generic,gpus={gpus}")
    split(host, 0, *HALF)
    return host


def repair_while(host, declared, remedy, fault):
    """The fault comes to GPU 0 as soon as the remedy has been made."""
    done = []

    def inject(_what):
        if remedy in remedies_made(host) and not done:
            done.append(host.inject(fault, gpu=0))

    host.inject("xid", gpu=0, code=119)
    return repair(host, declared, before=inject, at_write=inject)


@each_remedy
def test_instances_come_back_on_a_gpu_whose_mode_alone_is_on_record(fleet, consent, remedy):
    host = sliced(fleet)
    converge(host, {"mig_layout": [{"enabled": True}]})
    host.inject("xid", gpu=0, code=119)
    assert (repair(host, {consent: True})["status"], remedies_made(host), placed(host)) == ("changed", [remedy], HALF)


def test_a_layout_that_the_gpu_operator_has_handed_over_comes_back(fleet):
    host = sliced(fleet)
    (host.root / "run/nvidia/validations").mkdir(parents=True)
    converge(host, {"mig_layout": [{"profiles": {"3g": 1}}], "mig_ignore_gpu_operator": True})
    host.inject("xid", gpu=0, code=119)
    assert (repair(host)["status"], placed(host)) == ("changed", HALF)


@each_remedy
def test_what_a_job_kept_from_coming_back_comes_with_the_next_repair(fleet, consent, remedy):
    host = sliced(fleet)
    assert repair_while(host, {consent: True}, remedy, "busy")["status"] == "deferred"
    host.inject("idle")
    assert (repair(host, {consent: True})["status"], placed(host)) == ("changed", HALF)
    assert (remedies_made(host), stored(host, "change")) == ([remedy], None)


@each_remedy
def test_a_release_by_hand_puts_it_back_too_and_is_no_change_to_roll_back(fleet, consent, remedy):
    host, limit = sliced(fleet), {"settings": {"power_limit": 300}}
    scheduler = Scheduler(host)
    drained = scheduler.declared | {"busy_timeout": 0}
    converge(host, limit)
    repair_while(host, drained | {consent: True}, remedy, "busy")
    host.inject("idle")
    assert converge(host, drained | limit | {"hold": False})["status"] == "changed"
    assert (scheduler.drained, placed(host), query(host, "power.limit")) == (False, HALF, ["300.00 W"])
    converge(host, drained, verb="rollback")
    assert (placed(host), query(host, "power.limit")) == (HALF, ["350.00 W"])


def test_a_gpu_that_is_lost_after_the_reboot_gets_its_instances_once_it_is_mended(fleet):
    host = sliced(fleet, "h100-80gb-pcie*2")
    assert repair_while(host, {"allow_reboot": True}, "reboot", "lost")["status"] == "held"
    too_early = converge(host, {"hold": False})
    assert (too_early["status"], too_early["rollout"]) == ("held", "none")
    reboot(host)
    assert (repair(host)["status"], placed(host), stored(host, "change")) == ("changed", HALF, None)


def test_a_gpu_that_is_lost_in_its_reset_gets_its_instances_after_the_reboot(fleet):
    host = sliced(fleet, "h100-80gb-pcie*2")
    ended = repair_while(host, REPAIRING, "reset", "lost")
    assert (ended["status"], reboots(host), placed(host)) == ("changed", 1, HALF), ended["msg"]


@each_remedy
def test_what_can_never_come_back_fails_one_repair_and_is_then_given_up(fleet, consent, remedy):
    host = fleet.light("h=generic,gpus=a100-80gb")
    for arguments in (["-pm", 1], ["-c", 3]):
        host.run("nvidia-smi", *arguments, check=True)
    split(host, 0, *HALF)
    host.inject("xid", gpu=0, code=119)
    first, second = (repair(host, {consent: True}) for _attempt in range(2))
    assert (first["status"], second["status"], remedies_made(host), placed(host)) == (
        "failed",
        "changed",
        [remedy],
        HALF,
    )
    assert "cannot be put back" in str(second["findings"])
