"""Which stages of a drain follow one another without a word from the controller."""

import time

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._drain.model.onward import UNATTENDED
from ansible_collections.gpufleet.nvidia.plugins.module_utils._engine.answering import answer

DRAIN, RESUME = ("recall", "inspect", "record", "drain", "wait"), ("recall", "resume", "forget")


@pytest.mark.parametrize(
    ("stages", "slow", "last"),
    [
        (DRAIN, None, "wait"),
        (DRAIN, "recall", "inspect"),
        (DRAIN, "inspect", "inspect"),
        (DRAIN, "record", "record"),
        (DRAIN, "drain", "drain"),
        (RESUME, "recall", "forget"),
    ],
)
def test_no_node_is_taken_out_after_a_long_stage_in_which_the_run_may_have_ended(monkeypatch, stages, slow, last):
    taken, state = [], "drained" if stages is DRAIN else "resumed"
    monkeypatch.setattr(time, "monotonic", lambda: 300 * (slow in taken))

    def drain(_session, _declared, stage, **_details):
        taken.append(stage)
        return {"progress": {"next": (*stages, None)[len(taken)], "waiting_for": [], "jobs": []}}

    onward = {"stages": {state: UNATTENDED}, "declared": {}, "inventory_name": "a"}
    details = {"stage": "recall", "state": state, "run": "1"}
    answer({"drain": drain}, "drain", {}, details, onward, shipped=None, check_mode=False)
    assert taken[-1] == last
