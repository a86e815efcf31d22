"""Says which cases of a test only `make test-all` runs."""

import pytest


def further(*values, id=None):
    """A case that repeats another on a further distribution or core, or with further values."""
    return pytest.param(*values, id=id, marks=pytest.mark.exhaustive)


def sampled(values, sample):
    return [value if value in sample else further(value) for value in values]


def at_every_write(sample_step):
    """For a test that goes through a run's writes with `step`. `make test` takes longer steps than 1."""
    return pytest.mark.parametrize("step", [pytest.param(sample_step, id="sample"), further(1, id="all")])
