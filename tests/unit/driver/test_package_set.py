"""Which packages are the driver's, and how a set is carried to another version. Names are from public listings."""

from datetime import date

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.consent import Consent
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.errors import Refused
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.packages import Installed, Package
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.system import Distribution
from ansible_collections.gpufleet.nvidia.plugins.module_utils._packages.model import (
    PackageChange,
    PackageRequest,
    Target,
)
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.driver.model.naming import names_for
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.driver.model.wanted import parse_driver
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.driver.plan.goal import (
    is_whole,
    staying_target,
)
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.driver.plan.request import request_for
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.driver.plan.review import review
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.driver.plan.steps import (
    DriverSituation,
    Sourcing,
    plan_present,
)
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.driver.plan.target import choose_target
from support.driver_models import H100, host_with, packages, system_with

OLD, NEW = "570.172.08-0ubuntu1", "570.211.01-0ubuntu1"
TARGET = Target("570.211.01", "nvidia", "open")
# Ubuntu 24.04 with its desktop packages and a prebuilt module.
PREBUILT = [
    *packages(
        "nvidia-driver-580-open nvidia-utils-580 libnvidia-compute-580 libnvidia-compute-580:i386 "
        "nvidia-kernel-common-580 nvidia-firmware-580-580.95.05",
        "580.95.05-0ubuntu0.24.04.3",
        source="ubuntu",
    ),
    Package("nvidia-firmware-580-580.65.06", "580.65.06-0ubuntu0.24.04.1", "ubuntu"),
    Package("linux-modules-nvidia-580-open-generic-hwe-24.04", "6.14.0-37.37~24.04.1", "ubuntu"),
    Package("nvidia-settings", "510.47.03-0ubuntu4", "ubuntu"),
    Package("nvidia-prime", "0.8.17.2", "ubuntu"),
]


@pytest.mark.parametrize(
    ("name", "version"),
    [
        ("nvidia-container-toolkit", "1.18.0-1"),
        ("libnvidia-egl-wayland1", "1:1.1.13-1"),
        ("nvidia-cuda-toolkit", "12.0.140~12.0.1-4build4"),
        ("nvidia-driver-selinux", "0:0.1-2.el9"),
        ("nvidia-driver-pinning-580.105.08", "580.105.08-1"),
        ("nvidia-kernel-common", "20220217+3~deb12u1"),
        ("linux-modules-nvidia-fs-6.8.0-1046-nvidia", "6.8.0-1046.49"),
        ("linux-image-6.8.0-1046-nvidia", "6.8.0-1046.49"),
    ],
)
def test_packages_with_a_life_of_their_own_are_not_the_drivers(name, version):
    package = Package(name, version)
    assert (package.is_versioned, package.is_follower) == (False, False)


@pytest.mark.parametrize(
    ("family", "branch", "module", "manager"),
    [
        ("ubuntu", 575, "nvidia-dkms-575-open", "nvidia-fabricmanager-575"),
        ("ubuntu", 580, "nvidia-dkms-580-open", "nvidia-fabricmanager"),
        ("ubuntu", 590, "nvidia-dkms-open", "nvidia-fabricmanager"),
        ("ubuntu", 620, "nvidia-dkms-open", "libnvidia-fmdrv1"),
        ("debian", 570, "nvidia-kernel-open-dkms", "nvidia-fabricmanager-570"),
        ("rpm", 575, "kmod-nvidia-open-dkms", "nvidia-fabric-manager"),
        ("rpm", 615, "kmod-nvidia-open-dkms", "nvidia-fabricmanager"),
        ("rpm", 620, "kmod-nvidia-open-dkms", "libnvidia-fmdrv"),
    ],
)
def test_nvidias_names_change_at_580_590_and_620(family, branch, module, manager):
    names = names_for("nvidia", family, branch)
    assert (names.module("open"), names.fabric_manager) == (module, manager)


def test_a_branch_takes_its_newest_version_that_has_fabric_manager_too():
    driver = "nvidia-dkms-580-open libnvidia-compute-580"
    offers = packages(driver, "580.178.04-1")
    for version in ("580.95.05-1", "580.105.08-1"):
        offers += packages(f"{driver} nvidia-fabricmanager", version)
    wanted = parse_driver({"version": 580})
    assert choose_target(host_with(H100, switches=4), system_with(), wanted, offers).version == "580.105.08"
    assert choose_target(host_with(H100), system_with(), wanted, offers).version == "580.178.04"


