"""Hosts that version 0.2.0 left out of service carry on. Never edit the samples, which that version wrote."""

import shutil
from pathlib import Path

import pytest
from support.turns import Scheduler, converge

pytestmark = pytest.mark.slow
SAMPLES = Path(__file__).parent / "released/by_0.2.0"
ECC_OFF, RELEASE = {"ecc_enabled": False, "allow_reboot": True}, {"hold": False}
FLASH = {"tasks_before": "flash.yml"}
# The claims that each shows, a run that must leave it out and how that ends, and the run that returns it.
CASES = {
    "held": (["hold"], ("repair", "held"), ("setup", RELEASE)),
    "sick": (["sickness"], ("setup", "held"), ("repair", {})),
    "held_while_sick": (["hold"], ("repair", "held"), ("repair", RELEASE)),
    "repair_cut_off": (["sickness"], ("maintain", "held"), ("repair", {})),
    "drained_by_the_role": (["drain"], ("setup", "ok"), None),
    "draining": ([], ("repair", "ok"), ("setup", ECC_OFF)),
    "failed_health_check": (["change"], ("maintain", "refused"), ("setup", ECC_OFF)),
    "cut_off_at_the_reboot": (["change"], ("repair", "ok"), ("rollback", {})),
    "failed_maintenance": (["maintenance"], ("setup", "refused"), ("maintain", FLASH)),
    "maintenance_in_its_tasks": (["maintenance"], ("setup", "refused"), ("rollback", {})),
}


def test_each_sample_is_tried():
    assert {each.name for each in SAMPLES.iterdir()} == set(CASES)


@pytest.mark.parametrize("name", CASES)
def test_it_stays_out_until_the_run_that_ends_its_claim(fleet, name):
    claims, (other, status), way_back = CASES[name]
    host = fleet.light("h=aws-g4dn")
    scheduler = Scheduler(host)
    shutil.copytree(SAMPLES / name, host.root / "var/lib/gpufleet", dirs_exist_ok=True)
    host.run(*scheduler.declared["drain_command"], check=True)

    outcome = converge(host, scheduler.declared, verb=other)
    assert ([each["kind"] for each in outcome["claims"]], outcome["status"], scheduler.drained) == (
        claims,
        status,
        True,
    )
    if way_back:
        outcome = converge(host, scheduler.declared | way_back[1], verb=way_back[0], tasks=lambda _path: None)
        assert (outcome["status"], outcome["claims"], scheduler.drained) == ("changed", [], False), outcome["msg"]
