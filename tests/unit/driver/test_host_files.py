"""Reading a host's own files: dpkg's records, version locks and keys."""

import shutil
import subprocess

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host import dpkg, rpm
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.distribution import read_distribution
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.machine import Machine
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.errors import Refused
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.system import Distribution
from ansible_collections.gpufleet.nvidia.plugins.module_utils._packages import openpgp
from ansible_collections.gpufleet.nvidia.plugins.module_utils._packages.repository import fetch_repository, locate
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.driver.model.wanted import parse_driver
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.driver.system.toolchain import read_toolchain
from support.driver_models import UBUNTU

NVIDIA = "https://developer.download.nvidia.com/compute/cuda/repos"


@pytest.fixture
def machine(tmp_path, monkeypatch):
    monkeypatch.setenv("GPUFLEET_ROOT", str(tmp_path))
    return Machine()


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    """Two keys that gpg made, each as its fingerprint and its armored text."""
    home = tmp_path_factory.mktemp("gpg")

    def gpg(*argv):
        return subprocess.run(["gpg", "--homedir", home, "--batch", *argv], check=True, capture_output=True).stdout

    made = []
    for name, kind in (("first", "rsa2048"), ("second", "ed25519")):
        gpg("--passphrase", "", "--quick-generate-key", name, kind)
        fingerprint = gpg("--with-colons", "--list-keys", name).decode().split("fpr:")[1].strip(":")[:40]
        made.append((fingerprint, gpg("--armor", "--export", name)))
    subprocess.run(["gpgconf", "--homedir", home, "--kill", "all"], check=True)
    shutil.rmtree(home, ignore_errors=True)
    return made


def test_the_kernels_compiler_comes_from_its_configuration(machine):
    machine.write("/boot/config-6.5.0", "CONFIG_CC_IS_GCC=y\nCONFIG_GCC_VERSION=120300\n")
    machine.write("/usr/bin/gcc-11", "")
    toolchain = read_toolchain(machine, UBUNTU, "6.5.0")
    assert (toolchain.kernel_compiler, toolchain.compilers, toolchain.secure_boot) == (12, {11}, False)


@pytest.mark.parametrize(
    ("release", "tool", "folder"),
    [
        ('ID="rhel"\nID_LIKE="fedora"\nVERSION_ID="9.6"', "dnf", "rhel9"),
        ('ID="rhel"\nID_LIKE="centos fedora"\nVERSION_ID="10.0"', "dnf", "rhel10"),
        ('ID="almalinux"\nID_LIKE="rhel centos fedora"\nVERSION_ID="9.5"', "dnf", "rhel9"),
        ('ID="rocky"\nID_LIKE="rhel centos fedora"\nVERSION_ID="8.10"', "dnf", "rhel8"),
        ('ID="ol"\nID_LIKE="fedora"\nVERSION_ID="8.10"\nPLATFORM_ID="platform:el8"', "dnf", "rhel8"),
        ('ID=fedora\nVERSION_ID=40\nPLATFORM_ID="platform:f40"', "dnf", None),
        ('ID=ubuntu\nID_LIKE=debian\nVERSION_ID="22.04"', "apt-get", "ubuntu2204"),
        ('ID=pop\nID_LIKE="ubuntu debian"\nVERSION_ID="22.04"', "apt-get", None),
    ],
)
def test_a_distribution_has_its_folder_in_nvidias_repository(machine, release, tool, folder):
    machine.write("/etc/os-release", release)
    machine.write(f"/usr/bin/{tool}", "")
    machine.path(f"/usr/bin/{tool}").chmod(0o755)
    assert read_distribution(machine).folder == folder


def test_nvidias_repository_is_known_for_rhel_8():
    assert str(locate(Distribution("RHEL", "rpm", "rhel8"), parse_driver({"version": 580}))) == f"{NVIDIA}/rhel8/x86_64"


