"""Histories that once broke an invariant, played move by move before the explorer's judge."""

import pytest
from support.lifecycle.moves import hosts, scheduler
from support.lifecycle.site import Site

pytestmark = pytest.mark.slow

CONSENT = {"allow_reboot": True, "allow_reload": True}
REBOOTING = {"maintain": CONSENT | {"maintain_reboot": "always"}, "repair": CONSENT}
HALVES = {"mig_layout": [{"gpus": "all", "profiles": {"3g.40gb": 2}}]}


def start_rebooting(stage, kind):
    hosts.slice_by_hand(stage.world, stage.node, 0)
    if kind == "repair":
        hosts.fall_sick(stage.world, stage.node, "recovery", 0)
    return stage.start(kind, REBOOTING[kind])


@pytest.mark.parametrize("kind", REBOOTING)
def test_a_slurmd_that_started_before_the_layout_was_put_back_keeps_the_node_out(stage, kind):
    outcome = stage.finish(start_rebooting(stage, kind))

    assert outcome["status"] == "failed"
    assert "The host has Gres=" in outcome["msg"]
    assert stage.at_slurm.drain

    scheduler.restart_slurmd(stage.world, stage.node)
    assert stage.run(kind, CONSENT)["status"] == "changed"
    assert stage.at_slurm.takes_jobs


@pytest.mark.parametrize("kind", REBOOTING)
def test_the_layout_is_not_put_back_under_a_job_that_came_during_the_reboot(stage, kind):
    run = start_rebooting(stage, kind)
    while stage.node.is_up:
        stage.world.advance(run, moves=1)
    stage.world.boot(stage.node)
    scheduler.resume(stage.world, stage.node, "an administrator")
    hosts.start_job(stage.world, stage.node, under_slurm=True, on_gpu=False)

    stage.finish(run)

    assert not stage.node.gpus[0].mig
    assert stage.at_slurm.drain


def test_a_repair_waits_for_a_slurmd_that_started_after_an_administrators_reboot(stage):
    hosts.slice_by_hand(stage.world, stage.node, 0)
    hosts.fall_sick(stage.world, stage.node, "ecc", 0)
    repair = stage.world.advance(stage.start("repair", CONSENT), to="drained: wait")
    stage.world.reboot(stage.node)
    stage.world.boot(stage.node)

    assert stage.finish(repair)["status"] == "failed"
    assert stage.at_slurm.drain


@pytest.mark.parametrize(("restarts", "status"), [(True, "failed"), (False, "changed")])
def test_only_a_slurmd_that_started_in_the_middle_of_a_reset_keeps_the_node_out(stage, restarts, status):
    hosts.slice_by_hand(stage.world, stage.node, 0)
    hosts.fall_sick(stage.world, stage.node, "ecc", 0)
    repair = stage.start("repair", CONSENT)
    while stage.node.gpus[0].instances:
        stage.world.advance(repair, moves=1)
    if restarts:
        scheduler.restart_slurmd(stage.world, stage.node)
    stage.world.pass_time(1)

    assert stage.finish(repair)["status"] == status


def test_a_sick_node_that_the_mig_role_has_sliced_waits_for_slurmd(stage):
    hosts.fall_sick(stage.world, stage.node, "ecc", 0)
    stage.run("monitor")
    assert stage.run("gpu_mig", HALVES)["status"] == "changed"

    assert stage.run("repair", CONSENT)["status"] == "failed"
    scheduler.restart_slurmd(stage.world, stage.node)
    assert stage.run("repair", CONSENT)["status"] == "changed"
    assert stage.at_slurm.takes_jobs


@pytest.mark.parametrize("stage", [Site(delegates=True)], ids=["delegate"], indirect=True)
def test_a_hold_that_comes_just_before_the_resume_is_not_resumed(stage):
    maintenance = stage.world.advance(stage.start("maintain", stage.world.task_files), to="resumed: recall")
    assert stage.run("setup", {"hold": "new fan"})["status"] == "held"

    stage.finish(maintenance)

    assert not stage.world.counts["return"]
    assert stage.run("setup", {"hold": False})["status"] == "changed"
    assert stage.at_slurm.takes_jobs


def test_a_repair_takes_a_sick_node_out_though_its_disk_is_full(stage):
    hosts.fall_sick(stage.world, stage.node, "sram", 0)
    hosts.fill_disk(stage.world, stage.node, keeps_filling=False)

    stage.run("repair")

    assert stage.at_slurm.drain


def test_a_held_node_is_drained_again_though_its_disk_is_full(stage):
    scheduler.drain(stage.world, stage.node, "bad DIMM")
    stage.run("setup", {"hold": "new fan"})
    scheduler.resume(stage.world, stage.node, "an administrator")
    hosts.fill_disk(stage.world, stage.node, keeps_filling=False)

    assert stage.run("setup")["status"] == "held"
    assert stage.at_slurm.drain


def test_a_benchmark_waits_for_a_job_that_has_not_opened_its_gpus(stage):
    hosts.start_job(stage.world, stage.node, under_slurm=True, on_gpu=False)
    assert stage.run("benchmark")["status"] == "deferred"

    hosts.end_jobs(stage.world, stage.node)
    assert stage.run("benchmark")["status"] == "ok"


def test_a_rollback_waits_for_a_slurmd_that_has_seen_the_failed_layout(stage):
    hosts.fall_sick(stage.world, stage.node, "sram", 0)
    assert stage.run("setup", HALVES | stage.world.task_files)["status"] == "failed"
    hosts.mend_gpus(stage.world, stage.node)

    assert stage.run("rollback")["status"] == "failed"
    scheduler.restart_slurmd(stage.world, stage.node)
    assert stage.run("rollback")["status"] == "changed"
    assert stage.at_slurm.takes_jobs


def test_a_rollback_needs_no_restart_of_a_slurmd_that_has_not_seen_it(stage):
    assert stage.run("setup", HALVES)["status"] == "failed"

    assert stage.run("rollback")["status"] == "changed"
    assert stage.at_slurm.takes_jobs


@pytest.mark.parametrize("stage", [Site(saves_power=True)], ids=["power saving"], indirect=True)
def test_the_drain_of_the_role_outlasts_a_power_down_and_a_maintenance(stage):
    stage.run("gpu_drain", {"drain_state": "drained"})
    scheduler.power_down(stage.world, stage.node)
    stage.world.boot(stage.node)

    assert stage.run("maintain", stage.world.task_files)["status"] == "changed"
    assert not stage.at_slurm.takes_jobs

    stage.run("gpu_drain", {"drain_state": "resumed"})
    assert stage.at_slurm.takes_jobs


def test_a_node_that_another_run_has_taken_from_a_repair_keeps_its_place_in_the_budget(stage):
    world = stage.world
    for node in world.gpu_nodes:
        hosts.fall_sick(world, node, "recovery", 0)
    repair = world.start("repair", CONSENT | {"batch_size": "1"})
    while world.at_slurm(world.nodes["n1"]).takes_jobs:
        world.advance(repair, moves=1)
    maintenance = world.start("maintain", world.task_files, limit=["n1"])
    while not any("tasks before begin" in line for line in world.story):
        assert not maintenance.is_over, "\n".join(world.story)
        world.advance(maintenance, moves=1)

    world.advance(repair)

    assert [repair.outcomes[node.name]["status"] for node in world.gpu_nodes] == ["failed", *["not_started"] * 2]
    assert not world.judge.violations, "\n".join(world.story)
