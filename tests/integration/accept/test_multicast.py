"""An all-reduce shows what no GPU reports: that Fabric Manager was restarted with no reset."""

import pytest
from support.acceptance import Steps, install_stand_in


@pytest.mark.slow
def test_nccl_fails_after_a_bare_restart_and_works_after_a_reset(fleet):
    host = fleet.light("h=lambda-8xh100,gpus=h100-80gb-sxm*3")
    install_stand_in(host)
    host.inject("fabric-down")
    host.machine.set_fabric_manager(True)
    assert "Cuda failure 1 'invalid argument'" in Steps(host).run("within_host")["message"]
    host.inject("fabric-down")
    host.run("nvidia-smi", "-r", check=True)
    host.machine.set_fabric_manager(True)
    assert Steps(host).run("within_host")["status"] == "pass"
