"""An acceptance on the nodes of a scheduler, and what its verdict does to a held host."""

import pytest
from support.acceptance import Steps, accept, install_stand_in
from support.turns import Scheduler, converge
from support.upkeep import stored

pytestmark = pytest.mark.slow
T4 = "generic,gpus=t4"


def kinds(outcome):
    return [claim["kind"] for claim in outcome["claims"]]


def test_only_a_drained_node_is_loaded_and_a_rejected_one_is_not_released_until_it_passes(fleet):
    _serving, good, bad = hosts = fleet.light(*(f"{name}={T4}" for name in ("serving", "good", "bad")))
    schedulers = {host.name: Scheduler(host) for host in hosts}
    own = {name: each.variables for name, each in schedulers.items()}
    own["good"]["gpu_drain_delegate"] = "localhost"
    for host in (good, bad):
        assert converge(host, schedulers[host.name].declared | {"hold": "new"})["status"] == "held"
    install_stand_in(good)
    own["good"] |= {"gpu_accept_pytorch": "/opt/torch", "gpu_accept_burn_seconds": 2}
    bad.inject("pcie-width", gpu=0, width=1)

    _run, report = accept(fleet, "--check", "--limit=bad", hosts=own)
    assert (report["bad"]["status"], "others" in stored(bad, "hold")) == ("failed", False)

    _run, report = accept(fleet, hosts=own, gpu_benchmark_samples=5)
    assert {name: (each["status"], kinds(each)) for name, each in report.items()} == {
        "serving": ("refused", []),
        "good": ("ok", ["hold"]),
        "bad": ("failed", ["hold", "rejection"]),
    }
    assert ("gpu_hold" in report["serving"]["msg"], report["serving"]["benchmark"]["after"]) == (True, [])
    assert "burn" not in report["good"]["msg"].partition("Not run")[2]
    release = schedulers["bad"].declared | {"hold": False}
    assert (converge(bad, release)["status"], schedulers["bad"].drained) == ("held", True)

    bad.inject("pcie-width", gpu=0, width=16)
    _run, report = accept(fleet, "--limit=bad", hosts=own, gpu_benchmark_samples=5)
    assert (report["bad"]["status"], kinds(report["bad"])) == ("ok", ["hold"])
    assert (converge(bad, release)["status"], schedulers["bad"].drained) == ("changed", False)


def test_each_round_needs_a_look_of_its_own(fleet):
    host = fleet.light(f"h={T4}")
    steps, order = Steps(host, **Scheduler(host).declared), {"stages": ["burn"], "mib": 1, "floor": None}
    assert steps.ask("start", token="a", order=order)["needs_drain"]
    look = {"node": "h", "is_drained": True, "jobs": ["job 7"]}
    assert steps.ask("start", token="a", order=order, look=look)["status"] == "deferred"
