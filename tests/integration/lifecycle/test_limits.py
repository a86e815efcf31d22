"""The fleet's limits on three nodes under Slurm, played move by move before the explorer's judge."""

import json

import pytest
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._rollout import canaries, queueing
from support.lifecycle.moves import hosts, scheduler
from support.lifecycle.moves.operator import deadline_in
from support.lifecycle.site import RACKS, ByHost, Site
from support.sweeps import further

pytestmark = pytest.mark.slow

MIG = {"mig_layout": [{"gpus": "all", "profiles": {"7g.80gb": 1}}], "batch_size": "3", "busy_timeout": 3000}
POWER = {"settings": [{"gpus": "all", "persistence_mode": True, "power_limit": 250}], "batch_size": "3"}
SOAKING = POWER | {"canary": ByHost(n2=True), "soak_seconds": 300}
on_each_site = pytest.mark.parametrize("stage", [Site(), further(Site(delegates=True))], indirect=True)


def finish(world, run):
    world.advance(run)
    assert not world.judge.violations, "\n".join(world.story)
    return [run.outcomes[name]["status"] for name in ("n1", "n2", "n3") if name in run.outcomes]


def soaking(world, variables=SOAKING, kind="setup"):
    run = world.start(kind, variables)
    while not any("soaks for" in line for line in run.output):
        assert not run.is_over, "\n".join(world.story)
        world.advance(run, moves=1)
    return run


def kill(world, run):
    world.ghost.run_was_killed(run)
    run.kill(workers_too=True)
    world.advance(run)


def changed_in(world, run):
    return [node.name for node in world.gpu_nodes if world.ghost.visit(run, node).acts]


def broken(world):
    return [violation.what for violation in world.judge.violations]


@on_each_site
def test_a_node_outside_the_limit_that_somebody_has_drained_counts_in_its_rack_and_in_all(stage):
    world = stage.world
    scheduler.drain(world, world.nodes["n1"], "bad DIMM")

    in_racks = POWER | {"failure_domain": RACKS, "domain_batch_size": 1}
    run = world.start("setup", in_racks, limit=["n2", "n3"], check=True)
    assert finish(world, run) == ["refused", "would_change"]
    assert "1 of the hosts of the domain 7 be out, and these are out of service: n1." in run.outcomes["n2"]["msg"]

    run = world.start("setup", POWER | {"max_unavailable": 1})
    assert finish(world, run) == ["changed", "refused", "refused"]

    run = world.start("audit", limit=["n1", "n2"])
    finish(world, run)
    assert [run.outcomes[name]["service"]["takes_jobs"] for name in ("n1", "n2")] == [False, True]
    assert (run.outcomes["n1"]["service"]["out_by"], run.outcomes["n1"]["service"]["reason"]) == ("root", "bad DIMM")


def drained_in_the_middle(world):
    variables = MIG | world.task_files | {"max_unavailable": 1, "canary": ByHost(n2=True)}
    run = world.advance(world.start("setup", variables, limit=["n2", "n3"]), to="drain.json")
    scheduler.drain(world, world.nodes["n1"], "bad DIMM")
    return run


@on_each_site
def test_a_drain_in_the_middle_of_the_run_uses_the_room_up(stage):
    run = drained_in_the_middle(stage.world)
    assert finish(stage.world, run) == ["changed", "not_started"]
    assert "these are out of service: n1." in run.outcomes["n3"]["msg"]
    times = run.outcomes["n2"]["timeline"]
    assert times["queued"] <= times["draining"] <= times["out"] < times["back"] == times["ended"]


@pytest.mark.exhaustive
def test_the_judge_notices_a_run_that_counts_only_once(stage, monkeypatch):
    monkeypatch.setattr(queueing.Queueing, "_count", lambda *_arguments: None)
    stage.world.advance(drained_in_the_middle(stage.world))
    assert broken(stage.world) == ["setup takes more hosts out than gpu_max_unavailable allows"]


