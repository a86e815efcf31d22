"""What images that users really have, and their packages, ask of a freeze and of a first install."""

import pytest
from gpusim.host.guest.paths import REPOSITORIES
from support.driver_hosts import summaries, transactions
from support.health import problems

pytestmark = pytest.mark.booted


@pytest.mark.exhaustive
def test_a_freeze_of_an_image_that_swaps_its_module_only_pins(boot):
    host = boot("aws-g5,driver=580.105.08,os=al2023,flavour=proprietary")
    host.inject("archived-module")
    before = host.packages()
    assert "kmod-nvidia-latest-dkms" in before

    result = host.driver(version="installed", allow_reboot=True)

    assert (summaries(result), result["reboot_required"]) == (["pin: pin the driver's packages at 580.105.08"], False)
    assert (host.packages(), host.facts()["driver"]["kernel_module"]) == (before, "open")
    for version in ("installed", "580", "580.105.08"):
        host.assert_settled(version=version)
    assert "to 595.91.07 (open)" in summaries(host.driver(version="595", allow_reload=True, check=True))[1]


@pytest.mark.exhaustive
def test_a_freeze_leaves_a_stray_package_of_a_driver_that_works(boot):
    host = boot("aws-g4dn,driver=580.105.08")
    host.sh("apt-get install --yes libnvidia-nscq=580.178.04-1")
    assert summaries(host.driver(version="installed")) == ["pin: pin the driver's packages at 580.105.08"]
    host.assert_settled(version="installed")


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("os", "version", "needed"),
    [
        ("ubuntu2204", "580.105.08", {"gcc-12"}),
        ("rocky", "570.172.08", {"gcc-c++"}),
        ("al2023", "580.105.08", {"kernel6.12-modules-extra", "kernel6.12-modules-extra-common"}),
        ("ubuntu2604", "595.91.07", set()),
    ],
)
def test_a_first_install_brings_what_the_build_and_the_load_need(boot, os, version, needed):
    host = boot(f"aws-g4dn,driver=none,os={os}")
    result = host.driver(version=version)
    assert (host.loaded(), needed - set(host.packages())) == (version, set())
    assert not any("gcc" in warning for warning in result["warnings"])
    host.assert_settled(version=version)


@pytest.mark.exhaustive
def test_nvidias_535_on_debian_is_refused_and_not_taken_for_debians(boot):
    host = boot("aws-g4dn,driver=none,os=debian")
    assert "535.104.12 lacks nvidia-driver-cuda" in host.unmet("refused", version="535")
    assert "offers no driver" in host.unmet("refused", version="535", source="debian")


@pytest.mark.exhaustive
def test_blackwell_without_its_subnet_manager_is_refused(boot):
    host = boot("hgx-b200,gpus=b200*2,driver=none,repo=missing")
    assert "without nvlsm" in host.unmet("refused", version="580", source="ubuntu")
    host.sh(f"dpkg --install {REPOSITORIES}/compute/cuda/repos/ubuntu2404/x86_64/cuda-keyring_*")
    host.driver(version="580", source="ubuntu")
    assert ("nvlsm" in host.packages(), host.facts()["fabric"]["ready"]) == (True, True)


def test_signed_modules_are_installed_changed_and_put_back_with_no_compiler(boot):
    host = boot("aws-g4dn,driver=none")
    host.inject("secure-boot")
    for version in ("580.105.08", "580.178.04", "595.91.07"):
        host.writes()
        host.driver(version=version, allow_reload=True)
        assert (len(transactions(host.writes())), host.loaded(), host.driver_versions()) == (1, version, {version})
        host.assert_settled(version=version)
    modules = {name for name in host.packages() if name.startswith("linux-modules-nvidia")}
    assert modules == {
        "linux-modules-nvidia-595-server-open-6.8.0-1044-aws",
        "linux-modules-nvidia-595-server-open-aws",
    }

    host.inject("new-kernel", headers="no")
    assert "has no nvidia module" in host.reboot_refusal()
    host.inject("withdraw", package="linux-modules-nvidia-595-server-open-6.8.0-1046-aws", version="6.8.0")
    assert "has no linux-modules-nvidia-595-server-open-6.8.0-1046-aws" in host.unmet("refused", version="595")
    host.inject("publish", package="linux-modules-nvidia-595-server-open-6.8.0-1046-aws", version="6.8.0")
    host.driver(version="595")
    host.reboot()
    assert (host.sh("uname -r"), host.loaded()) == ("6.8.0-1046-aws", "595.91.07")

    host.inject("bad-driver", version="580.178.04")
    message = host.unmet("failed", version="580", allow_reload=True, allow_downgrade=True)
    assert (message.endswith("Driver 595.91.07 was put back."), host.loaded()) == (True, "595.91.07")
    assert host.sh("command -v gcc dkms || true") == ""


@pytest.mark.exhaustive
def test_signed_modules_replace_those_that_secure_boot_has_come_to_reject(boot):
    host = boot("aws-g4dn,driver=580.178.04,source=ubuntu")
    host.inject("secure-boot")
    host.reboot()
    assert host.facts()["driver"]["status"] == "not_loaded"
    host.driver(version="580")
    assert host.loaded() == "580.178.04"
    host.assert_settled(version="580")


@pytest.mark.exhaustive
@pytest.mark.parametrize(("old", "flavour"), [("v100", "proprietary"), ("p400", "open")])
def test_a_card_that_the_open_module_passes_over(boot, old, flavour):
    host = boot(f"generic,gpus=t4+{old},driver=580.105.08,flavour=open")
    frozen = host.driver(version="installed")
    assert any("too old for the open kernel module" in warning for warning in frozen["warnings"])
    host.driver(version="580", allow_reload=True)
    assert host.facts()["driver"]["kernel_module"] == flavour
    left = {("gpu_count", "GPU 0000:0f:00.0", "warning")} if flavour == "open" else set()
    assert problems(host.module("health_info")) == left
    host.assert_settled(version="580")
