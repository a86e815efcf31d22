"""Mixed histories of playbooks, roles, monitors and mishaps break none of the ten invariants."""

import os
from collections import Counter

import pytest
from support.lifecycle.controller import standing_in
from support.lifecycle.history import History
from support.lifecycle.machine import explore, replay
from support.lifecycle.moves import MOVES

pytestmark = pytest.mark.slow

# What even a short exploration must have come to, or it has sat in a corner.
COMMON = [
    *("two runs at once", "drain", "return", "reboot", "set_ecc", "set_mig", "tasks succeed"),
    *("setup changed", "setup held", "setup refused", "maintain changed", "repair", "rollback", "role", "monitor"),
    *("controller_is_killed", "job_starts", "gpu_falls_sick", "rollout_under_limits"),
]
RARE = [
    *MOVES,
    *("reset", "load", "destroy_instance", "tasks fail", "failed writes", "rollbacks compared"),
    *(f"setup {status}" for status in ("failed", "deferred", "not_started", "unreachable", "would_change")),
    *("rollback changed", "repair changed", "repair held", "monitor unhealthy", "audit unhealthy", "gpu_drain changed"),
]


def explore_until(seed, steps, wanted):
    counts = explore(seed, steps, wanted)
    print(", ".join(f"{counts[name]} {name}" for name in ("histories", "steps", "runs", "executions")))
    assert not [name for name in wanted if not counts[name]]


def test_a_few_hundred_steps():
    if numbers := os.environ.get("GPUFLEET_EXPLORE_HISTORY"):
        print(replay(map(int, numbers.split(","))))
        return
    seed, steps = os.environ.get("GPUFLEET_EXPLORE_SEED", "0"), int(os.environ.get("GPUFLEET_EXPLORE_STEPS", "300"))

    explore_until(seed, steps, COMMON if steps >= 300 else ())


@pytest.mark.exhaustive
@pytest.mark.timeout(2400)
@pytest.mark.parametrize("seed", ["1", "2", "3"])
def test_thousands_of_steps(seed):
    explore_until(seed, 1700, COMMON + RARE)


@pytest.mark.exhaustive
def test_the_same_numbers_give_the_same_history():
    def story():
        with standing_in(), History(Counter()) as history:
            for number in range(3, 23):
                history.step(number)
            return str(history)

    assert (first := story()).count(" ends as ") > 5
    assert story() == first
