"""The explorer as a stateful test. Hypothesis draws each step's number, and the moves' weights say what that means."""

import os
from collections import Counter

from hypothesis import HealthCheck, Phase, Verbosity, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test
from support.lifecycle.controller import standing_in
from support.lifecycle.history import History

_STEPS_IN_A_HISTORY = 50
# From the tenth example on, Hypothesis mostly repeats earlier ones with small changes.
_EXAMPLES_IN_A_ROUND = 3
# Hypothesis favours small numbers and those that it has read in the source. Its bits follow the seed alone.
_NUMBERS = st.tuples(*[st.booleans()] * 24).map(lambda bits: sum(bit << place for place, bit in enumerate(bits)))


def explore(first_seed, steps, wanted=()):
    """Raises at the first history that breaks an invariant. Otherwise it says how often each thing has happened.

    It goes on for up to twice the steps, until each of the things that are `wanted` has.
    """
    counts, phases = Counter(), [Phase.generate, *[Phase.shrink] * bool(os.environ.get("GPUFLEET_EXPLORE_SHRINK"))]

    class Fleet(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.history, self.has_failed = History(counts), False

        @rule(number=_NUMBERS)
        def step(self, number):
            if number:  # So the simplest example is empty, and a step can be shrunk away.
                self.has_failed = True
                self.history.step(number)
                self.has_failed = bool(self.history.violations)

        @invariant()
        def all_ten_hold(self):
            self.history.check()

        def teardown(self):
            with self.history:
                if not self.has_failed:
                    self.history.end()

    how = settings(
        max_examples=_EXAMPLES_IN_A_ROUND,
        stateful_step_count=_STEPS_IN_A_HISTORY + 1,
        phases=phases,
        deadline=None,
        database=None,
        derandomize=False,
        report_multiple_bugs=False,
        verbosity=Verbosity.quiet,
        suppress_health_check=list(HealthCheck),
    )
    with standing_in():
        while counts["steps"] < (steps if all(counts[name] for name in wanted) else 2 * steps):
            run_state_machine_as_test(seed(f"{first_seed}/{counts['histories']}")(lambda: Fleet()), settings=how)
    return counts


def replay(numbers):
    """Returns the history, if it breaks no invariant."""
    with standing_in(), History(Counter()) as history:
        for number in numbers:
            history.step(number)
            history.check()
        history.end()
        return history
