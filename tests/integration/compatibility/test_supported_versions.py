"""The playbook at both ends of the supported range of ansible-core, against hosts with the oldest Python."""

import os
import re
import shlex
import subprocess
import sys

import pytest
import yaml
from gpusim.testing import InspectedHost
from support.cores import core_bin, require_python
from support.modules import PROJECT, Run
from support.pythons import OLDEST_ON_HOSTS
from support.sweeps import further

pytestmark = pytest.mark.slow

LAYOUT = ["3g.40gb", "1g.10gb", "1g.10gb"]
WANTED = {
    "gpu_mig_layout": [{"gpus": "model:H100", "profiles": {"3g.40gb": 1, "1g.10gb": 2}}],
    "gpu_settings": [{"gpus": "all", "persistence_mode": True}],
}


def use_oldest_python(host):
    """That interpreter has no nvidia-ml-py, so the host also goes from nvidia-smi to the copied binding."""
    launcher = host.python.read_text()
    host.python.write_text(launcher.replace(shlex.quote(sys.executable), str(require_python(OLDEST_ON_HOSTS))))
    assert host.run(host.python, "--version").stdout.startswith(f"Python {OLDEST_ON_HOSTS}.")


def play(core, fleet, *options):
    wanted = fleet.folder / "wanted.yml"
    wanted.write_text(yaml.safe_dump({"all": {"vars": WANTED}}))
    done = subprocess.run(
        [core_bin(core) / "ansible-playbook", "-i", fleet.inventory, "-i", wanted, "gpu_setup.yml", *options],
        cwd=PROJECT,
        env=os.environ | {"ANSIBLE_NOCOLOR": "1", "ANSIBLE_DEPRECATION_WARNINGS": "true"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert re.findall(r".*deprecat.*", done.stdout, re.I) == []
    return Run(done.returncode, done.stdout)


@pytest.mark.parametrize("core", ["oldest", "newest"])
def test_plan_change_rerun_and_boot(fleet, core):
    host, bare = fleet.light("gpu=lambda-h100-pcie", "bare=cpu-only")
    use_oldest_python(host)
    use_oldest_python(bare)
    seen = InspectedHost(fleet.folder, "gpu")

    planned = play(core, fleet, "--check", "--diff")
    assert (planned.rc, planned.statuses) == (0, {"gpu": "would_change", "bare": "skipped"}), planned.output
    assert host.log() == []

    changed = play(core, fleet, "-e", "gpu_allow_reboot=false")
    assert (changed.rc, changed.statuses) == (0, {"gpu": "changed", "bare": "skipped"}), changed.output
    assert seen.mig_devices() == [LAYOUT]

    writes = host.log()
    again = play(core, fleet)
    assert (again.rc, again.statuses) == (0, {"gpu": "ok", "bare": "skipped"}), again.output
    assert host.log() == writes

    host.reboot()
    assert seen.mig_devices() == [[]]
    restored = host.run(host.python, "-I", "-W", "error", host.root / "usr/local/lib/gpufleet/core.zip")
    assert (restored.returncode, restored.stderr) == (0, "")
    assert (seen.mig_devices(), seen.query("persistence_mode")) == ([LAYOUT], ["Enabled"])
    assert host.log()[-1]["via"] == "nvml"


@pytest.mark.parametrize("core", [further("oldest"), "newest"])
def test_a_refusal_and_a_failed_change_reach_the_report(fleet, core):
    broken, small = fleet.light("broken=lambda-h100-pcie", "small=generic,gpus=h100-nvl-94gb")
    broken.inject("fail-write", nth=1, count="all")

    run = play(core, fleet)

    assert (run.rc, run.statuses) == (2, {"broken": "failed", "small": "refused"}), run.output
    assert "3g.47gb" in run.table["small"][1]
    assert small.log() == []
