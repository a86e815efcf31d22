"""The playbooks and roles where a site has made Mitogen its strategy."""

from importlib.util import find_spec
from pathlib import Path

import pytest
import yaml
from gpusim.testing import InspectedHost
from support.modules import run_playbook

pytestmark = pytest.mark.slow

MITOGEN = {
    "ANSIBLE_STRATEGY": "mitogen_linear",
    "ANSIBLE_STRATEGY_PLUGINS": str(Path(find_spec("ansible_mitogen").origin).parent / "plugins/strategy"),
}
WANTED = {"gpu_mig_layout": [{"profiles": {"3g.40gb": 2}}]}


@pytest.mark.exhaustive
def test_an_audit_and_a_mig_change(fleet):
    fleet.light("a=lambda-h100-pcie", "b=lambda-h100-pcie", "bare=cpu-only")

    def statuses(playbook):
        run = run_playbook(fleet, playbook=playbook, environment=MITOGEN, **WANTED)
        assert "Traceback" not in run.output, run.output
        return [run.statuses[name] for name in ("a", "b", "bare")]

    assert statuses("gpu_audit.yml") == ["would_change", "would_change", "skipped"]
    assert statuses("gpu_setup.yml") == ["changed", "changed", "skipped"]
    assert [InspectedHost(fleet.folder, name).mig_devices() for name in "ab"] == [[["3g.40gb"] * 2]] * 2
    assert statuses("gpu_audit.yml") == ["ok", "ok", "skipped"]


def test_roles_in_a_sites_own_play(fleet):
    """Mitogen runs all of a host's modules in one process, which it keeps."""
    fleet.light("a=lambda-h100-pcie")
    names = ("gpu_platform", "gpu_mig", "gpu_environment", "gpu_health", "gpu_benchmark")
    playbook = fleet.folder / "play.yml"
    play = {"hosts": "all", "gather_facts": False, "roles": [f"gpufleet.nvidia.{name}" for name in names]}
    playbook.write_text(yaml.safe_dump([play]))
    run = run_playbook(fleet, "-vvv", playbook=playbook, environment=MITOGEN, **WANTED)
    assert (run.rc, run.modules_run_on("a")) == (0, 0), run.output
    assert InspectedHost(fleet.folder, "a").mig_devices() == [["3g.40gb"] * 2]
