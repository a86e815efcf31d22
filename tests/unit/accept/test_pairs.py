"""The pairing, against clusters whose bad hosts are known."""

import random

import pytest
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._accept.pairs import ROUNDS, Standings, Trial, next_pairs


def investigate(count, speeds, floor=None):
    """`speeds` has the bad hosts, with None for one that is cut off. A pair is as fast as its slower host."""
    hosts, trials, noise = [f"h{number}" for number in range(count)], [], random.Random(count)
    for _round in range(ROUNDS):
        pairs = next_pairs(hosts, Standings(trials, 20))
        busy = [host for pair in pairs for host in pair]
        assert len(busy) == len(set(busy))
        for pair in pairs:
            both = [speeds.get(host, 400) for host in pair]
            trials.append(Trial(pair, None if None in both else min(both) * noise.uniform(0.95, 1.05), floor))
    assert len({frozenset(trial.hosts) for trial in trials}) == len(trials)
    standings = Standings(trials, 20)
    named = {host for host in hosts if host not in standings.cleared and standings.witnesses(host)}
    return named, set(hosts) - standings.cleared - named, trials


@pytest.mark.parametrize("count", [2, 3, 4, 5, 6, 7, 64, 999, 1000])
def test_sound_hosts_all_pass_and_few_are_tested_twice(count):
    named, unclear, trials = investigate(count, {})
    assert named == unclear == set()
    assert count <= 4 or len(trials) == (count + 1) // 2


@pytest.mark.parametrize("count", [3, 4, 5, 6, 7, 8, 9])
@pytest.mark.parametrize("speed", [None, 40, 280])
def test_one_bad_host_is_named_wherever_it_stands(count, speed):
    for bad in range(count):
        assert investigate(count, {f"h{bad}": speed})[:2] == ({f"h{bad}"}, set())


@pytest.mark.parametrize(("count", "bad"), [(4, 2), (5, 2), (7, 2), (16, 4), (101, 9), (999, 50), (1000, 250)])
@pytest.mark.parametrize("seed", range(4))
def test_several_bad_hosts_are_named_exactly(count, bad, seed):
    chance = random.Random(seed)
    speeds = {f"h{number}": chance.choice([None, 40, 200]) for number in chance.sample(range(count), bad)}
    assert investigate(count, speeds)[:2] == (set(speeds), set())


def test_every_first_pair_may_hold_a_dead_host():
    speeds = {f"h{number}": None for number in range(0, 1000, 2)}
    assert investigate(1000, speeds)[:2] == (set(speeds), set())


def test_of_two_hosts_neither_can_be_blamed():
    assert investigate(2, {"h0": None})[:2] == (set(), {"h0", "h1"})


def test_a_floor_finds_a_cluster_that_is_slow_all_over():
    slow = {f"h{number}": 90 for number in range(9)}
    assert investigate(9, slow)[:2] == (set(), set())
    assert investigate(9, slow, floor=120)[:2] == (set(), set(slow))
