"""However the hosts' records are damaged, a repair keeps to gpu_batch_size and counts only nodes that may be out."""

import pytest
from support.lifecycle.moves import hosts
from support.lifecycle.site import ByHost
from support.sweeps import further

pytestmark = pytest.mark.slow

ONE = {"batch_size": "1"}
CONSENT = ONE | {"allow_reboot": True, "allow_reload": True}


def make_sick(world, nodes):
    for node in nodes:
        hosts.fall_sick(world, node, "recovery", 0)


def damage(node, record):
    path = node.root / f"var/lib/gpufleet/{record}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("{")


def run(world, variables, **options):
    """Each node's status, and how many take no jobs."""
    outcomes = world.advance(world.start("repair", variables, **options)).outcomes
    assert not world.judge.violations, "\n".join(world.story)
    out = sum(not world.at_slurm(node).takes_jobs for node in world.gpu_nodes)
    return [outcomes[node.name]["status"] for node in world.gpu_nodes], out


@pytest.mark.parametrize("record", ["change", "halt", further("last_change"), further("repairs")])
def test_nodes_that_are_beyond_repair_leave_service_only_as_far_as_there_is_room(stage, record):
    world, names = stage.world, [node.name for node in stage.world.gpu_nodes]
    make_sick(world, world.gpu_nodes)
    for node in world.gpu_nodes:
        damage(node, record)

    assert run(world, CONSENT) == (["held", "not_started", "not_started"], 1)
    assert run(world, CONSENT, limit=names) == (["held", "not_started", "not_started"], 1)
    assert run(world, CONSENT | {"batch_size": "2"}) == (["held", "held", "not_started"], 2)


def test_a_node_that_can_be_cured_goes_before_one_that_will_use_up_the_room(stage):
    first, second, _well = stage.world.gpu_nodes
    make_sick(stage.world, (first, second))
    damage(first, "change")

    assert run(stage.world, CONSENT) == (["held", "changed", "ok"], 1)


def test_a_damaged_record_on_a_node_in_service_uses_up_no_room(stage):
    first, second, _well = stage.world.gpu_nodes
    make_sick(stage.world, [second])
    damage(first, "change")

    assert run(stage.world, CONSENT) == (["refused", "changed", "ok"], 0)


@pytest.mark.parametrize("record", ["hold", "drain"])
def test_a_node_that_is_out_still_counts_once_the_record_of_that_is_damaged(stage, record):
    first, second, _well = stage.world.gpu_nodes
    make_sick(stage.world, (first, second))
    assert run(stage.world, ONE) == (["held", "not_started", "ok"], 1)
    damage(first, record)

    assert run(stage.world, ONE) == (["refused", "not_started", "ok"], 1)


def test_a_node_that_was_drained_and_could_not_be_held_counts_in_the_next_run_too(stage):
    world, first = stage.world, stage.world.gpu_nodes[0]
    make_sick(world, world.gpu_nodes)
    repair = world.start("repair", CONSENT)
    while world.at_slurm(first).takes_jobs:
        world.advance(repair, moves=1)
    hosts.fill_disk(world, first, keeps_filling=True)
    world.advance(repair)

    assert run(world, CONSENT) == (["failed", "not_started", "not_started"], 1)


def test_a_node_beyond_repair_keeps_its_place_when_slurm_falls_silent_after_its_drain(stage, monkeypatch):
    world, answer, silent = stage.world, stage.world.slurm.run, set()

    def timing_out(argv, now):
        if "show" in argv and argv[-1] in silent:
            silent.remove(argv[-1])
            return 1, "", "slurm_load_node error: Socket timed out on send/recv operation\n"
        silent.update(word.removeprefix("NodeName=") for word in argv if word.startswith("NodeName="))
        return answer(argv, now)

    make_sick(world, world.gpu_nodes)
    for node in world.gpu_nodes:
        damage(node, "change")
    monkeypatch.setattr(world.slurm, "run", timing_out)

    outcomes = world.advance(world.start("repair", CONSENT)).outcomes

    assert [world.at_slurm(node).takes_jobs for node in world.gpu_nodes] == [False, True, True]
    assert (outcomes["n1"]["status"], outcomes["n1"]["service"]["takes_jobs"]) == ("failed", None)


def test_a_held_node_counts_though_its_variables_are_refused(stage):
    world = stage.world
    world.advance(world.start("setup", {"hold": "fan"}, limit=["n1"]))
    make_sick(world, world.gpu_nodes[1:])

    mistaken = {"batch_size": "2", "drain_node": ByHost(n1="n1.cluster")}
    assert run(world, mistaken) == (["refused", "held", "not_started"], 2)
