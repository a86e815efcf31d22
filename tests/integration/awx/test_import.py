import copy
import functools
import re
import shlex

import pytest
from support.awx import ASSETS, REACHABLE, Awx
from support.commands import run
from support.loopback import serving
from support.modules import PROJECT

pytestmark = pytest.mark.slow


# All at once, and with an execution environment of no organization, as version 0.2.0 did.
ONE_IMPORT = """
import sys, yaml
sys.path.insert(0, "extensions/awx")
import install
objects = yaml.safe_load(open("extensions/awx/objects.yml"))
objects["execution_environments"][0].pop("organization", None)
install._connect().import_assets(objects)
"""
IN_ORDER = {
    "GPU plan": ["Approve the GPU plan"],
    "Approve the GPU plan": ["GPU setup"],
    "GPU setup": ["GPU audit"],
    "GPU audit": [],
}


def import_into(awx, *options, fails=False, script=("extensions/awx/install.py",), answer=None):
    with serving(answer or awx.answer) as url:
        settings = {"CONTROLLER_HOST": url, "CONTROLLER_OAUTH_TOKEN": "testing", "no_proxy": "*"}
        done = run("python", "-B", *script, *options, environment=settings)
    assert bool(done.returncode) == fails, done.stdout + done.stderr
    return done.stdout + done.stderr


def imported():
    return copy.deepcopy(_imported())


def half_made():
    return copy.deepcopy(_half_made())


@functools.cache
def _imported():
    """With the options of the manual's command."""
    server, page = Awx(), (PROJECT / "docs/jobs/awx.md").read_text()
    import_into(server, *shlex.split(re.search(r"extensions/awx/install\.py (.*)", page)[1]))
    return server


@functools.cache
def _half_made():
    awx = Awx()
    said = import_into(awx, script=("-c", ONE_IMPORT))
    assert "gpu_override_fail_on are not allowed on launch" in said
    assert "GPU audit" not in workflow(awx)
    return awx


def workflow(awx):
    def title(node):
        return awx.objects[node["unified_job_template"]]["name"]

    nodes = awx.of_type("workflow_job_template_node")
    return {title(node): [title(awx.objects[each]) for each in node["success_nodes"]] for node in nodes}


def node(awx, identifier):
    return next(each for each in awx.of_type("workflow_job_template_node") if each["identifier"] == identifier)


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
    assert workflow(awx) == IN_ORDER


def test_the_placeholder_is_not_everybodys_default_once_the_stock_image_is_a_mirrors(awx):
    server = copy.deepcopy(awx)
    server.default_environment()["image"] = "mirror.example.com/awx-ee:24.6.1"
    assert server.default_environment()["name"] == "AWX EE (24.6.1)"


def test_a_server_that_one_import_left_half_made_is_completed_without_disturbing_it():
    awx = half_made()
    awx.default_environment()["image"] = "mirror.example.com/awx-ee:24.6.1"
    assert awx.default_environment()["name"] == "gpufleet"
    awx.named("workflow_job_template", "GPU rollout")["allow_simultaneous"] = True
    approval = awx.wait_for_approval()
    assert "node audit" in import_into(awx)
    assert workflow(awx) == IN_ORDER
    assert node(awx, "audit")["extra_data"] == {"gpu_override_fail_on": "drift, reboot_required"}
    assert awx.default_environment()["name"] == "AWX EE (24.6.1)"
    assert awx.named("execution_environment", "gpufleet")["organization"] == awx.named("organization", "Default")["id"]
    assert (approval["status"], awx.named("workflow_job_template", "GPU rollout")["allow_simultaneous"]) == (
        "pending",
        True,
    )
    assert import_into(awx) == "AWX has everything.\n"


def test_what_an_operator_made_of_a_half_made_server_is_kept_and_named():
    awx = half_made()
    awx.named("execution_environment", "gpufleet")["image"] = "registry.example.org/mine"
    node(awx, "plan")["success_nodes"] = [node(awx, "setup")["id"]]
    before = copy.deepcopy(awx.objects)
    said = import_into(awx)
    assert awx.objects == before
    assert ("no node audit" in said, "no organization" in said, "has everything" in said) == (True, True, False)
    import_into(awx, "--reset-templates")
    assert workflow(awx) == IN_ORDER


