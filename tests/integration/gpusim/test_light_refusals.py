"""A light host says what to do about the packages of a real inventory."""

import pytest
from support.modules import run_module


@pytest.mark.parametrize("wanted", [{"cuda_version": "13.0"}, {"dcgm_enabled": True}, {"rdma_enabled": True}])
def test_the_stack_needs_a_booted_host(fleet, wanted):
    result = run_module(fleet.light("a=xe9680-h100"), "stack", **wanted)
    assert (result["status"], "needs a booted host: set gpusim_boot" in result["msg"]) == ("refused", True), result
