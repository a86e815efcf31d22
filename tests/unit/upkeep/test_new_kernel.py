"""Which of a transaction's packages are a new kernel's own, under the names that the simulator does not have."""

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.system import Distribution
from ansible_collections.gpufleet.nvidia.plugins.module_utils._packages.model import PackageChange
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.updates.model import new_kernel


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
