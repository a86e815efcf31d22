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
