"""Launches the templates through ansible-runner, as AWX does, from a copy of the repository."""

import itertools
import json

import ansible_runner
import pytest
import yaml
from support.awx import ASSETS, TEMPLATES
from support.checkout import copy_repository
from support.commands import clean_environment, list_inventory
from support.cores import core_bin
from support.lambda_cloud import KEY, instance, lambda_cloud
from support.modules import facts
from support.sweeps import further

pytestmark = pytest.mark.slow
WANTED = {"gpu_mig_layout": [{"profiles": {"7g": 1}}], "gpu_benchmark_samples": 5}


class Controller:
    def __init__(self, folder, core):
        self.folder, self.bin, self.jobs = folder, core_bin(core), itertools.count()
        self.project = copy_repository(folder / "project")
        # AWX's stock image has no nvidia-ml-py, and AWX's own collections path beats the project's ansible.cfg.
        (folder / "stock").mkdir()
        (folder / "stock/sitecustomize.py").write_text("import sys\n\nsys.modules['pynvml'] = None\n")
        self.environment = {"PYTHONPATH": str(folder / "stock"), "ANSIBLE_COLLECTIONS_PATH": str(folder / "none")}

    def launch(self, name, fleet, wanted, earlier=None, limit=None, **answers):
        """The job's status and artifacts. `earlier` are the artifacts of the workflow node before it."""
        template = TEMPLATES[name]
        defaults = {each["variable"]: each["default"] for each in template["related"]["survey_spec"]["spec"]}
        assert answers.keys() <= defaults.keys()
        inventory = yaml.safe_load(fleet.inventory.read_text())
        inventory["all"]["vars"] = wanted
        (self.folder / "inventory.yml").write_text(yaml.safe_dump(inventory))
        (self.folder / "extra.json").write_text(json.dumps(defaults | answers | (earlier or {})))
        options = ["--check"] * (template["job_type"] == "check") + ["--diff"] * template["diff_mode"]
        job = ansible_runner.run(
            limit=limit,
            private_data_dir=str(self.folder),
            ident=str(next(self.jobs)),
            playbook=template["playbook"],
            inventory=str(self.folder / "inventory.yml"),
            cmdline=" ".join([*options, f"-e @{self.folder / 'extra.json'}"]),
            envvars=clean_environment(self.bin) | self.environment,
            suppress_env_files=True,
            quiet=True,
        )
        events = list(job.events)
        self.output = "\n".join(event["stdout"] for event in events)
        artifacts = next((each["event_data"] for each in events if each["event"] == "playbook_on_stats"), {})
        assert "gpufleet_result" in artifacts.get("artifact_data", {}), self.output
        return job.status, artifacts["artifact_data"]


def outcome(job):
    status, artifacts = job
    return status, artifacts["gpufleet_result"]["hosts"]["a"]["status"]


@pytest.mark.parametrize("core", [further("oldest"), "newest"])
def test_every_template_runs_with_its_surveys_defaults(fleet, tmp_path, core):
    host, awx = fleet.light("a=lambda-h100-pcie,binding=none"), Controller(tmp_path, core)
    outcomes, artifacts = {}, None
    for name in (
        "GPU plan",
        "GPU setup",
        "GPU audit",
        "GPU benchmark",
        "GPU rollback",
        "GPU maintenance",
        "GPU repair",
        "GPU acceptance",
    ):
        job = awx.launch(name, fleet, WANTED, artifacts)
        outcomes[name], artifacts = outcome(job), job[1]
        assert "HOST  STATUS" in awx.output
        if name == "GPU setup":
            found = facts(host)
            assert (found["backend"], [each["profile"] for each in found["devices"]]) == ("nvidia-smi", ["7g.80gb"])
    assert outcomes.keys() == TEMPLATES.keys()
    assert outcomes == {
        "GPU plan": ("successful", "would_change"),
        "GPU setup": ("successful", "changed"),
        "GPU audit": ("successful", "ok"),
        "GPU benchmark": ("successful", "ok"),
        "GPU rollback": ("successful", "skipped"),
        "GPU maintenance": ("successful", "ok"),
        "GPU repair": ("successful", "ok"),
        "GPU acceptance": ("successful", "ok"),
    }
    assert outcome(awx.launch("GPU rollback", fleet, WANTED, limit="a")) == ("successful", "changed")
    assert facts(host)["gpus"][0]["mig"]["current"] is False


