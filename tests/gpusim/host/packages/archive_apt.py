"""The archives of Ubuntu and Debian, and Lambda's repository, which follows Ubuntu's -server names."""

from collections.abc import Iterator

from gpusim.host.distros import Distro
from gpusim.host.guest.paths import DEB_LIBRARIES
from gpusim.host.packages import payloads, rdma
from gpusim.host.packages.model import Package, Payload, Release
from gpusim.host.packages.nvidia_apt import container_toolkit

UBUNTU_RELEASES = (Release("535.261.03"), Release("580.105.08"), Release("580.178.04"), Release("595.91.07"))
LAMBDA_RELEASES = (Release("570.148.08"), Release("570.195.03"), Release("580.105.08"))
ORDINARY_VERSIONS = ("2025b-1", "2026a-1")


def archive(distro: Distro) -> Iterator[Package]:
    yield from _kernels(distro)
    yield Package("dkms", "3.0.11-1ubuntu13" if distro.id == "ubuntu" else "3.0.10-8", ["gcc"], payloads.dkms())
    yield from (Package(name, "1.0-1") for name in ("make", "build-essential", "infiniband-diags"))
    yield Package("gcc", "1.0-1", [f"gcc-{distro.compiler}"], payloads.compiler("gcc", distro.compiler))
    for major in (distro.compiler, distro.compiler + 1):
        yield Package(f"gcc-{major}", "1.0-1", [], payloads.compiler(f"gcc-{major}", major))
    yield from rdma.packages(distro)
    yield from (Package("wireless-regdb", version) for version in ORDINARY_VERSIONS)
    if distro.id != "ubuntu":
        return
    for release in UBUNTU_RELEASES:
        yield from _server_driver(release, f"0ubuntu0.{distro.version}.1")
        yield from _prebuilt_modules(distro, release)
    yield from _ended_branch(f"570.211.01-0ubuntu1.{distro.version}.1", 570, successor=580)
    yield Package("nvidia-settings", "510.47.03-0ubuntu4")
    yield Package("nvidia-prime", "0.8.17.2")


def lambda_stack(distro: Distro) -> Iterator[Package]:
    revision = f"0lambda0.{distro.version}.1"
    for release in LAMBDA_RELEASES:
        yield from _server_driver(release, revision)
    yield from container_toolkit(f"1.18.1-{revision}")
    yield Package("lambda-stack-cuda", f"0.1.17~{distro.version}.1", recommends=["nvidia-container-toolkit"])


def metapackage_flavour(release: str) -> str:
    """The end of the name of a kernel's metapackages: generic, aws, amd64."""
    return release.rsplit("-", 1)[1]


def _kernels(distro: Distro) -> Iterator[Package]:
    for kernel in (kernel for pair in distro.kernels.values() for kernel in pair):
        release, version = kernel.release, kernel.package_version
        flavour = metapackage_flavour(release)
        config = f"CONFIG_GCC_VERSION={kernel.compiler or distro.compiler}0300\n"
        image = payloads.kernel_image(release, f"update-initramfs -c -k {release}\nupdate-grub", config)
        image += Payload(after_removal=f"rm -f /boot/initrd.img-{release}\nupdate-grub\n")
        yield Package(f"linux-image-{release}", version, [], image)
        yield Package(f"linux-headers-{release}", version, [], payloads.kernel_headers(release, "linux-headers-"))
        yield Package(f"linux-image-{flavour}", version, [f"linux-image-{release}"])
        yield Package(f"linux-headers-{flavour}", version, [f"linux-headers-{release}"])
        if distro.id == "ubuntu":
            yield Package(f"linux-modules-extra-{release}", version, [f"linux-image-{release}"])
            both = [f"linux-{part}-{flavour} (= {version})" for part in ("image", "headers")]
            yield Package(f"linux-{flavour}", version, both)


