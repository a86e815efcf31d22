"""The hosts whose driver is an image's or the GPU Operator's, as an administrator would find them."""

import time

import pytest
from gpusim.errors import SimulatorError

ROOT, READY = "/run/nvidia/driver", "/run/nvidia/validations/.driver-ctr-ready"
LIBRARY = "usr/lib/x86_64-linux-gnu/libnvidia-ml.so.1"


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


def test_the_operators_nvidia_smi_needs_its_library_and_comes_back_after_a_boot(fleet):
    host = fleet.light("host=xe9680-h100")
    host.inject("gpu-operator", seconds=1)
    program = f"{host.root}{ROOT}/usr/bin/nvidia-smi"
    assert not list(host.root.glob("usr/**/*nvidia-[ms][lm]*"))
    assert host.run(program, "-L").returncode == 12
    assert host.run(program, "-L", env={"LD_PRELOAD": f"{host.root}{ROOT}/{LIBRARY}"}).stdout.count("H100") == 8
    host.reboot()
    assert (host.machine.read().module, (host.root / "run/nvidia").exists()) == (None, False)
    eventually((host.root / READY[1:]).exists)
    assert host.machine.read().fabric_manager


def test_an_images_driver_is_known_to_the_loader_alone(fleet):
    host = fleet.light("host=aws-g4dn,driver=580.178.04")
    host.inject("image-driver", prefix="/opt/gpu")
    host.reboot()
    assert "T4" in host.run(host.root / "opt/gpu/bin/nvidia-smi", "-L").stdout
    assert b"/opt/gpu/lib64/libnvidia-ml.so.1\0" in (host.root / "etc/ld.so.cache").read_bytes()
    assert not (host.root / "usr/bin/nvidia-smi").exists()
    with pytest.raises(SimulatorError, match="not an absolute folder"):
        host.inject("image-driver", prefix="../elsewhere")


def test_a_booted_operator_node_has_a_root_to_enter_and_nothing_of_its_own(fleet):
    host = fleet.boot("host=xe9680-h100")
    host.inject("gpu-operator")
    host.reboot()
    eventually(lambda: host.run("test", "-e", READY).returncode == 0)
    assert host.run("sh", "-c", "command -v nvidia-smi nv-fabricmanager || modinfo nvidia").returncode != 0
    assert host.run(f"{ROOT}/usr/bin/nvidia-smi", "-L").returncode == 12
    assert host.run("chroot", ROOT, "nvidia-smi", "-L", check=True).stdout.count("H100") == 8
    assert "kubepods" in host.run("sh", "-c", "cat /proc/$(pgrep nv-fabricmanage)/cgroup").stdout
