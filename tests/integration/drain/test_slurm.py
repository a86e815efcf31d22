"""Against a real Slurm, on one host that is its controller and its node. The scenario `rollout` has a whole cluster."""

import pytest
from support.slurm import SlurmNode

pytestmark = [pytest.mark.booted, pytest.mark.slow]


@pytest.fixture
def node(fleet):
    return SlurmNode(fleet, "aws-g4dn")


@pytest.fixture
def slurm(node, stages):
    return lambda state, **options: stages(node.host, state, {"method": "slurm", **options})


def test_a_job_defers_the_node_and_an_administrator_takes_the_drain_over(node, role, slurm):
    node.host.run("sbatch", "--chdir=/tmp", "--wrap=sleep 600", check=True)
    node.host.run("timeout", "60", "sh", "-c", "until squeue | grep -q ' R '; do sleep 0.2; done", check=True)

    busy = role("drained", gpu_drain_method="slurm", gpu_busy_timeout=0)["n1"]
    assert (busy["status"], "job 1 of root" in busy["msg"]) == ("deferred", True)
    assert node.shown() == "draining: gpufleet: GPU maintenance"

    node.set("State=DRAIN", "Reason=gpufleet: GPU maintenance, and a fan [ticket 7]")
    assert "and a fan [ticket 7]), so it stays drained" in slurm("resumed")["msg"]
    assert node.shown() == "draining: gpufleet: GPU maintenance, and a fan [ticket 7]"


def test_only_the_down_that_our_reboot_causes_is_cleared(node, slurm):
    assert not slurm("drained")["failed"]
    node.host.run("systemctl", "restart", "slurmd", check=True)
    is_down = "until scontrol show node n1 | grep -q State=DOWN+DRAIN; do sleep 0.2; done"
    node.host.run("timeout", "60", "sh", "-c", is_down, check=True)
    assert not slurm("resumed")["failed"]
    assert node.shown() == "idle: none"

    node.set("State=DOWN", "Reason=bad cable")
    assert not slurm("drained")["failed"]
    assert node.shown().startswith("drained")
    assert not slurm("resumed")["failed"]
    assert node.shown() == "down: bad cable"


def test_a_name_that_is_not_one_node_is_refused(node, slurm):
    for name in ("n2", "ALL"):
        result = slurm("drained", node=name)
        assert (result["status"], f"Slurm has no node called {name}" in result["msg"]) == ("refused", True)
    assert node.shown() == "idle: none"


def test_a_node_that_parallelcluster_would_terminate_is_not_drained(node, slurm):
    program = "/opt/parallelcluster/scripts/slurm/slurm_resume"
    settings = "/etc/parallelcluster/slurm_plugin/parallelcluster_clustermgtd.conf"
    script = f"""
        install -D /bin/true {program}; mkdir -p {settings.rpartition("/")[0]}
        echo ResumeProgram={program} >>/etc/slurm/slurm.conf; scontrol reconfigure
        until scontrol show config | grep -q {program}; do sleep 0.2; done
    """
    node.host.run("timeout", "60", "sh", "-ec", script, check=True)
    for line in (None, "[clustermgtd]\nterminate_drain_nodes = False"):
        if line:
            node.host.run("tee", settings, input=f"{line}\n", check=True)
        result = slurm("drained")
        assert (result["status"], "ParallelCluster" in result["msg"]) == ("refused", True)
        assert (node.shown(), node.host.run("test", "-e", "/var/lib/gpufleet/drain.json").returncode) == (
            "idle: none",
            1,
        )

    node.host.run("tee", "-a", settings, input="terminate_down_nodes: no\n", check=True)
    assert slurm("drained")["drained_by"] == "us"
