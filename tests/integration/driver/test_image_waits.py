"""An image build beside cloud-init, whose user data often installs packages too."""

import pytest
from support.turns import converge

IMAGE = {"image_for": "T4", "driver_version": "580.105.08", "containers_enabled": False, "platform": "aws"}


@pytest.mark.booted
def test_a_build_waits_for_cloud_init(fleet):
    host, operations = fleet.boot("a=cpu-only"), []
    host.run("sh", "-c", "mkdir -p /run/cloud-init; echo {} >/run/cloud-init/status.json", check=True)
    late = converge(host, IMAGE | {"platform_cloud_init_timeout": 1})
    assert (late["status"], "cloud-init is still running" in late["msg"], late["steps"]) == ("deferred", True, [])

    def finish_during_the_wait(request):
        operations.append(request["operation"])
        if request["operation"] == "wait":
            assert host.run("test", "-e", "/usr/bin/nvidia-smi").returncode
            host.run("touch", "/run/cloud-init/result.json", check=True)

    built = converge(host, IMAGE, before=finish_during_the_wait)
    assert (built["status"], operations) == ("changed", ["plan", "change", "wait", "change"])
    again = converge(host, IMAGE)
    assert (again["status"], "has nvidia-smi" in str(again)) == ("ok", False)