@pytest.mark.exhaustive
def test_a_host_starts_once_somebody_elses_drain_ends(stage):
    world, (n1, n2, n3) = stage.world, stage.world.gpu_nodes
    world.advance(world.start("setup", POWER, limit=["n1"]))
    scheduler.drain(world, n1, "bad DIMM")
    for node in (n2, n3):
        hosts.start_job(world, node, under_slurm=True, on_gpu=False)
    run, began = world.start("setup", MIG | {"max_unavailable": 2}, limit=["n2", "n3"]), world.now
    while world.now < began + 100:
        world.advance(run, moves=1)
    assert sum(world.at_slurm(node).drain for node in (n2, n3)) == 1
    scheduler.resume(world, n1, "its owner")
    while world.now < began + 200:
        world.advance(run, moves=1)
    assert sum(world.at_slurm(node).drain for node in (n2, n3)) == 2


@on_each_site
def test_a_host_that_waits_for_its_job_at_the_deadline_is_given_back(stage):
    world = stage.world
    hosts.start_job(world, stage.node, under_slurm=True, on_gpu=False)
    run = world.start("setup", MIG | {"deadline": deadline_in(world, 60), "drain_keep": True}, limit=["n2"])

    assert finish(world, run) == ["deferred"]
    assert "gpu_deadline passed at" in run.outcomes["n2"]["msg"]
    assert (world.counts["drain"], stage.at_slurm.takes_jobs, stage.node.has_record) == (1, True, False)
    assert list(run.outcomes["n2"]["timeline"]) == ["queued", "draining", "back", "ended"]


@pytest.mark.parametrize("case", ["drain_kept", *map(further, ("cut_off", "queued"))])
def test_a_host_that_an_earlier_run_left_waiting_is_given_back_at_the_deadline(stage, case):
    world, n1 = stage.world, stage.world.nodes["n1"]
    hosts.start_job(world, stage.node, under_slurm=True, on_gpu=False)
    variables = MIG | {"drain_keep": True, "deadline": deadline_in(world, 200)}
    run = world.start("setup", variables | {"busy_timeout": 3000 if case == "cut_off" else 1}, limit=["n2"])
    if case == "cut_off":
        while not stage.at_slurm.drain:
            world.advance(run, moves=1)
        kill(world, run)
    else:
        assert finish(world, run) == ["deferred"]
    assert stage.at_slurm.drain
    if case == "queued":
        hosts.start_job(world, n1, under_slurm=True, on_gpu=False)
        run = world.start("setup", variables | {"canary": ByHost(n1=True)}, limit=["n1", "n2"])
    else:
        world.pass_time(200)
        run = world.start("setup", variables, limit=["n2"])

    assert set(finish(world, run)) == {"deferred"}
    assert "gpu_deadline passed at" in run.outcomes["n2"]["msg"]
    assert (stage.at_slurm.takes_jobs, stage.node.has_record, changed_in(world, run)) == (True, False, [])


@pytest.mark.exhaustive
def test_a_host_that_the_deadline_leaves_keeps_no_note_of_a_canary_that_has_passed(stage):
    world, n3 = stage.world, stage.world.nodes["n3"]
    hosts.start_job(world, world.nodes["n1"], under_slurm=True, on_gpu=False)
    hosts.start_job(world, n3, under_slurm=True, on_gpu=False)
    variables = MIG | world.task_files | {"batch_size": "1", "canary": ByHost(n2=True), "soak_seconds": 60}
    run = soaking(world, variables | {"deadline": deadline_in(world, 600)})
    assert (n3.root / "var/lib/gpufleet/halt.json").exists()
    assert finish(world, run) == ["deferred", "changed", "deferred"]
    assert not [node for node in world.gpu_nodes if (node.root / "var/lib/gpufleet/halt.json").exists()]


@pytest.mark.exhaustive
def test_a_sick_host_that_waits_at_the_deadline_stays_out_and_is_not_reset(stage):
    world = stage.world
    hosts.fall_sick(world, stage.node, "ecc", 0)
    hosts.start_job(world, stage.node, under_slurm=True, on_gpu=False)
    variables = {"allow_reload": True, "busy_timeout": 3000, "deadline": deadline_in(world, 60)}
    assert stage.run("repair", variables)["status"] == "deferred"
    assert (world.counts["reset"], stage.at_slurm.drain) == (0, True)


