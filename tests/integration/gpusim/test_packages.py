"""The stand-in packages lead apt and dnf into the same traps as the real ones."""

import re

import pytest

pytestmark = pytest.mark.booted


def output(host, command):
    return host.run("sh", "-ec", command, check=True).stdout.strip()


def would_install(host, request):
    return dict(re.findall(r"^Inst (\S+) (?:\[\S+\] )?\((\S+)", output(host, f"apt-get -s {request}"), re.MULTILINE))


def pin(host, version):
    rule = f"Package: *nvidia*\nPin: version {version}-*\nPin-Priority: 1001\n"
    host.run("tee", "/etc/apt/preferences.d/00-test", input=rule, check=True)


def test_apt_installs_an_old_version_only_under_a_pin(fleet):
    host = fleet.boot("gpu=xe9680-h100,driver=none")
    request = "install nvidia-open-580=580.105.08-0ubuntu1 nvidia-fabricmanager"

    unpinned = would_install(host, request)
    assert unpinned["nvidia-dkms-580-open"] == "580.178.04-1ubuntu1"
    assert unpinned["nvidia-persistenced"] == unpinned["libnvidia-fmdrv1"] == "620.70.06-1ubuntu1"
    assert host.run("apt-get", "-s", "install", "nvidia-driver-580-open=580.105.08-0ubuntu1").returncode == 100

    pin(host, "580.105.08")
    pinned = would_install(host, request)
    assert {version.split("-")[0] for name, version in pinned.items() if "nvidia" in name} == {"580.105.08"}

    transitional = would_install(host, "install nvidia-driver-570-server-open")
    assert transitional["nvidia-driver-570-server-open"].startswith("570.211.01-")
    assert transitional["nvidia-dkms-580-server-open"].startswith("580.")

    host.inject("withdraw", version="580.105.08")
    output(host, "apt-get update")
    assert would_install(host, "install nvidia-open-580")["nvidia-dkms-580-open"] == "580.178.04-1ubuntu1"


@pytest.mark.exhaustive
def test_a_hold_on_the_metapackage_lets_driver_and_fabric_manager_drift_apart(fleet):
    host = fleet.boot("gpu=xe9680-h100,driver=580.105.08")
    output(host, "apt-get install --yes nvidia-open-580=580.105.08-0ubuntu1; apt-mark hold nvidia-open-580")
    output(host, "apt-get dist-upgrade --yes")

    host.reboot()

    assert host.run("systemctl", "is-active", "nvidia-fabricmanager").stdout == "failed\n"
    mismatch = "interface version 620.70.06 don't match with driver version 580.178.04"
    assert mismatch in output(host, "journalctl --unit nvidia-fabricmanager")


def test_a_failed_build_leaves_the_package_half_configured_until_it_is_repaired(fleet):
    host = fleet.boot("gpu=aws-g4dn,driver=none")
    host.inject("dkms-fail")

    assert host.run("apt-get", "install", "--yes", "linux-headers-6.8.0-1044-aws", "nvidia-dkms-open").returncode == 100
    assert output(host, "dpkg-query -W -f '${db:Status-Status}' nvidia-dkms-open") == "half-configured"
    assert output(host, "dkms status") == "nvidia/620.70.06: added"
    assert "the compiler differs" in output(host, "cat /var/lib/dkms/nvidia/620.70.06/build/make.log")

    host.inject("repair")
    output(host, "dpkg --configure --pending")
    assert output(host, "dkms status") == "nvidia/620.70.06, 6.8.0-1044-aws, x86_64: installed"
    assert output(host, "modinfo -F license nvidia") == "Dual MIT/GPL"


@pytest.mark.exhaustive
def test_nouveau_keeps_the_gpu_until_the_initramfs_blacklists_it(fleet):
    host = fleet.boot("gpu=aws-g4dn")
    bound = "basename $(readlink /sys/bus/pci/devices/0000:00:1e.0/driver)"
    host.inject("nouveau")
    host.reboot()
    assert output(host, bound) == "nouveau"

    output(host, "update-initramfs -u")
    host.reboot()
    assert output(host, bound) == "nvidia"


@pytest.mark.exhaustive
def test_dnf_sees_and_upgrades_within_the_enabled_stream(fleet):
    host = fleet.boot("gpu=xe9680-h100,os=rocky,driver=580.105.08")
    assert host.run("dnf", "--assumeyes", "install", "nvidia-driver-cuda-3:595.91.07").returncode == 1

    output(host, "dnf --assumeyes upgrade")
    assert output(host, "rpm -q --qf '%{EVR}' nvidia-driver-cuda") == "3:580.178.04-1.el9"
    assert "nvidia-fabricmanager-580.178.04-1" in [name for entry in host.log() for name in entry.get("install", [])]

    host.reboot()
    assert output(host, "uname -r") == "5.14.0-570.58.1.el9_6.x86_64"
    assert output(host, "nvidia-smi -i 0 --query-gpu=driver_version --format=csv,noheader") == "580.178.04"
    assert output(host, "systemctl is-active nvidia-fabricmanager") == "active"
