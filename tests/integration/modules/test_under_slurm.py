"""Modules, roles and an acceptance on a node of a real Slurm."""

import pytest
from support.acceptance import accept
from support.mig import placed
from support.modules import run_module
from support.roles import run_roles
from support.slurm import SlurmNode
from support.turns import converge, reboots

pytestmark = [pytest.mark.booted, pytest.mark.slow]
HALVES = [{"profiles": {"3g": 2}}]
SLURM = {"gpu_drain_method": "slurm"}


def test_nothing_interrupts_the_node_until_it_is_drained_and_its_job_has_ended(fleet):
    node = SlurmNode(fleet, "lambda-h100-pcie")
    host = node.host
    node.start_job()
    assert run_module(host, "ecc", enabled=False)["reboot_required"]
    writes = len(host.log())

    result = run_roles(fleet, "gpu_reboot", gpu_ecc_enabled=False, gpu_allow_reboot=True, **SLURM)["n1"]
    assert (result["status"], "n1 is in service" in result["msg"], reboots(host)) == ("refused", True, 0)
    result = run_roles(fleet, "gpu_mig", gpu_mig_layout=HALVES)["n1"]
    assert (result["status"], "n1 is in service" in result["msg"]) == ("refused", True)
    assert "allow_interrupt" not in result["msg"]

    assert converge(host, {"drain_method": "slurm", "hold": "new cables"})["status"] == "held"
    assert "new cables" in run_module(host, "mig", layout=HALVES)["msg"]
    outcome = accept(fleet, **SLURM)[1]["n1"]
    assert (outcome["status"], "job 1 of root" in outcome["msg"]) == ("deferred", True)
    assert (len(host.log()), outcome["benchmark"]["after"], " R " in node.sh("squeue")) == (writes, [], True)

    assert converge(host, {"drain_method": "slurm", "hold": False})["status"] == "changed"
    node.set("State=DRAIN", "Reason=slicing")
    assert run_module(host, "mig", layout=HALVES)["status"] == "deferred"
    node.sh("scancel 1")
    node.until('test -z "$(squeue --noheader)"')
    assert run_module(host, "mig", layout=HALVES)["changed"]
    assert (len(placed(host)), node.shown()) == (2, "drained: slicing")