@pytest.mark.parametrize(
    "path", ["v2/credentials", r"\d+/credentials", "survey_spec", "create_approval_template", "success_nodes"]
)
def test_a_run_that_was_cut_off_is_finished_by_the_next(awx, path):
    server = Awx()

    def failing(request):
        is_due = request.method == "POST" and re.search(rf"/{path}/", request.path)
        return (502, b"", {}) if is_due else server.answer(request)

    import_into(server, "--scm-url", REACHABLE, answer=failing, fails=True)
    assert not any(each["identifier"] == "setup" for each in server.of_type("workflow_job_template_node"))
    import_into(server)
    assert workflow(server) == IN_ORDER
    for ours, whole in zip(*(each.of_type("job_template") for each in (server, awx)), strict=True):
        assert ours["posted"]["survey_spec"] == whole["posted"]["survey_spec"]
        assert ours["posted"]["credentials"] == [server.named("credential", "GPU hosts")["id"]]


def test_what_awx_accepts_and_does_not_keep_is_named():
    awx = Awx()

    def forgetful(request):
        if request.method == "POST" and re.search(r"/\d+/(success_nodes|credentials)/", request.path):
            return 204, b"", {}
        for field in ("job_type", "extra_data", "timeout"):
            (request.body or {}).pop(field, None)
        return awx.answer(request)

    said = import_into(awx, "--scm-url", REACHABLE, answer=forgetful, fails=True)
    for difference in (
        "job_template GPU plan: job_type is None, and should be 'check'",
        "job_template GPU setup: no credential GPU hosts",
        "node audit: extra_data is {}",
        "node approve: timeout is None, and should be 86400",
        "no link from approve to setup",
    ):
        assert difference in said
    assert "has everything" not in said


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
    assert workflow(awx) == IN_ORDER
    assert (len(awx.objects), len(awx.of_type("workflow_job_template_node"))) == (len(before), 4)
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
    for each in awx.of_type("workflow_job_template_node"):
        awx.delete(each)
    awx.named("inventory_source", "Lambda Cloud")["source_vars"] = ""
    import_into(awx)
    assert len(awx.of_type("workflow_job_template_node")) == 4
    assert "ANSIBLE_COLLECTIONS_PATH" in awx.named("inventory_source", "Lambda Cloud")["source_vars"]


def test_a_workflow_of_the_operators_own_nodes_is_left_alone():
    awx = imported()
    for each in awx.of_type("workflow_job_template_node"):
        each.update(identifier=f"own-{each['id']}", unified_job_template=None)
    before = copy.deepcopy(awx.objects)
    assert (import_into(awx), awx.objects) == ("AWX has everything.\n", before)


def test_an_import_that_was_cut_off_before_the_sources_is_finished():
    awx = imported()
    sources = [awx.objects.pop(source["id"]) for source in awx.of_type("inventory_source")]
    import_into(awx)
    assert len(awx.of_type("inventory_source")) == len(sources)


def test_credentials_and_questions_that_an_operator_took_away_or_replaced_are_kept_so_and_named():
    awx = imported()
    own = awx.named("credential", "GPU hosts") | {"id": 1000, "name": "Mine", "url": "/api/v2/credentials/1000/"}
    awx.objects[own["id"]] = own
    awx.named("job_template", "GPU setup")["posted"]["credentials"] = []
    awx.named("job_template", "GPU plan")["posted"]["credentials"] = [own["id"]]
    awx.named("job_template", "GPU repair")["survey_enabled"] = False
    awx.named("job_template", "GPU audit")["posted"]["survey_spec"]["spec"].pop(0)
    awx.named("job_template", "GPU benchmark")["posted"]["survey_spec"]["spec"].append({"variable": "gpu_override_x"})
    before = copy.deepcopy(awx.objects)
    assert import_into(awx).splitlines() == [
        "job_template GPU setup: it lacks the credential GPU hosts, and has no other of that type; left as it is",
        "job_template GPU plan: it has the credential Mine in place of GPU hosts; left as it is",
        "job_template GPU repair: its survey is turned off; left as it is",
        "job_template GPU audit: its survey does not ask for gpu_override_driver_version; left as it is",
    ]
    assert awx.objects == before


