"""Which of a transaction's packages are a new kernel's own, under the names that the simulator does not have."""

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.host import Host
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.packages import Installed, Package
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.system import Distribution, Kernel
from ansible_collections.gpufleet.nvidia.plugins.module_utils._packages.model import PackageChange
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.driver.model.system import System, Toolchain
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.updates.model import new_kernel
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.updates.plan import plan_module
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.updates.selection import unfollowed_kernel

UBUNTU = Distribution(family="ubuntu")


@pytest.mark.parametrize(
    ("release", "own"),
    [
        ("6.8.0-1046-aws", ["linux-image-{}", "linux-modules-{}", "linux-headers-{}", "linux-aws-headers-6.8.0-1046"]),
        ("6.12.57+deb13-amd64", ["linux-image-{}", "linux-headers-{}", "linux-kbuild-6.12.57+deb13"]),
        ("6.1.0-40-amd64", ["linux-image-{}-unsigned"]),
    ],
)
def test_debs(release, own):
    own = [name.format(release) for name in own]
    followers = [
        PackageChange(name, "1", "2") for name in ("linux-generic-hwe-24.04", "linux-libc-dev", "linux-kbuild-6.1")
    ]
    arriving = [
        PackageChange(name, None, "2") for name in ("linux-image-generic-6.8", "linux-hwe-6.8-tools-common", *own)
    ]
    kernel = new_kernel([*followers, *arriving], Distribution(family="ubuntu"))
    assert (kernel.release, [each.name for each in kernel.packages]) == (release, own)
    assert new_kernel([*followers, PackageChange(own[0], "1", "2")], Distribution(family="debian")) is None


@pytest.mark.parametrize(
    ("own", "machine", "ending"),
    [
        (["kernel", "kernel-core", "kernel-modules-core", "kernel-devel"], "x86_64", "x86_64"),
        (["kernel-64k", "kernel-64k-core", "kernel-64k-modules"], "aarch64", "aarch64+64k"),
    ],
)
def test_rpms(own, machine, ending):
    names = ["kernel-headers", "kernel-tools", "kernel-devel-matched", *own]
    changes = [PackageChange(name, "0:5.14.0-1.el9", "0:5.14.0-9.el9") for name in names]
    kernel = new_kernel(changes, Distribution(family="rpm", architecture=machine))
    assert (kernel.release, [each.name for each in kernel.packages]) == (f"5.14.0-9.el9.{ending}", own)


def test_of_two_lines_of_kernels_the_one_that_boots_counts():
    changes = [PackageChange(f"linux-image-{each}", None, "1") for each in ("6.14.0-9-generic", "6.8.0-1020-nvidia")]
    assert new_kernel(changes, UBUNTU, lambda release: "nvidia" in release).release == "6.8.0-1020-nvidia"


@pytest.mark.parametrize(("has", "is_named"), [("linux-image-generic", True), ("linux-image-virtual-hwe-24.04", False)])
def test_a_kernel_that_no_installed_metapackage_brings_is_named(has, is_named):
    images = {"generic": "6.8.0-101", "generic-hwe-24.04": "6.14.0-29", "virtual-hwe-24.04": "6.14.0-29"}
    images |= {"generic-hwe-24.04-edge": "6.17.0-5"}
    offers = [
        Package(f"linux-image-{name}", "1", depends=frozenset([f"linux-image-{release}-generic"]))
        for name, release in images.items()
    ]
    running = Kernel("6.14.0-20-generic")
    left = unfollowed_kernel(System(UBUNTU, running, running, Installed((Package(has, "1"),))), offers)
    said = "Kernel 6.14.0-29-generic is not installed, since the host lacks the package linux-image-generic-hwe-24.04,"
    assert [each.cause.startswith(said) for each in left] == [True] * is_named


def test_a_precompiled_module_for_a_releases_first_kernel_is_not_taken_for_a_later_ones():
    first, later = (Package(f"kmod-nvidia-580.105.08-4.18.0-{each}", "3:580.105.08-3") for each in ("553", "553.5.1"))
    kernel = Kernel("4.18.0-553.5.1.el8_10.x86_64")
    system = System(Distribution(family="rpm"), kernel, kernel, Installed((first,)))
    assert plan_module(Host(), system, [first, later], Toolchain(), dkms=False).needs == {later.name: None}
