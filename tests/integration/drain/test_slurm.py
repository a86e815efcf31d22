"""Against a real Slurm, on one host that is its controller and its node. The scenario `rollout` has a whole cluster."""

import pytest
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._rollout import census
from support.slurm import SlurmNode
from support.sweeps import further
from support.turns import WatchedLink, converge

pytestmark = [pytest.mark.booted, pytest.mark.slow]
SLURM = {"method": "slurm"}
NO_RESERVATION = "No reservations in the system"
BOTH = pytest.mark.parametrize("node", ["22.05", further("24.11")], indirect=True)


@pytest.fixture
def node(fleet, request):
    return SlurmNode(fleet, "aws-g4dn", getattr(request, "param", "22.05"))


@pytest.fixture
def slurm(node, stages):
    return lambda state, **options: stages(node.host, state, {"method": "slurm", **options})


def test_a_job_defers_the_node_and_an_administrator_takes_the_drain_over(node, role, slurm):
    node.start_job()

    busy = role("drained", gpu_drain_method="slurm", gpu_busy_timeout=0)["n1"]
    assert (busy["status"], "job 1 of root" in busy["msg"]) == ("deferred", True)
    assert node.shown() == "draining: gpufleet: GPU maintenance"

    node.set("State=DRAIN", "Reason=gpufleet: GPU maintenance, and a fan [ticket 7]")
    assert "and a fan [ticket 7]), so it stays drained" in slurm("resumed")["msg"]
    assert node.shown() == "draining: gpufleet: GPU maintenance, and a fan [ticket 7]"


def test_only_the_down_that_our_reboot_causes_is_cleared(node, slurm):
    assert not slurm("drained")["failed"]
    node.sh("sleep 1; systemctl restart slurmd")  # Slurm compares the boot with the last answer in whole seconds.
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


@pytest.mark.exhaustive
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


@BOTH
def test_our_drain_goes_on_top_of_somebody_elses_and_gives_it_back(node, slurm, stages):
    nhc = "NHC: check_fs_mount:  /scratch not mounted"
    node.set("State=DRAIN", f"Reason={nhc}")
    assert converge(node.host, {"drain_method": "slurm", "hold": "lid off"})["status"] == "held"
    assert node.shown() == f"drained: gpufleet hold: lid off; was drained: {nhc}"
    assert converge(node.host, {"drain_method": "slurm", "hold": False})["status"] == "changed"
    assert node.shown() == f"drained: {nhc}"

    # An administrator takes our drain over, with a reason that reads like Slurm's own.
    node.set("State=RESUME")
    slurm("drained")
    node.set("State=FAIL", "Reason=gres/gpu count reported lower than configured (0 < 1)")
    assert slurm("drained")["did"] == ["drain n1, on top of somebody else's drain"]
    assert slurm("resumed")["drained_by"] == "others"
    assert node.shown() == "fail: gres/gpu count reported lower than configured (0 < 1)"


@pytest.mark.exhaustive
@BOTH
def test_a_reboot_by_slurm_is_waited_for_and_is_not_cancelled(node, slurm, stages):
    node.configure("RebootProgram=/bin/true")
    node.start_job()
    slurm("drained")
    node.sh("scontrol reboot n1")
    assert slurm("resumed")["did"] == ["resume n1"]
    assert node.states() - {"NOT_RESPONDING"} == {"ALLOCATED", "REBOOT_REQUESTED"}

    # This reboot ends any drain. The reservation stands in for ours until it is made again.
    node.sh("scontrol cancel_reboot n1; scontrol reboot ASAP nextstate=RESUME n1")
    assert slurm("drained")["progress"]["waiting_for"] == ["job 1 of root", "Slurm's reboot of the node"]
    node.sh("scancel 1")
    node.until("scontrol show node n1 | grep -q REBOOT_ISSUED")
    seen = stages(node.host, "drained", SLURM, then="confirm")["progress"]
    assert (seen["is_clear"], seen["jobs"]) == (False, ["Slurm's reboot of the node"])

    def come_back():
        if "REBOOT_ISSUED" in node.states():
            node.sh("sleep 1; systemctl restart slurmd")
            node.until("! scontrol show node n1 | grep -q DRAIN")
            assert "ReservationName=gpufleet-n1" in node.sh("scontrol show reservation")

    assert stages(node.host, "drained", SLURM, before={"wait": come_back})["did"] == ["drain n1"]
    assert (slurm("resumed")["drained_by"], node.sh("scontrol show reservation")) == (None, NO_RESERVATION)


@pytest.mark.exhaustive
@BOTH
def test_a_node_whose_slurmd_is_dead_is_not_resumed(node, slurm, stages):
    def resumed(**options):
        return stages(node.host, "resumed", SLURM, **options)

    slurm("drained")
    node.sh("systemctl disable --now slurmd")
    assert "NOT_RESPONDING" not in node.states()
    assert "slurmd does not run on the host. Look at" in resumed(hurried=True)["msg"]

    # A slurmd that runs after a reboot, and has not got through.
    node.sh("pkill sshd-session || true")  # Debian 13's would hold up the shutdown for 90 s.
    node.host.reboot()
    node.sh("cp /bin/sleep /tmp/slurmd; systemd-run --unit=stuck /tmp/slurmd 600")
    node.until("sinfo")
    assert "has not registered with Slurm since the host booted" in resumed(hurried=True)["msg"]
    assert node.shown().endswith(": gpufleet: GPU maintenance")

    node.set("State=DRAIN", "Reason=bad DIMM")
    assert [resumed(hurried=True, then=stage)["failed"] for stage in ("resume", "heard")] == [True, True]
    slurm("drained")
    node.sh("systemctl stop stuck; systemd-run --on-active=4 --timer-property=AccuracySec=1 systemctl start slurmd")
    assert (resumed()["failed"], node.shown().partition(": ")[2]) == (False, "bad DIMM")