def test_debians_packages_are_refused_where_switches_need_fabric_manager():
    names = names_for("debian", "debian", 535)
    offers = packages(" ".join([names.module("proprietary"), *names.libraries]), "535.261.03-1", source="debian")
    system = system_with(distribution=Distribution("Debian 12", "debian", "debian12"))
    wanted = parse_driver({"version": 535, "source": "debian"})
    assert choose_target(host_with(H100), system, wanted, offers).version == "535.261.03"
    with pytest.raises(Refused, match="lacks Fabric Manager"):
        choose_target(host_with(H100, switches=4), system, wanted, offers)


def test_a_utils_package_that_conflicts_with_the_library_is_dropped():
    names = "nvidia-dkms-570-open libnvidia-compute-570"
    offers = [*packages(names, NEW), Package("nvidia-utils-570", NEW, conflicts=frozenset({"libnvidia-compute-570"}))]
    system = system_with(*packages(f"{names} nvidia-utils-570", OLD))
    request = request_for(host_with(H100), system, TARGET, offers, stays=False)
    assert (request.install, request.remove) == (dict.fromkeys(names.split(), NEW), ("nvidia-utils-570",))


def test_a_proprietary_metapackage_becomes_the_open_one():
    offers = packages("nvidia-dkms-570-open libnvidia-compute-570 nvidia-open-570 nvidia-open cuda-drivers-570", NEW)
    system = system_with(*packages("nvidia-dkms-535 libnvidia-compute-535 cuda-drivers-535", "535.104.12-1"))
    request = request_for(host_with(H100), system, TARGET, offers, stays=False)
    assert set(request.install) == {"nvidia-dkms-570-open", "libnvidia-compute-570", "nvidia-open-570"}


def test_imex_follows_the_driver_into_its_split_at_620():
    offers = packages("nvidia-dkms-open libnvidia-compute libnvidia-imex1", "620.70.06-1ubuntu1")
    system = system_with(*packages("nvidia-dkms-open libnvidia-compute nvidia-imex", "595.91.07-1ubuntu1"))
    request = request_for(host_with(H100), system, Target("620.70.06", "nvidia", "open"), offers, stays=False)
    assert (request.install["libnvidia-imex1"], request.install["nvidia-imex-direct"]) == ("620.70.06-1ubuntu1", None)
    assert request.remove == ("nvidia-imex",)


def test_a_prebuilt_driver_is_frozen_as_it_is_with_a_warning():
    host, wanted = host_with(H100, loaded="580.95.05"), parse_driver({"version": "installed"})
    system = system_with(*PREBUILT, module="580.95.05")
    target = staying_target(system, wanted)
    assert (target, is_whole(host, system, wanted, target)) == (Target("580.95.05", "ubuntu", "open"), True)
    assert "nvidia-settings" not in {package.name for package in Installed(tuple(PREBUILT)).to_pin()}
    plan = plan_present(DriverSituation(host, system, wanted, Consent()), target, Sourcing(), date(2026, 12, 1))
    assert [step.summary for step in plan.steps] == ["pin the driver's packages at 580.95.05"]
    assert plan.warnings[0].startswith("The kernel module is prebuilt")


def test_a_prebuilt_driver_moves_to_server_packages_with_its_32_bit_library():
    names = (
        "nvidia-driver-595-server-open nvidia-dkms-595-server-open nvidia-utils-595-server libnvidia-compute-595-server"
    )
    offers = packages(
        f"{names} nvidia-driver-595-open nvidia-driver-595-server", "595.91.07-0ubuntu0.24.04.1", source="ubuntu"
    )
    system, target = system_with(*PREBUILT, module="580.95.05"), Target("595.91.07", "ubuntu", "open")
    request = request_for(host_with(H100), system, target, offers, stays=False)
    assert set(request.install) == {*names.split(), "libnvidia-compute-595-server:i386"}
    assert set(request.remove) == {package.name for package in PREBUILT} - {"nvidia-settings", "nvidia-prime"}


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (
            PackageChange("nvidia-dkms-580-open", None, "580.178.04-1"),
            "another version: nvidia-dkms-580-open 580.178.04.",
        ),
        (PackageChange("cuda-runtime-12-8", "12.8.1-1", None), "would also remove cuda-runtime-12-8."),
        (PackageChange("libc6", "2.39-1", "2.38-1", forced=True), "not the driver's: libc6."),
        (PackageChange("linux-image-6.8.0-101-generic", None, "6.8.0-101.104"), "would install another kernel."),
        (PackageChange("kernel-core", None, "0:5.14.0-570.58.1.el9_6"), "would install another kernel."),
    ],
)
def test_a_simulation_that_does_more_than_was_asked_is_refused(change, reason):
    asked = PackageChange("nvidia-dkms-570-open", "570.300.01-1", NEW, forced=True)
    review(PackageRequest(), [asked, PackageChange("dkms", None, "3.2.1-1")], TARGET)
    with pytest.raises(Refused, match=reason):
        review(PackageRequest(), [asked, change], TARGET)
