import copy
import re
import shlex

import pytest
from support.awx import ASSETS, REACHABLE, Awx
from support.commands import run
from support.loopback import serving
from support.modules import PROJECT

pytestmark = pytest.mark.slow


def import_into(awx, *options, fails=False):
    with serving(awx.answer) as url:
        settings = {"CONTROLLER_HOST": url, "CONTROLLER_OAUTH_TOKEN": "testing", "no_proxy": "*"}
        done = run("python", "extensions/awx/install.py", *options, environment=settings)
    assert bool(done.returncode) == fails, done.stdout + done.stderr
    return done.stdout + done.stderr


def imported():
    """With the options of the manual's command."""
    server, page = Awx(), (PROJECT / "docs/jobs/awx.md").read_text()
    import_into(server, *shlex.split(re.search(r"extensions/awx/install\.py (.*)", page)[1]))
    return server


@pytest.fixture(scope="module")
def awx():
    return imported()


def test_no_field_is_dropped_and_no_reference_is_lost(awx):
    nodes = ASSETS["workflow_job_templates"][0]["related"]["workflow_nodes"]
    for asset in [*(each for assets in ASSETS.values() for each in assets), *nodes]:
        key = asset["natural_key"]
        label = "name" if "name" in key else "identifier"
        (imported,) = (each for each in awx.of_type(key["type"]) if each[label] == key[label])
        for field in asset.keys() - {"natural_key", "related"}:
            value = asset[field]
            if isinstance(value, dict) and "type" in value:
                assert awx.objects[imported[field]]["name"] == value["name"]
            else:
                assert imported[field] == value


def test_every_template_has_its_survey_and_the_login(awx):
    assert len(awx.of_type("job_template")) == 8
    for template in awx.of_type("job_template"):
        assert template["posted"]["survey_spec"]["spec"]
        assert [awx.objects[each]["name"] for each in template["posted"]["credentials"]] == ["GPU hosts"]


def test_the_workflow_plans_and_waits_for_approval_before_it_changes_anything(awx):
    def title(node):
        return (node["posted"].get("create_approval_template") or awx.objects[node["unified_job_template"]])["name"]

    nodes = awx.of_type("workflow_job_template_node")
    assert {
        title(node): [title(awx.objects[each]) for each in node["posted"].get("success_nodes", [])] for node in nodes
    } == {
        "GPU plan": ["Approve the GPU plan"],
        "Approve the GPU plan": ["GPU setup"],
        "GPU setup": ["GPU audit"],
        "GPU audit": [],
    }


def test_importing_again_changes_nothing_that_an_operator_has_done():
    awx = imported()
    awx.named("credential", "GPU hosts")["inputs"] = {"username": "ops", "ssh_key_data": "$encrypted$"}
    awx.named("inventory", "GPU hosts")["variables"] = "gpu_batch_size: 2"
    awx.named("execution_environment", "gpufleet")["image"] = "registry.example.org/mine"
    awx.named("job_template", "GPU setup")["diff_mode"] = False
    del awx.objects[awx.named("inventory_source", "AWS")["id"]]
    approval = awx.wait_for_approval()
    before = copy.deepcopy(awx.objects)
    assert import_into(awx, "--scm-url", REACHABLE) == "AWX has everything.\n"
    assert "waits for approval" in import_into(awx, "--reset-templates", fails=True)
    assert awx.objects == before
    approval["status"] = "successful"
    import_into(awx, "--reset-templates")
    assert awx.named("job_template", "GPU setup")["diff_mode"] is True
    assert awx.objects.keys() == before.keys()
    assert all(
        each == before[number] for number, each in awx.objects.items() if each["type"] in ("credential", "inventory")
    )


@pytest.mark.parametrize("cause", ["a wrong address", "a server that is down"])
def test_one_more_import_cures_a_failed_first_sync(cause):
    awx = Awx()
    awx.git_answers = cause == "a wrong address"
    for _attempt in range(2):
        said = import_into(awx, "--scm-url", f"{REACHABLE}x" if awx.git_answers else REACHABLE, fails=True)
        assert "sync failed" in said
    assert awx.named("project", "gpufleet")["status"] == "failed"
    awx.git_answers = True
    import_into(awx, "--scm-url", REACHABLE)
    assert awx.named("project", "gpufleet")["status"] == "successful"
    assert (len(awx.of_type("job_template")), len(awx.of_type("workflow_job_template_node"))) == (8, 4)


def test_an_empty_workflow_and_a_source_without_its_path_are_mended():
    awx = imported()
    for node in awx.of_type("workflow_job_template_node"):
        del awx.objects[node["id"]]
    awx.named("inventory_source", "Lambda Cloud")["source_vars"] = ""
    import_into(awx)
    assert len(awx.of_type("workflow_job_template_node")) == 4
    assert "ANSIBLE_COLLECTIONS_PATH" in awx.named("inventory_source", "Lambda Cloud")["source_vars"]


def test_a_workflow_of_the_operators_own_nodes_is_left_alone():
    awx = imported()
    for node in awx.of_type("workflow_job_template_node"):
        node.update(identifier=f"own-{node['id']}", unified_job_template=None)
    before = copy.deepcopy(awx.objects)
    assert (import_into(awx), awx.objects) == ("AWX has everything.\n", before)


def test_an_import_that_was_cut_off_before_the_sources_is_finished():
    awx = imported()
    sources = [awx.objects.pop(source["id"]) for source in awx.of_type("inventory_source")]
    import_into(awx)
    assert len(awx.of_type("inventory_source")) == len(sources)


def test_what_is_missing_is_named_before_anything_is_made():
    awx = Awx()
    assert "--scm-url" in import_into(awx, fails=True)
    assert "no organization Ops" in import_into(awx, "--scm-url", REACHABLE, "--organization", "Ops", fails=True)
    assert len(awx.objects) == 3
