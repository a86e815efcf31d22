"""gpu_audit and gpu_preview, through ansible-playbook."""

import json
import os
import shutil
import subprocess
from datetime import UTC, datetime, timedelta

import pytest
import yaml
from ansible.parsing.vault import VaultLib, VaultSecret
from support.cores import core_bin
from support.manual import Page, build_tarball, install
from support.modules import BIN, PROJECT, WIDE, Run, run_playbook
from support.preview import SAMPLE, SAMPLE_INVENTORY
from support.site import DEAD
from support.sweeps import further

AS_IT_IS = {f"gpu_{name}": value for name, value in SAMPLE_INVENTORY.items()}


def run_preview(folder, hosts, *options, playbook="gpufleet.nvidia.gpu_preview", core=BIN, more="", **variables):
    variables = {
        "gpu_snapshot_dir": "{{ inventory_dir }}/snapshots",
        "gpu_report_dir": str(folder / "report"),
    } | variables
    (folder / "hosts.yml").write_text(yaml.safe_dump({"all": {"hosts": hosts, "vars": variables}}) + more)
    run = run_inventory(folder, *options, playbook=playbook, core=core)
    assert (folder / "report/report.json").exists(), run.output
    return run, json.loads((folder / "report/report.json").read_text())["hosts"]


def run_inventory(folder, *options, playbook="gpufleet.nvidia.gpu_preview", core=BIN):
    done = subprocess.run(
        [core / "ansible-playbook", "-i", folder / "hosts.yml", playbook, *options],
        cwd=PROJECT,
        env=os.environ | WIDE,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    return Run(done.returncode, done.stdout)


def place_samples(folder, *names):
    (folder / "snapshots").mkdir()
    for name in names:
        shutil.copy(SAMPLE, folder / f"snapshots/{name}.json")


def statuses(hosts):
    return {name: each["status"] for name, each in hosts.items()}


@pytest.mark.slow
def test_the_page_on_previewing(fleet, tmp_path, tmp_path_factory):
    hosts = fleet.light(*(f"gpu-0{number}=xe9680-h100" for number in (1, 2, 3)))
    for command in ("-i 0,1 -mig 1", f"mig -i 0,1 -cgi {','.join(['1g.10gb'] * 7)} -C"):
        hosts[2].run("nvidia-smi", *command.split(), check=True)
    install(tmp_path, build_tarball(tmp_path_factory.mktemp("build")), fleet.inventory)
    for command in ("init --quiet", "config user.name test", "config user.email test@example.org"):
        subprocess.run(["git", *command.split()], cwd=tmp_path, check=True)
    page = Page("jobs/preview-change.md", tmp_path)
    assert "Saved 3 snapshots" in page.next().output

    # From here on there are no hosts.
    (tmp_path / "inventory" / fleet.inventory.name).unlink()
    fleet.down()
    (tmp_path / "inventory/hosts.yml").write_text("gpus: {hosts: {'gpu-[01:03]': {ansible_connection: not_installed}}}")
    page.next(fails=True)
    assert (
        "**Reboots 3 hosts, destroys 14 instances on 1, does not fit on 1.**"
        in (tmp_path / "preview/summary.md").read_text()
    )

    (tmp_path / "inventory/new.yml").unlink()
    shutil.rmtree(tmp_path / "preview")
    text = (PROJECT / "docs/jobs/preview-change.md").read_text().partition("preview.yml`:\n\n```yaml\n")[2]
    commands = [step.get("run", "") for step in yaml.safe_load(text.partition("```")[0])["jobs"]["preview"]["steps"]]
    page.again("\n".join(each for each in commands if each.startswith("ansible-")))
    assert "It passes. Of 3 hosts: 3 `would_change`." in (tmp_path / commands[-1].split()[-1]).read_text()


def test_an_audit_keeps_what_it_cannot_take_again_and_trusts_no_name(fleet, tmp_path):
    fleet.light("node=aws-g5")
    folder = tmp_path / "deep/snapshots"
    folder.mkdir(parents=True)
    (folder / "dead.json").write_text("its earlier snapshot")
    (folder / "taken.txt").write_text("dead.json 2020-02-02\nnode.json 2020-02-02\nremoved.json 2020-02-02\n")
    node = yaml.safe_load(fleet.inventory.read_text())["all"]["hosts"]["node"]
    hosts = {"dead": DEAD, "../twin": node, "node": {"gpu_ecc_enabled": "maybe"}}
    run = run_playbook(fleet, playbook="gpu_audit.yml", hosts=hosts, gpu_snapshot_dir=str(folder))
    assert "Saved 2 snapshots" in run.output, run.output
    assert [path.name for path in folder.parent.iterdir()] == ["snapshots"]
    assert (folder / "dead.json").read_text() == "its earlier snapshot"
    today = datetime.now(UTC).date()
    assert (folder / "taken.txt").read_text() == f"%2E.%2Ftwin.json {today}\ndead.json 2020-02-02\nnode.json {today}\n"

    run, found = run_preview(folder.parent, dict.fromkeys(hosts), gpu_ecc_enabled=False)
    assert (run.rc, set(statuses(found).values())) == (2, {"refused"})
    assert "are the same machine" in found["node"]["msg"]
    assert f"The snapshot {folder}/dead.json is damaged" in found["dead"]["msg"]


@pytest.mark.parametrize("core", [None, further("oldest"), further("newest")])
def test_a_job_without_secrets_gets_each_hosts_own_variables(tmp_path, core):
    place_samples(tmp_path, "a", "b", "c", "left-out", "renamed")
    taken = datetime.now(UTC).date() - timedelta(days=12)
    (tmp_path / "snapshots/taken.txt").write_text(f"a.json {taken}\nb.json {taken}\n")
    vaulted = VaultLib().encrypt("http://user:secret@proxy.example", VaultSecret(b"not here")).decode()
    more = "    gpu_driver_proxy: !vault |\n" + "".join(f"      {line}\n" for line in vaulted.splitlines())
    site = [
        {"import_playbook": "gpufleet.nvidia.gpu_preview", "vars": {"gpu_settings": [{"power_limit": "{{ watts }}"}]}}
    ]
    (tmp_path / "site.yml").write_text(yaml.safe_dump(site))
    hosts = {
        "a": {"watts": 650},
        "b": {"watts": "{{ hostvars[ansible_play_hosts[0]].watts - 50 }}"},
        "c": {"watts": 650, "gpu_ecc_enable": 1},
    }
    secrets = dict.fromkeys(("ansible_user", "ansible_password", "ansible_become_password"), "{{ from_the_vault }}")
    secrets |= {"gpu_benchmark_command": ["bench", "{{ from_the_vault }}"], "ansible_connection": "not_installed"}
    secrets |= {"gpu_benchmark_metric": "speed: ([0-9]+)"}
    run, found = run_preview(
        *(tmp_path, hosts | {"left-out": {"watts": 1}}, "--limit", "!left-out", "-e", "gpu_fail_on=warning"),
        playbook=tmp_path / "site.yml",
        core=core_bin(core) if core else BIN,
        more=more,
        **AS_IT_IS | secrets,
    )
    assert (run.rc, statuses(found)) == (2, {"a": "ok", "b": "would_change", "c": "ok"}), run.output
    assert "set power limit to 600 W" in [step["summary"] for step in found["b"]["steps"]]
    assert "The preview fails on 1 of 3 hosts" in run.output
    summary = (tmp_path / "report/summary.md").read_text()
    assert f"The snapshots were taken 12 days ago ({taken}). The age of 1 snapshot is not known." in summary
    assert "The inventory lacks 1 host of the snapshots." in summary
    assert "renamed: has a snapshot, and is not in the inventory" in summary
    assert "not checked: gpu_benchmark_command, gpu_driver_proxy." in summary
    assert "c: ok (warning, which gpu_fail_on names)\n  warning: gpu_ecc_enable is not a variable" in summary


def test_a_folder_without_snapshots_lets_no_change_pass(tmp_path):
    place_samples(tmp_path)
    run, found = run_preview(
        tmp_path, {"a": None, "b": {"gpu_snapshot_dir": "mistyped"}, "c": {"gpu_snapshot_dir": ""}}
    )
    assert (run.rc, statuses(found)) == (2, {"a": "refused", "b": "refused", "c": "skipped"})
    assert f"gpu_snapshot_dir is {tmp_path}/snapshots, which has no snapshot in it" in found["a"]["msg"]
    assert "mistyped, which cannot be read: No such file or directory" in found["b"]["msg"]


@pytest.mark.parametrize("core", [None, further("oldest")])
def test_a_change_that_breaks_the_inventory_does_not_pass(tmp_path, core):
    (tmp_path / "hosts.yml").write_text("all: {hosts: {a: }")
    run = run_inventory(tmp_path, core=core_bin(core) if core else BIN)
    assert (run.rc, "There is no host to preview" in run.output) == (2, True), run.output


def test_the_rollout_refuses_a_hold_that_would_take_all_hosts_out(tmp_path):
    place_samples(tmp_path, "a", "b", "c")
    hosts = {"a": {"gpu_hold": "its fan"}, "b": None, "c": None}
    run, found = run_preview(tmp_path, hosts, gpu_hold="meant for one", gpu_drain_method="none")
    assert (run.rc, statuses(found)) == (2, {"a": "would_change", "b": "refused", "c": "refused"})
    assert "would leave 3 of 3 GPU hosts out of service" in found["b"]["msg"]


def test_the_fleets_limits_count_a_held_host_outside_the_limit(tmp_path):
    place_samples(tmp_path, "a", "b")
    wanted = {"gpu_ecc_enabled": False, "gpu_allow_reboot": True, "gpu_max_unavailable": 1}
    run, found = run_preview(tmp_path, {"a": None, "b": {"gpu_hold": "its fan"}}, "--limit", "a", **wanted)
    assert (run.rc, list(found), "gpu_max_unavailable lets 1 of 2" in found["a"]["msg"]) == (2, ["a"], True)
