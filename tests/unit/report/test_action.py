"""The action, in a real ansible-playbook."""

import json
import os
import subprocess

import pytest
from support.cores import core_bin
from support.modules import BIN, PROJECT, Run
from support.sample_results import OLD, finding, host, result

pytestmark = pytest.mark.slow

SAID = "{{ 6 * 7 }} {% oops <b>é</b>"
PLAYBOOK = """
- hosts: all
  gather_facts: false
  tasks:
    - gpufleet.nvidia.report: {hosts: "{{ ansible_play_hosts }}", directory: "{{ item }}", title: audit,
                               compare_peers: "yes"}
      loop: [out/audit, ~/mine, "", null, inventory.yml]
      run_once: true
      ignore_errors: true
    - gpufleet.nvidia.report: {hosts: [a, nobody]}
      run_once: true
      ignore_errors: true
    - gpufleet.nvidia.report: {hosts: [a, silent]}
      run_once: true
"""


@pytest.mark.parametrize("core", ["installed", "oldest"])
def test_a_run_in_check_mode(tmp_path, core):
    sick = result("unhealthy", SAID, findings=[finding("failure", "xid", "Xid 79.", "Reboot.")], host=host(driver=OLD))
    results = {"a": result(host=host()), "b": result(host=host()), "c": sick}
    hosts = {name: {"gpu_result": each} for name, each in results.items()} | {"silent": {}}
    # What a host has said reaches a variable marked as unsafe.
    text = json.dumps({"all": {"hosts": hosts}}).replace(json.dumps(SAID), f"!unsafe {json.dumps(SAID)}")
    (tmp_path / "inventory.yml").write_text(text)
    (tmp_path / "playbooks").mkdir()
    (tmp_path / "playbooks/report.yml").write_text(PLAYBOOK)
    programs = BIN if core == "installed" else core_bin(core)
    settings = {"COLLECTIONS_PATH": str(PROJECT / "collections"), "NOCOLOR": "1", "SHOW_CUSTOM_STATS": "1"}
    done = subprocess.run(
        [programs / "ansible-playbook", "-i", "inventory.yml", "--check", "playbooks/report.yml"],
        cwd=tmp_path,
        env=os.environ
        | {"HOME": str(tmp_path / "home")}
        | {f"ANSIBLE_{key}": value for key, value in settings.items()},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    run = Run(done.returncode, done.stdout)

    assert run.rc == 0, run.output
    assert run.statuses == {"a": "ok", "b": "ok", "c": "unhealthy", "silent": "unknown"}
    assert run.table["c"][1].startswith(f"{SAID}. Xid 79. The driver is {OLD} here")
    assert run.table["c"][1].endswith(f"[may still take jobs] 8 x H100 80GB HBM3, driver {OLD}, ECC on, MIG off.")
    assert "DEPRECATION" not in run.output
    written = sorted(str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*report.[hj]*"))
    assert written == [f"{folder}/report.{kind}" for folder in ("home/mine", "out/audit") for kind in ("html", "json")]
    document = json.loads((tmp_path / "out/audit/report.json").read_text())
    assert (document["title"], document["check_mode"], document["hosts"]["c"]["msg"]) == ("audit", True, SAID)
    assert [each["check"] for each in document["hosts"]["c"]["findings"]] == ["xid", "peers", "peers"]
    assert "{{ 6 * 7 }} {% oops &lt;b&gt;é&lt;/b&gt;" in (tmp_path / "out/audit/report.html").read_text("utf-8")

    before_error, error, _rest = run.output.partition(f"Cannot write the report to {tmp_path}/inventory.yml")
    assert error
    assert before_error.count("  DETAIL") == 5
    assert "nobody is not in the inventory" in run.output
    statistic = json.loads(run.output.rpartition("RUN:")[2])["gpufleet_result"]
    assert statistic["counts"] == {"ok": 1, "unknown": 1}
    empty = {"msg": "", "steps": [], "case": None, "findings": [], "claims": [], "sick": False}
    assert statistic["hosts"]["a"] == {"status": "ok", **empty}