def test_arm_servers_use_the_sbsa_folder():
    arm = Distribution("Ubuntu", "ubuntu", "ubuntu2404", "aarch64")
    assert str(locate(arm, parse_driver({"version": 580}))) == f"{NVIDIA}/ubuntu2404/sbsa"
    assert (
        str(locate(arm, parse_driver({"version": 580, "repository_url": "https://m/repos"})))
        == "https://m/repos/ubuntu2404/sbsa"
    )
    with pytest.raises(Refused, match=r"not known for Ubuntu 20\.04 on x86_64"):
        locate(Distribution("Ubuntu 20.04", "ubuntu", "ubuntu2004"), parse_driver({"version": 580}))


@pytest.mark.parametrize(
    ("name", "version", "source"),
    [
        ("nvidia-dkms-580-open", "580.105.08-0ubuntu1", "nvidia"),
        ("nvidia-fabricmanager", "580.126.20-1", "nvidia"),
        ("nvidia-dkms-open", "615.71.09-2ubuntu1", "nvidia"),
        ("nvidia-dkms-580-open", "580.95.05-0ubuntu0.24.04.3", "ubuntu"),
        ("nvidia-dkms-535-server", "535.161.08-0ubuntu1", "ubuntu"),
        ("nvidia-fabricmanager-570", "570.148.08-0lambda0.22.04.1", "lambda"),
    ],
)
def test_sources_that_share_names_are_told_apart(name, version, source):
    assert dpkg.to_package({"Package": name, "Version": version}, "ubuntu").source == source


def test_the_pin_file_keeps_its_format(machine):
    pin = {"nvidia-dkms-580": "580.105.08-0ubuntu1", "nvidia-fabricmanager": "580.105.08-1"}
    text = (
        "# Managed by gpufleet.nvidia, format 1. To move the driver, change gpu_driver_version.\n"
        "\nPackage: nvidia-dkms-580:any\nPin: version 580.105.08-0ubuntu1\nPin-Priority: 1002\n"
        "\nPackage: nvidia-fabricmanager:any\nPin: version 580.105.08-1\nPin-Priority: 1002\n"
        "\nPackage: nvidia-dkms-580:any nvidia-fabricmanager:any\nPin: version *\nPin-Priority: -1\n"
    )
    machine.write("/etc/apt/preferences.d/00-gpufleet-nvidia-driver.pref", text)
    assert (dpkg.render_pin(pin), dpkg.read_installed(machine, "ubuntu").pin) == (text, pin)


def test_a_second_lock_on_a_driver_package_is_no_pin():
    others = "kernel-0:5.14.0-570.42.2.el9_6.*\nnvidia-container-toolkit-0:1.18.0-1.*\n"
    pin = {"nvidia-driver-cuda": "3:580.105.08-1.el9"}
    text = rpm.render_locks(f"{others}nvidia-driver-3:535.104.12-1.el9.*\n", pin)
    assert (rpm.parse_locks(text), rpm.render_locks(text, {})) == (pin, others)
    assert rpm.parse_locks(f"{text}nvidia-driver-cuda-3:580.178.04-1.el9.*\n") == {}
    assert rpm.parse_locks(f"{text}*nvidia*580*\n") == {}


def test_fingerprints_and_armor_agree_with_gpg(keys):
    for fingerprint, text in keys:
        packets = openpgp.dearmor(text)
        assert (openpgp.fingerprints(packets), openpgp.armor(packets)) == ([fingerprint], text.decode())


def test_a_key_file_with_a_second_key_or_with_none_is_refused(keys, tmp_path):
    def fetch(content):
        (tmp_path / "3bf863cc.pub").write_bytes(content)
        options = {"repository_url": tmp_path.as_uri(), "repository_key_fingerprint": keys[0][0]}
        return fetch_repository(UBUNTU, parse_driver({"version": 580, **options}))

    assert fetch(keys[0][1]).key == openpgp.dearmor(keys[0][1])
    with pytest.raises(Refused, match=f"has the fingerprint {keys[1][0]}, which is not {keys[0][0]}"):
        fetch(keys[0][1] + keys[1][1])
    for content in (b"<html>Sign in</html>", b"", openpgp.dearmor(keys[0][1])[:-9]):
        with pytest.raises(Refused, match="is not an OpenPGP public key"):
            fetch(content)