@pytest.mark.exhaustive
def test_the_judge_notices_a_host_that_begins_after_the_deadline(stage, monkeypatch):
    monkeypatch.setattr(queueing.Queueing, "seconds_left", 9999)
    run = stage.world.start("setup", SOAKING | {"deadline": deadline_in(stage.world, 400)})
    while not run.outcomes.get("n2"):
        stage.world.advance(run, moves=1)
    stage.world.pass_time(400)
    stage.world.advance(run)
    assert set(broken(stage.world)) == {"setup begins to change a host after gpu_deadline"}


@on_each_site
def test_a_run_that_was_cut_off_does_not_skip_the_soak(stage):
    world = stage.world
    first, began = soaking(world), world.now
    world.pass_time(200)
    kill(world, first)

    run = world.start("setup", SOAKING)
    assert finish(world, run) == ["changed", "ok", "changed"]
    assert changed_in(world, first) == ["n2"]
    assert 295 < run.outcomes["n2"]["timeline"]["ended"] - began < 350
    assert not any("as the canary" in line for line in run.output)


@pytest.mark.exhaustive
def test_the_judge_notices_a_soak_that_is_skipped(stage, monkeypatch):
    kill(stage.world, soaking(stage.world))
    monkeypatch.setattr(canaries, "earlier_soaks", lambda *_arguments: canaries.EarlierSoaks())
    stage.world.advance(stage.world.start("setup", SOAKING))
    assert "a host makes a change before its canary has soaked" in broken(stage.world)


def cut_off(world, node):
    node.is_cut_off = True
    world.ghost.touch(node)


MISHAPS = {
    "sick": (lambda world, node: hosts.fall_sick(world, node, "ecc", 0), "failed", "It is not healthy."),
    "reboot": (lambda world, node: world.reboot(node), "failed", "It has rebooted."),
    "lost": (cut_off, "unreachable", "Its soak could not be judged."),
    "drained": (lambda world, node: scheduler.drain(world, node, "NHC: xid"), "failed", "out of service: NHC: xid"),
}


@pytest.mark.parametrize("mishap", ["sick", *map(further, ("reboot", "lost", "drained"))])
def test_a_canary_that_fails_its_soak_stops_this_run_and_the_next(stage, mishap):
    world, (happen, status, why) = stage.world, MISHAPS[mishap]
    run = soaking(world, variables := SOAKING | {"canary": None})
    (canary,) = (world.nodes[name] for name in changed_in(world, run))
    world.advance(run, moves=12)
    happen(world, canary)

    assert sorted(finish(world, run)) == sorted([status, "not_started", "not_started"])
    assert why in run.outcomes[canary.name]["msg"]
    assert world.at_slurm(canary).is_out_for_us == (mishap == "sick")

    again, began = world.start("setup", variables), world.now
    if mishap == "reboot":
        assert finish(world, again).count("changed") == 2
        assert world.now - began > 300
    else:
        assert finish(world, again).count("not_started") == 2


@pytest.mark.exhaustive
@pytest.mark.parametrize(("is_drained", "status"), [(False, "deferred"), (True, "changed")])
def test_no_host_follows_a_chosen_canary_that_stays_busy_or_gets_no_job(stage, is_drained, status):
    world = stage.world
    if is_drained:
        scheduler.drain(world, stage.node, "bad DIMM")
    else:
        hosts.start_job(world, stage.node, under_slurm=True, on_gpu=False)
    run = world.start(
        "setup", MIG | world.task_files | {"busy_timeout": 20, "canary": ByHost(n2=True), "soak_seconds": 60}
    )
    assert finish(world, run) == ["not_started", status, "not_started"]
    assert "The canary n2 has not passed" in run.outcomes["n1"]["msg"]
    times = run.outcomes["n2"]["timeline"]
    assert ("was_out" in times, "back" in times) == (is_drained, not is_drained)


