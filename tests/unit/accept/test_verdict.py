"""What the verdict of an acceptance does to a host's holds."""

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._accept.model.verdict import (
    Verdict,
    failed_stages,
    with_verdict,
)
from ansible_collections.gpufleet.nvidia.plugins.module_utils._engine.model.claims import kinds_among
from ansible_collections.gpufleet.nvidia.plugins.module_utils._engine.model.hold import Hold, Holds

HELD = Holds((Hold("new", "operator", 1.0),))


def after(holds, verdict, now=2.0):
    return with_verdict(holds, kinds_among(hold.claim for hold in holds), verdict, now)


def test_only_a_host_that_an_operator_holds_is_rejected():
    sick = Holds((Hold("GPU 0 is lost", "health", 1.0),))
    assert (after(sick, Verdict(["health"], [])), after(HELD, Verdict([], ["health"]))) == (sick, HELD)


@pytest.mark.parametrize(
    ("verdict", "left"),
    [
        (Verdict([], ["health", "speed", "burn"], seen=2.0), []),
        (Verdict([], ["health", "speed"], seen=2.0), ["burn"]),
        (Verdict(["health"], ["speed"], seen=2.0), ["health", "burn"]),
        # Another run rejected the host while this one was under way.
        (Verdict([], ["health", "speed", "burn"]), ["speed", "burn"]),
    ],
)
def test_a_rejection_lasts_until_each_stage_that_failed_has_passed(verdict, left):
    holds = after(after(HELD, Verdict(["speed", "burn"], ["health"])), verdict, 3.0)
    assert (failed_stages(holds), len(holds)) == (left, 2 if left else 1)
