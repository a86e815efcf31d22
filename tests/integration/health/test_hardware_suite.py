"""tests/hardware is for real GPUs. Running its kit on simulated ones keeps it working, and shows it writes nothing."""

import json
import shlex
import subprocess
import sys

import pytest
from gpusim.host.guest.paths import SHARED
from support.cores import require_python
from support.pythons import OLDEST_ON_HOSTS, PROJECT

pytestmark = pytest.mark.slow


def build_kit(folder):
    subprocess.run([sys.executable, PROJECT / "scripts/hardware_kit/build.py", folder / "kit.pyz"], check=True)


def test_the_kit_passes_on_the_oldest_python_and_changes_nothing(fleet, tmp_path):
    host = fleet.light("a=generic")
    host.python.write_text(
        host.python.read_text().replace(shlex.quote(sys.executable), str(require_python(OLDEST_ON_HOSTS)))
    )
    build_kit(tmp_path)
    files = sorted(host.root.rglob("*"))
    done = host.run(host.python, "kit.pyz", cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    assert (host.log(), sorted(host.root.rglob("*"))) == ([], files)
    written = (tmp_path / "gpufleet-hardware.json").read_text()
    assert [
        test["name"]
        for test in json.loads(written)["tests"]
        if test["outcome"] != "passed" and "PyTorch is not installed" not in test["output"]
    ] == []
    again = host.run(host.python, "kit.pyz", cwd=tmp_path)
    assert ("File exists" in again.stderr, (tmp_path / "gpufleet-hardware.json").read_text()) == (True, written)


@pytest.mark.exhaustive
@pytest.mark.booted
def test_a_sick_host_without_ansible_gives_evidence_that_names_nothing(fleet):
    host = fleet.boot("rack7-node3=generic,gpus=h100-80gb-pcie*2")
    assert host.run("python3", "-c", "import ansible").returncode == 1
    host.run("sh", "-ec", "nvidia-smi -i 0 -mig 1; nvidia-smi mig -i 0 -cgi 9,9 -C", check=True)
    host.inject("busy", gpu=1, name="/opt/acme/secret-model")
    host.inject("xid", gpu=1, code=119)
    build_kit(host.shared)
    writes = host.log()

    done = host.run("python3", f"{SHARED}/kit.pyz", f"{SHARED}/evidence.json")

    assert (done.returncode, host.log()) == (1, writes), done.stdout + done.stderr
    written = (host.shared / "evidence.json").read_text()
    evidence = json.loads(written)
    failed = [test["name"] for test in evidence["tests"] if test["outcome"] == "failure"]
    assert failed == ["test_both_back_ends_find_the_host_healthy"]
    assert "119," in evidence["readings"]["dmesg"]["output"]
    listing = host.run("sh", "-c", "nvidia-smi -L; nvidia-smi --query-gpu=serial --format=csv,noheader").stdout
    private = [word.rstrip(")")[-12:] for word in listing.split() if len(word) > 12]
    assert len(private) == 6
    assert [each for each in (*private, "rack7", "acme", "secret-model", "192.168.10.20") if each in written] == []
    facts = evidence["modules"]["gpu_facts {}"]["ansible_facts"]["nvidia"]
    assert len({device["uuid"] for device in facts["devices"]}) == 3
    assert all(device["uuid"] in evidence["readings"]["nvidia-smi -L"]["output"] for device in facts["devices"])