def _server_driver(release: Release, revision: str) -> Iterator[Package]:
    upstream, branch = release.version, release.branch
    version, suffix = f"{upstream}-{revision}", f"-{branch}-server"
    source = f"nvidia-graphics-drivers{suffix}"
    # The libraries and Fabric Manager are tied to the module through this virtual name.
    same_module = f"nvidia-kernel-common{suffix}-{upstream}"
    firmware = f"nvidia-firmware{suffix}-{upstream}"

    def part(stem: str, depends: list[str], payload: Payload, tail: str = "", *also: str) -> Package:
        return Package(f"{stem}{suffix}{tail}", version, depends, payload, exclusive=[stem, *also], source=source)

    def exactly(*stems: str, tail: str = "") -> list[str]:
        return [f"{stem}{suffix}{tail} (= {version})" for stem in stems]

    yield Package(firmware, version, source=source)
    yield Package(
        f"nvidia-kernel-common{suffix}",
        version,
        [firmware],
        payloads.nouveau_blacklist("update-initramfs -u"),
        exclusive=["nvidia-kernel-common"],
        provides=[same_module],
        source=source,
    )
    yield part("libnvidia-compute", [same_module], payloads.libraries(upstream, DEB_LIBRARIES))
    yield part("libnvidia-cfg1", [], Payload())
    yield part("libnvidia-gl", [], Payload())
    yield part("nvidia-utils", exactly("libnvidia-compute"), payloads.smi(), "", "nvidia-smi")
    daemon = payloads.persistenced_on_demand()
    yield part("nvidia-compute-utils", exactly("libnvidia-compute"), daemon, "", "nvidia-persistenced")
    for flavour in release.flavours:
        tail = "-open" if flavour == "open" else ""
        yield part("nvidia-kernel-source", [], payloads.module_source("nvidia-srv", upstream, flavour), tail)
        base = exactly("nvidia-kernel-source", tail=tail) + exactly("nvidia-kernel-common")
        yield part("nvidia-dkms", ["dkms", *base], payloads.module_build("nvidia-srv", upstream), tail)
        compute = base + exactly("libnvidia-compute", "nvidia-compute-utils", "libnvidia-cfg1")
        yield Package(f"nvidia-headless-no-dkms{suffix}{tail}", version, compute, source=source)
        unversioned = [f"nvidia-headless-no-dkms{suffix}{tail}", f"nvidia-dkms{suffix}{tail}"]
        yield Package(f"nvidia-headless{suffix}{tail}", version, unversioned, source=source)
        full = compute + exactly("nvidia-dkms", tail=tail) + exactly("nvidia-utils", "libnvidia-gl")
        yield Package(f"nvidia-driver{suffix}{tail}", version, full, source=source)
    manager = payloads.fabric_manager(upstream) + payloads.starts("nvidia-fabricmanager.service")
    yield Package(f"nvidia-fabricmanager-{branch}", version, [same_module], manager, ["nvidia-fabricmanager"])
    yield Package(f"libnvidia-nscq-{branch}", version, exclusive=["libnvidia-nscq"])


def _prebuilt_modules(distro: Distro, driver: Release) -> Iterator[Package]:
    """They have the kernel's version, and are built again, with a higher suffix, for each release of the driver."""
    common = f"nvidia-kernel-common-{driver.branch}-server"
    same_driver = [f"{common} (<= {driver.version}-1)", f"{common} (>= {driver.version})"]
    for kernel in (kernel for pair in distro.kernels.values() for kernel in pair):
        release, version = kernel.release, f"{kernel.package_version}+{UBUNTU_RELEASES.index(driver) + 1}"
        for flavour in driver.flavours:
            stem = f"nvidia-{driver.branch}-server{'-open' * (flavour == 'open')}"
            modules, objects = f"linux-modules-{stem}-{release}", f"linux-objects-{stem}-{release}"
            files = payloads.signed_modules(driver.version, flavour, release, stem)
            yield Package(objects, version)
            yield Package(modules, version, [f"linux-image-{release}", f"{objects} (= {version})", *same_driver], files)
            meta = f"linux-modules-{stem}-{metapackage_flavour(release)}"
            yield Package(meta, version, [f"{modules} (= {version})", *same_driver])


def _ended_branch(version: str, branch: int, successor: int) -> Iterator[Package]:
    """Empty packages that keep the old branch's version and install the next branch."""
    flavoured = ("driver", "headless", "headless-no-dkms", "dkms", "kernel-source")
    names = [f"nvidia-{stem}-{{}}-server{tail}" for stem in flavoured for tail in ("", "-open")]
    names += [f"nvidia-{stem}-{{}}-server" for stem in ("utils", "compute-utils", "kernel-common")]
    names += ["libnvidia-compute-{}-server", "libnvidia-cfg1-{}-server", "nvidia-fabricmanager-{}", "libnvidia-nscq-{}"]
    for name in names:
        yield Package(name.format(branch), version, [name.format(successor)])
