"""The control files that a CDI specification names."""

import pytest
from support.workloads import hand_over


@pytest.mark.booted
def test_cdi_needs_no_nvidia_modeset(fleet):
    host = fleet.boot("a=aws-g4dn")
    hand_over(host, containers_enabled=True)
    script = """
        echo 'install nvidia-modeset /bin/false' >/etc/modprobe.d/no-display.conf
        rmmod nvidia_uvm && rm /dev/nvidia-uvm /dev/nvidia-uvm-tools /var/run/cdi/nvidia.yaml
    """
    host.run("sh", "-c", script, check=True)
    hand_over(host, "cdi")
    assert "path: /dev/nvidia-uvm\n" in host.run("cat", "/var/run/cdi/nvidia.yaml").stdout
    refused = host.run("nvidia-ctk", "system", "create-device-nodes", "--control-devices", "--load-kernel-modules")
    assert (refused.returncode, "nvidia-modeset" in refused.stderr) == (1, True)
