"""The CUDA stages of an acceptance, with the PyTorch of the Python that runs these tests. Run with -s for figures."""

import importlib.util
import json
import secrets
import subprocess
import time

import pytest

pytestmark = pytest.mark.skipif(importlib.util.find_spec("torch") is None, reason="PyTorch is not installed")
SOMEBODYS_JOB = "import time, torch; kept = torch.ones(9, device='cuda'); time.sleep(120)"


def ask(machine, operation, burn_seconds=10, **details):
    declared = {"accept_pytorch": machine.python, "accept_burn_seconds": burn_seconds, "accept_timeout": 100}
    request = {"operation": operation, "declared": declared, "details": details}
    return machine.module("_core", check=False, request=json.dumps({**request, "part": "_accept.operations"}))


def start(machine, order, **options):
    token = secrets.token_hex(8)
    started = ask(machine, "start", token=token, order=order, **options)
    assert not started["failed"], started["msg"]
    return token


def finish(machine, token):
    for seconds in (300, 240, 180, 120, 60):
        if not (result := ask(machine, "collect", token=token, seconds=seconds)).get("running"):
            break
    return result


def alone(state, stage):
    if stage in state["lacks"]:
        pytest.skip(state["lacks"][stage])
    return {"stages": [stage], "mib": state["mib"], "floor": state["floors"]["within_host"]}


@pytest.fixture(scope="module")
def state(machine):
    examined = ask(machine, "examine")
    if examined["status"] == "deferred":
        pytest.skip(examined["msg"])
    assert examined["status"] == "ok", examined["msg"]
    return examined["state"]


@pytest.mark.parametrize("name", ["burn", "within_host"])
def test_the_stage_passes_and_leaves_the_gpus_idle(machine, state, name):
    result = finish(machine, start(machine, alone(state, name)))
    assert not result["failed"], result["msg"]
    stage = result["stages"][name]
    print(stage["message"])
    for each in stage["results"]:
        print(f"{each['label']}: {each['median']} {each['unit']}, floor {each['floor']}")
    assert stage["status"] == "pass", stage["message"]
    measured = all(gpu["device_id"] in ("2330", "2335") for gpu in machine.facts()["gpus"])
    assert name != "burn" or not measured or all(each["floor"] for each in stage["results"])
    assert not any(gpu["busy"] for gpu in machine.facts()["gpus"])


def test_nccl_sums_rightly_and_names_its_network(machine, state):
    """The way between hosts, with this host as the only one."""
    if any(gpu["mig"]["current"] for gpu in machine.facts()["gpus"]):
        pytest.skip("MIG is on")
    place = {"position": 0, "hosts": 1, "leader": "127.0.0.1", "address": "127.0.0.1", "port": 0, "mib": state["mib"]}
    result = finish(machine, start(machine, {"place": place, "deadline": 100}))
    assert not result["failed"], result["msg"]
    print(f"{state['mib']} MiB, network: {result['network']}")
    assert (result["problem"], result["findings"], len(result["samples"])) == (None, [], 10)
    assert result["network"]


def test_the_burn_gives_way_to_a_job(machine, state):
    token = start(machine, alone(state, "burn"), burn_seconds=100)
    deadline = time.monotonic() + 100
    while not any(gpu["processes"] for gpu in machine.facts()["gpus"]) and time.monotonic() < deadline:
        time.sleep(1)
    with subprocess.Popen([machine.python, "-c", SOMEBODYS_JOB]) as job:
        try:
            result = finish(machine, token)
            assert job.poll() is None
        finally:
            job.terminate()
    assert result.get("status") == "deferred", result
    assert f"pid {job.pid}" in result["msg"]
