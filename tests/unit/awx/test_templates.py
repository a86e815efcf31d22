"""The rules that AWX applies to templates and surveys, and this collection's own."""

import re

import pytest
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._action import PLAYBOOK_VARIABLES
from support.awx import ASSETS, TEMPLATES
from support.modules import PROJECT

WORKFLOW = ASSETS["workflow_job_templates"][0]
EACH_TEMPLATE = pytest.mark.parametrize("template", TEMPLATES.values(), ids=TEMPLATES)


@EACH_TEMPLATE
def test_awx_would_offer_the_playbook(template):
    assert re.search(
        r"^[ -]*(hosts|(ansible\.builtin\.)?import_playbook):", (PROJECT / template["playbook"]).read_text(), re.M
    )


@EACH_TEMPLATE
def test_every_question_is_optional_and_overrides_a_real_variable(template):
    questions = template["related"]["survey_spec"]["spec"]
    assert len({question["variable"] for question in questions}) == len(questions)
    for question in questions:
        assert (question["required"], question["default"]) == (False, "")
        assert question["type"] in ("text", "textarea", "multiplechoice")
        assert all(isinstance(choice, str) for choice in question.get("choices", []))
        assert question["variable"] in [f"gpu_override_{name}" for name in PLAYBOOK_VARIABLES]


def test_only_the_audit_can_be_sliced_or_run_twice_at_once():
    settings = ("ask_job_slice_count_on_launch", "allow_simultaneous")
    loose = [name for name, each in TEMPLATES.items() if each["job_slice_count"] > 1 or any(map(each.get, settings))]
    assert loose == ["GPU audit"]


def test_the_plan_is_of_the_run_that_follows():
    plan, setup = TEMPLATES["GPU plan"], TEMPLATES["GPU setup"]
    assert {field for field in setup if plan[field] != setup[field]} == {
        "name",
        "description",
        "natural_key",
        "job_type",
    }
    assert plan["job_type"] == "check"
    assert WORKFLOW["related"]["survey_spec"] == setup["related"]["survey_spec"]


def test_every_inventory_source_is_in_the_project():
    assert all((PROJECT / source["source_path"] / "group_vars").is_dir() for source in ASSETS["inventory_sources"])
