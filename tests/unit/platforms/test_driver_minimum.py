from dataclasses import replace
from types import SimpleNamespace

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._engine import platform as platform_rules
from ansible_collections.gpufleet.nvidia.plugins.module_utils._engine.request import Request
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.gpu import Gpu
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.host import DriverState, Host, Platform
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.plan import Plan, Step
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.verb import Verb
from ansible_collections.gpufleet.nvidia.plugins.module_utils._packages.model import Target
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.driver import planning as driver_planning
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.driver.model.actions import Transact

XE9680 = Platform("xe9680", expected_model="H100", minimum_driver="525.85.12")
P5 = Platform("aws", "p5.48xlarge", expected_model="H100", minimum_driver="530")
GPU = Gpu("0000:19:00.0")
LIVE = SimpleNamespace(machine=SimpleNamespace(is_snapshot=False))


def plan(platform, present, wanted, rolling_back=False):
    request = Request({"driver_version": wanted})
    request.verb = Verb.ROLLBACK if rolling_back else Verb.SETUP
    return platform_rules.plan_platform(LIVE, Host(platform, DriverState(library=present), gpus=(GPU,)), request)


def verdict(*arguments, **options):
    found = plan(*arguments, **options)
    return "refused" if found.refusals else "warned" if found.warnings else "fine"


@pytest.mark.parametrize(
    ("platform", "present", "wanted", "expected"),
    [
        (XE9680, None, "525.60.13", "refused"),
        (XE9680, "580.178.04", "525.60.13", "refused"),
        (XE9680, None, "520", "refused"),
        (XE9680, "525.60.13", "525.85.12", "fine"),
        (XE9680, None, "525.105.17", "fine"),
        (XE9680, "525.60.13", "580", "fine"),
        (XE9680, None, None, "fine"),
        (XE9680, "525.60.13", None, "warned"),
        (XE9680, "525.60.13", "installed", "warned"),
        (XE9680, "525.60.13", "525", "warned"),
        (XE9680, "525.60.13", "525.60.13", "warned"),
        (P5, None, "525", "refused"),
        (P5, None, "530", "fine"),
    ],
)
def test_only_installing_a_driver_below_the_minimum_is_refused(platform, present, wanted, expected):
    assert verdict(platform, present, wanted) == expected


def test_a_rollback_below_the_minimum_only_warns():
    assert verdict(XE9680, "580.178.04", "525.60.13", rolling_back=True) == "warned"


@pytest.mark.parametrize(("offered", "expected"), [("525.60.13", "refused"), ("525.85.12", "fine")])
def test_the_minimums_own_branch_is_judged_by_what_it_resolves_to(monkeypatch, offered, expected):
    install = Step("driver", "packages", "", action=Transact(None, (), Target(offered, "nvidia", "proprietary")))
    monkeypatch.setattr(driver_planning, "plan_driver", lambda *_arguments: Plan((install,)))
    assert verdict(XE9680, None, "525") == expected


def test_the_refusal_says_what_to_set():
    assert plan(XE9680, None, "525.60.13").refusals == (
        "Driver 525.60.13 is older than 525.85.12, the first that supports the H100 GPUs of this XE9680. "
        "Set gpu_driver_version to 525.85.12 or later.",
    )


@pytest.mark.parametrize(
    ("wanted", "expected"), [(None, "fine"), ("installed", "fine"), ("595", "fine"), ("620", "warned")]
)
def test_leaving_a_deep_learning_amis_driver_is_a_warning(wanted, expected):
    assert verdict(Platform("aws", image="dlami"), "595.91.07", wanted) == expected


@pytest.mark.parametrize(("state", "warnings"), [("in_progress", 1), ("completed", 0)])
def test_a_lambda_guest_whose_fabric_is_stuck_is_told_what_helps(state, warnings):
    host = Host(Platform("lambda"), gpus=(replace(GPU, fabric_state=state),))
    found = platform_rules.plan_platform(LIVE, host, Request({})).warnings
    assert sum("a new instance" in warning for warning in found) == warnings