@pytest.mark.exhaustive
def test_a_node_whose_slurmd_hangs_is_drained_again(node, slurm):
    slurm("drained")
    node.sh("systemctl kill --signal=STOP slurmd")
    result = slurm("resumed")
    node.sh("systemctl kill --signal=CONT slurmd")
    assert (result["status"], "slurmd does not answer" in result["msg"]) == ("failed", True)
    assert node.shown() == "drained: gpufleet: GPU maintenance"


@pytest.mark.exhaustive
@BOTH
def test_a_held_node_takes_no_job_though_slurm_powers_it_down(node, stages):
    programs = ("SuspendProgram=/bin/true", "ResumeProgram=/bin/true", "SuspendTime=3600", "SuspendTimeout=1")
    node.configure(*programs, "SlurmctldParameters=idle_on_node_suspend")
    held = stages(node.host, "drained", SLURM, hold="gpufleet hold: lid off")
    can_be_told = node.version != "22.05"
    assert ("SuspendExcNodes         = n1" in node.sh("scontrol show config")) == can_be_told
    assert ("cannot be told not to" in str(held["warnings"])) != can_be_told
    assert stages(node.host, "resumed", SLURM)["did"] == ["resume n1"]
    assert "SuspendExcNodes         = (null)" in node.sh("scontrol show config")
    assert node.sh("scontrol show reservation") == NO_RESERVATION

    stages(node.host, "drained", SLURM, hold="gpufleet hold: lid off")
    node.configure("SuspendTime=1")  # Slurm forgets the exemption at any reconfiguration.
    node.until("scontrol show node n1 | grep -q 'State=IDLE.*POWERED_DOWN'")
    node.sh("sbatch --chdir=/tmp --time=1 --wrap=true")
    node.until("squeue --noheader --format=%r | grep -qv None")
    assert ("DRAIN" in node.states(), node.sh("squeue --noheader --format=%T")) == (False, "PENDING")


@pytest.mark.parametrize("node", [further("24.11")], indirect=True)
def test_a_drain_under_ours_outlasts_slurms_replacement_of_the_reason(node, slurm):
    def register(gres):
        node.sh(f"echo '{gres}' >/etc/slurm/gres.conf; systemctl restart slurmd")
        node.until(f"{'!' * bool(gres)} scontrol show node n1 | grep -q INVALID_REG")

    node.sh("sed -i /config_overrides/d /etc/slurm/slurm.conf; systemctl restart slurmctld")
    node.set("State=DRAIN", "Reason=bad DIMM")
    slurm("drained")
    register("")
    assert node.shown("%E").startswith("gres/gpu count")
    register("Name=gpu File=/dev/nvidia0")
    assert (slurm("resumed")["drained_by"], node.shown()) == ("others", "drained: bad DIMM")


@pytest.mark.parametrize("node", [further("22.05"), further("24.11")], indirect=True)
def test_a_census_tells_which_gpu_nodes_take_no_job(node, slurm):
    def standings():
        found = census.ask(WatchedLink(node.host, {"drain_method": "slurm"}), ["n1"])
        return {each.name: (each.has_gpus, each.is_out, each.may_be_ours, each.by, each.reason) for each in found}

    node.sh("""cat >>/etc/slurm/slurm.conf <<END
NodeName=hidden NodeAddr=127.0.0.1 Port=7001 Gres=gpu:1
NodeName=cpu NodeAddr=127.0.0.1 Port=7002
NodeName=later NodeAddr=127.0.0.1 Port=7003 Gres=gpu:1 State=FUTURE
PartitionName=secret Nodes=hidden,cpu Hidden=YES
END
systemctl restart slurmctld slurmd""")
    node.until("sinfo --noheader --nodes=n1 --format=%T | grep -qx idle")
    node.sh("scontrol update NodeName=hidden State=DRAIN 'Reason=bad DIMM [ticket 7]'")
    node.sh("scontrol update NodeName=cpu State=DOWN Reason=disk")
    assert standings() == {
        "n1": (True, False, False, "", ""),
        "hidden": (True, True, False, "root", "bad DIMM [ticket 7]"),
        "cpu": (False, True, False, "root", "disk"),
    }

    slurm("drained")
    assert standings()["n1"] == (True, True, True, "gpufleet", "gpufleet: GPU maintenance")
    slurm("resumed")
    assert standings()["n1"][:2] == (True, False)  # A canary's soak begins at this moment.
    node.sh("scontrol create reservation StartTime=now Duration=60 Users=root Flags=MAINT Nodes=n1")
    node.until("scontrol show node n1 | grep -q MAINT")
    assert standings()["n1"] == (True, True, False, "Slurm", "its state is MAINTENANCE")