def test_a_node_that_awx_refuses_comes_with_advice_that_works():
    awx = imported()
    awx.delete(node(awx, "audit"))
    awx.named("job_template", "GPU audit")["survey_enabled"] = False
    before = copy.deepcopy(awx.objects)
    assert "Turn on the survey of GPU audit, with a question for gpu_override_fail_on" in import_into(awx, fails=True)
    assert awx.objects == before
    awx.named("job_template", "GPU audit")["survey_enabled"] = True
    import_into(awx)
    assert workflow(awx) == IN_ORDER


def test_a_setup_that_would_not_wait_for_approval_is_linked_again_or_named():
    awx = imported()
    node(awx, "approve")["success_nodes"] = []
    assert "added the link from approve to setup, without which setup would start at launch" in import_into(awx)
    assert workflow(awx) == IN_ORDER

    node(awx, "approve")["success_nodes"] = []
    node(awx, "plan")["success_nodes"].append(node(awx, "setup")["id"])
    before = copy.deepcopy(awx.objects)
    (said,) = import_into(awx).splitlines()
    assert "setup does not wait for approve to succeed; left as it is" in said
    assert awx.objects == before


def test_a_second_organization_gets_everything_and_the_first_is_untouched():
    awx = imported()
    second = awx.add_organization("Ops")
    before = copy.deepcopy(awx.objects)
    said = import_into(awx, "--organization", "Ops", "--scm-url", REACHABLE)
    assert "Imported execution_environment gpufleet (Ops)" in said
    assert awx.named("execution_environment", "gpufleet (Ops)")["organization"] == second["id"]
    assert import_into(awx, "--organization", "Ops") == "AWX has everything.\n"
    assert {number: awx.objects.pop(number, None) for number in before} == before
    assert workflow(awx) == IN_ORDER  # Of what is left, which is the second organization's.


@pytest.mark.parametrize("cut_off", [None, "POST", "DELETE", "PATCH"])
def test_the_placeholder_takes_its_edits_into_the_organization(cut_off):
    awx = half_made()
    edits = {"pull": "always", "description": "Ours", "credential": awx.named("credential", "GPU hosts")["id"]}
    awx.named("execution_environment", "gpufleet").update(edits)

    def failing(request):
        return (502, b"", {}) if request.method == cut_off else awx.answer(request)

    said = import_into(awx, answer=failing, fails=True) if cut_off else ""
    assert "Deleted the execution environment gpufleet" in said + import_into(awx)
    _stock, ours = awx.of_type("execution_environment")
    assert ours.items() >= (edits | {"organization": awx.named("organization", "Default")["id"]}).items()


def test_a_placeholder_that_something_has_chosen_is_kept():
    awx = half_made()
    chosen = awx.named("execution_environment", "gpufleet")
    choices = {
        "organization Default": (awx.named("organization", "Default"), "default_environment"),
        "project gpufleet": (awx.named("project", "gpufleet"), "default_environment"),
        "inventory_source AWS": (awx.named("inventory_source", "AWS"), "execution_environment"),
        "job_template GPU plan": (awx.named("job_template", "GPU plan"), "execution_environment"),
        "workflow_job_template_node setup": (node(awx, "setup"), "execution_environment"),
        "the server's settings": (awx.settings, "DEFAULT_EXECUTION_ENVIRONMENT"),
    }
    for chooser, field in choices.values():
        chooser[field] = chosen["id"]
    assert f"it is the choice of {', '.join(choices)}." in import_into(awx)
    assert all(chooser[field] == chosen["id"] for chooser, field in choices.values())
    assert awx.of_type("execution_environment")[1:] == [chosen]


def test_what_is_missing_is_named_before_anything_is_made():
    awx = Awx()
    before = copy.deepcopy(awx.objects)
    assert "--scm-url" in import_into(awx, fails=True)
    assert "no organization Ops" in import_into(awx, "--scm-url", REACHABLE, "--organization", "Ops", fails=True)
    assert awx.objects == before
