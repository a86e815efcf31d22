"""Tags choose resources, and no way of running a part of a playbook passes in silence."""

import re

import pytest
import yaml
from support.cores import core_bin
from support.mig import placed, query
from support.modules import run_playbook
from support.turns import reboot

pytestmark = pytest.mark.slow
WANTED = {"gpu_mig_layout": [{"profiles": {"7g": 1}}], "gpu_settings": {"power_limit": 300}}


@pytest.mark.parametrize("options", [["--tags=settings"], ["--skip-tags=mig,driver"]])
def test_a_tag_chooses_its_resource(fleet, options):
    host = fleet.light("h=lambda-h100-pcie")
    assert run_playbook(fleet, *options, **WANTED).statuses == {"h": "changed"}
    assert (placed(host), query(host, "power.limit")) == ([], ["300.00 W"])


def test_a_tagged_run_keeps_the_other_resources_in_the_boot_record(fleet):
    host = fleet.light("h=lambda-h100-pcie")
    run_playbook(fleet, **WANTED)
    run_playbook(fleet, "--tags=settings", **WANTED | {"gpu_settings": {"power_limit": 250}})
    reboot(host)
    assert (placed(host), query(host, "power.limit")) == (["7g.80gb@0"], ["250.00 W"])


@pytest.mark.parametrize("playbook", ["gpu_setup.yml", "gpu_audit.yml"])
@pytest.mark.parametrize(
    ("option", "cause"), [("--tags=drivr", "select nothing"), ("--skip-tags=always", "No plan was made")]
)
def test_tags_that_select_nothing_fail_the_run(fleet, playbook, option, cause):
    host = fleet.light("h=lambda-h100-pcie")
    run = run_playbook(fleet, option, playbook=playbook, **WANTED)
    assert (run.rc, cause in " ".join(run.output.split()), host.log()) == (2, True, []), run.output


def test_an_import_with_a_tag_of_the_operators_is_chosen_and_left_out_by_it(fleet):
    host, site = fleet.light("h=lambda-h100-pcie"), fleet.folder / "site.yml"
    site.write_text(yaml.safe_dump([{"ansible.builtin.import_playbook": "gpufleet.nvidia.gpu_setup", "tags": "gpu"}]))
    run = run_playbook(fleet, "--tags=users", playbook=site, **WANTED)
    assert (run.rc, "TASK" in run.output, host.log()) == (0, False, []), run.output
    assert run_playbook(fleet, "--tags=gpu", playbook=site, **WANTED).statuses == {"h": "changed"}


@pytest.mark.exhaustive
@pytest.mark.parametrize("core", ["oldest", "newest"])
def test_starting_at_any_later_task_fails_with_the_cause(fleet, core):
    host = fleet.light("h=lambda-h100-pcie")
    listed = run_playbook(fleet, "--list-tasks", core=core_bin(core)).output
    _plan, *later = re.findall(r"^ {6}(\S.*)\tTAGS", listed, re.M)
    assert len(later) >= 6, listed
    for name in later:
        run = run_playbook(fleet, f"--start-at-task={name}", core=core_bin(core), **WANTED)
        assert (run.rc, "No plan was made" in " ".join(run.output.split())) == (2, True), (name, run.output)
    assert host.log() == []
