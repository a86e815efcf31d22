"""What is decided before any package is looked at, on light hosts."""

from support.roles import run_roles
from support.turns import converge


def test_the_role_refuses_a_toolkit_that_the_driver_is_too_old_for(fleet):
    fleet.light("h=aws-g4dn,driver=570.172.08")
    result = run_roles(fleet, "gpu_stack", gpu_cuda_version=13.0)["h"]
    assert (result["status"], result["changed"]) == ("refused", False)
    assert "CUDA 12.8 would do" in result["msg"]


def test_only_the_tag_stack_takes_its_variables(fleet):
    host, declared = fleet.light("h=aws-g4dn,driver=570.172.08"), {"nccl_version": "2.28"}
    assert "Set gpu_cuda_version" in converge(host, declared, tags=["stack"])["msg"]
    assert converge(host, declared, tags=["driver", "mig"])["status"] == "ok"


def test_the_five_other_tags_are_a_whole_run(fleet):
    host, five = fleet.light("h=aws-g4dn"), ["driver", "ecc", "mig", "settings", "workloads"]
    assert converge(host, {}, verb="maintain", tags=five)["status"] != "refused"
    # The monitor belongs to no tag, so only a whole run looks at its variables.
    monitor = {"monitor_enabled": True}
    assert "gpu_monitor_enabled needs systemd" in converge(host, monitor, tags=five)["msg"]
    assert converge(host, monitor, tags=five[1:])["status"] == "ok"