@pytest.mark.parametrize("core", ["oldest", "newest"])
def test_an_answer_beats_the_inventory_and_a_blank_one_does_not(fleet, tmp_path, core):
    fleet.light("a=lambda-h100-pcie")
    _status, artifacts = Controller(tmp_path, core).launch(
        "GPU plan",
        fleet,
        WANTED | {"gpu_ecc_enabled": False},
        gpu_override_mig_layout='[{"profiles":\r\n  {"3g": 1}, "enabled": true}]\r\n',
        gpu_override_driver_version=" ",
        gpu_override_allow_reboot="false",
    )
    steps = artifacts["gpufleet_result"]["hosts"]["a"]["steps"]
    assert "ecc" in [step["resource"] for step in steps]
    assert "3g.40gb" in str(steps)
    assert "7g.80gb" not in str(steps)


def test_the_workflow_runs_what_was_approved_and_its_audit_fails_on_drift(fleet, tmp_path):
    host, awx = fleet.light("a=lambda-h100-pcie"), Controller(tmp_path, "oldest")
    nodes = {each["identifier"]: each for each in ASSETS["workflow_job_templates"][0]["related"]["workflow_nodes"]}
    _status, approved = awx.launch("GPU plan", fleet, WANTED)
    pushed_meanwhile = {"gpu_mig_layout": [{"profiles": {"1g": 7}}]}
    assert outcome(awx.launch("GPU setup", fleet, pushed_meanwhile, approved)) == ("failed", "refused")
    assert host.log() == []
    audit = awx.launch("GPU audit", fleet, WANTED, approved, **nodes["audit"]["extra_data"])
    assert outcome(audit) == ("failed", "would_change")


def test_a_sliced_rollout_is_refused_and_sliced_audits_keep_their_results(fleet, tmp_path):
    hosts, awx = fleet.light("a=lambda-h100-pcie", "b=lambda-h100-pcie"), Controller(tmp_path, "oldest")

    def as_slice(name, number):
        """AWX runs the slices in a workflow that has the template's name."""
        told = {"awx_job_template_name": name, "awx_workflow_job_name": name, "awx_job_id": number}
        return awx.launch(name, fleet, WANTED, told, limit="ab"[number % 2])

    assert outcome(as_slice("GPU setup", 40)) == ("failed", "refused")
    assert hosts[0].log() == []
    merged = as_slice("GPU audit", 42)[1] | as_slice("GPU audit", 43)[1]
    assert [list(merged[f"gpufleet_result_{number}"]["hosts"]) for number in (42, 43)] == [["a"], ["b"]]


@pytest.mark.parametrize("core", ["oldest", "newest"])
def test_the_lambda_source_syncs_as_awx_runs_it(tmp_path, core):
    """AWX gives the source's own folder as the playbooks' folder, and its variables as the environment."""
    awx = Controller(tmp_path, core)
    (source,) = (each for each in ASSETS["inventory_sources"] if each["name"] == "Lambda Cloud")
    injected = ASSETS["credential_types"][0]["injectors"]["env"]
    credential = {name: value.replace("{{ api_key }}", KEY) for name, value in injected.items()}
    own = yaml.safe_load(source["source_vars"].replace("/runner", str(tmp_path)))
    with lambda_cloud() as cloud:
        cloud.instances = [instance(1)]
        _hosts, groups = list_inventory(
            *(awx.project / source["source_path"], "--export", "--playbook-dir", awx.project / source["source_path"]),
            environment=awx.environment | credential | own | {"LAMBDA_API_URL": cloud.url},
            folder=awx.bin,
            cwd=awx.project,
        )
    assert groups["lambda"] == ["node-1"]
