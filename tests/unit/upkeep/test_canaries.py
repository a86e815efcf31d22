"""What one host's maintenance shows of the others'."""

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._engine.model.kinds import kinds_of
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.host import Host
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.plan import Plan, Step
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.verb import Verb
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.updates.plan import kernel_reboot
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._rollout.closing import proved
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._rollout.rounds import join_round

UPDATE, REBOOT = Step("updates", "tzdata", "update"), Step("reboot", "host", "reboot once")
KEPT_BACK = "Not updated: libfoo."


class T4:
    label, device_id = "GPU 0", "1eb8"


def kinds(*steps, kernel=None, staged=False):
    reboots = (kernel_reboot(kernel, staged=staged),) if kernel else ()
    return set(kinds_of(Host(gpus=(T4,)), Plan(steps, reboots), Verb.MAINTAIN))


@pytest.mark.parametrize("staged", [False, True])
def test_only_a_host_that_boots_a_kernel_is_the_canary_for_it(staged):
    others = kinds(UPDATE, REBOOT) | kinds(UPDATE, REBOOT, kernel="6.8.0-90") | kinds(UPDATE, kernel="6.8.0-101")
    assert kinds(UPDATE, REBOOT, kernel="6.8.0-101", staged=staged) - others == {"kernel 6.8.0-101 on Tesla T4"}


@pytest.mark.parametrize(("msg", "has_passed"), [(KEPT_BACK, True), (f"The module did not build. {KEPT_BACK}", False)])
def test_a_canary_that_lacks_only_what_its_plan_foresaw_has_passed(msg, has_passed):
    seen = {"status": "refused", "msg": msg, "unfinished": False, "begun": ["updates on T4"]}
    assert proved({"verb": "maintain", "msg": KEPT_BACK}, seen) == ["updates on T4"] * has_passed


def test_a_host_that_has_had_its_turn_is_not_ok_while_it_lacks_an_update():
    round_ = {"asked": "", "began": 1, "hosts": ["a", "b"]}
    turns = {"a": {"only_asked": True, "round": round_, "unmet": KEPT_BACK}, "b": {"only_asked": True}}
    plans = {name: {"status": "would_change", "asked": "", "turn": turn} for name, turn in turns.items()}
    verdict = join_round(plans, now=9)[1]["a"]
    assert (verdict["status"], verdict["msg"].startswith(KEPT_BACK)) == ("refused", True)
