"""A resource that is added as docs/contributing/architecture.md says."""

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._engine import request
from ansible_collections.gpufleet.nvidia.plugins.module_utils._engine.describing import describe_plan
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.plan import Plan, Step
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.verb import Verb
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.session import Session
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.base import Resource
from ansible_collections.gpufleet.nvidia.plugins.module_utils._variables import TAGS
from support.turns import converge


class Toy(Resource):
    def __init__(self, asked):
        self.is_wanted = asked.declared.get("toy")

    def plan(self, session, host, coming):
        return Plan((Step("toy", "host", "wind it up"),) if self.is_wanted else ())


@pytest.mark.parametrize(
    ("verb", "tags", "resources"),
    [
        (Verb.SETUP, TAGS, {"toy", "mig"}),
        (Verb.SETUP, ["mig"], {"mig"}),
        (Verb.SETUP, ["ecc"], set()),
        (Verb.ROLLBACK, TAGS, {"settings"}),
        (Verb.MAINTAIN, [], set()),
    ],
)
def test_it_is_planned_by_a_whole_setup_alone(fleet, monkeypatch, verb, tags, resources):
    host = fleet.light("h=lambda-h100-pcie")
    assert converge(host, {"settings": {"power_limit": 300}})["status"] == "changed"
    monkeypatch.setenv("GPUFLEET_ROOT", str(host.root))
    monkeypatch.setenv("LD_LIBRARY_PATH", host.environment["LD_LIBRARY_PATH"])
    monkeypatch.setattr(request, "RESOURCES", (*request.RESOURCES, Toy))
    declared = {"toy": True, "mig_layout": [{"profiles": {"7g": 1}}]}
    plan, _host = describe_plan(Session(backend="nvidia-smi", check_mode=True), declared, tags, verb)
    assert {step["resource"] for step in plan["steps"]} - {"boot_restore", "rollback"} == resources, plan["msg"]
    assert plan["status"] == ("would_change" if resources else "ok")