@pytest.mark.parametrize("limit", [["n2"], further(["n1", "n2"])])
def test_the_time_in_which_a_canary_got_no_job_is_no_soak_for_a_later_run(stage, limit):
    world = stage.world
    for name in limit:
        scheduler.drain(world, world.nodes[name], "bad DIMM")
    assert set(finish(world, world.start("setup", SOAKING, limit=limit))) == {"changed"}
    world.pass_time(400)
    scheduler.resume(world, stage.node, "its owner")

    run, began = world.start("setup", SOAKING), world.now
    finish(world, run)
    if len(limit) == 1:
        assert world.now - began > 295
    else:
        assert "a later run judges it" in run.outcomes["n3"]["msg"]  # It is a canary itself.


@pytest.mark.exhaustive
def test_a_canary_that_is_drained_for_a_part_of_its_soak_fails_it(stage):
    world = stage.world
    run, began = soaking(world), world.now
    scheduler.drain(world, stage.node, "NHC: xid")
    while world.now < began + 200 and not run.is_over:
        world.advance(run, moves=1)
    scheduler.resume(world, stage.node, "its owner")
    assert finish(world, run) == ["not_started", "failed", "not_started"]


@pytest.mark.exhaustive
def test_a_sick_host_that_a_repair_has_no_room_for_is_said_to_take_jobs(stage):
    world = stage.world
    for name in ("n2", "n3"):
        hosts.fall_sick(world, world.nodes[name], "sram", 0)
    run = world.start("repair", limit=["n2", "n3"])
    assert finish(world, run) == ["held", "not_started"]
    assert [run.outcomes[name]["service"]["takes_jobs"] for name in ("n2", "n3")] == [False, True]


@pytest.mark.exhaustive
def test_a_run_without_the_canary_has_one_of_its_own(stage):
    world = stage.world
    kill(world, soaking(world))
    run = world.start("setup", SOAKING, limit=["n1", "n3"])
    assert finish(world, run) == ["changed", "changed"]
    first, second = (run.outcomes[name]["timeline"] for name in ("n1", "n3"))
    assert first["soaking"] + 295 < first["ended"] <= second["ended"]


@pytest.mark.exhaustive
def test_a_soak_that_would_outlast_the_deadline_is_left_to_a_later_run(stage):
    world, began = stage.world, stage.world.now
    run = world.start("setup", SOAKING | {"deadline": deadline_in(world, 200)})
    assert finish(world, run) == ["deferred", "changed", "deferred"]
    assert ("which is after gpu_deadline" in run.outcomes["n1"]["msg"], world.now - began < 100) == (True, True)

    world.pass_time(400)
    began = world.now
    assert finish(world, world.start("setup", SOAKING, limit=["n1", "n2"])) == ["changed", "ok"]
    assert finish(world, world.start("setup", SOAKING)) == ["ok", "ok", "changed"]
    assert world.now - began < 100


@pytest.mark.exhaustive
@pytest.mark.parametrize("kind", ["rollback", "maintain", "repair"])
def test_the_other_playbooks_soak_too(stage, kind):
    world, variables = stage.world, {"soak_seconds": 300, "batch_size": "3", "allow_reboot": True}
    world.advance(world.start("setup", POWER))
    for node in world.gpu_nodes * (kind == "repair"):
        hosts.fall_sick(world, node, "recovery", 0)
    variables |= {"maintain_reboot": "always"} if kind == "maintain" else {}
    run = world.start(kind, variables | {"canary": ByHost(n3=True)}, limit=["n2", "n3"])

    assert finish(world, run) == ["changed", "changed"]
    canary, other = (run.outcomes[name]["timeline"] for name in ("n3", "n2"))
    assert canary["soaking"] + 295 < canary["ended"] <= other.get("out", other["ended"])
    soaks = json.loads((world.nodes["n3"].root / "var/lib/gpufleet/soak.json").read_text())["soaks"]
    assert {verb: soak["passed"] for verb, soak in soaks.items()} == {kind: True}
