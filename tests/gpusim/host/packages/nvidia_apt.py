"""NVIDIA's apt repositories. Metapackages depend with >=, and the layer below them with =."""

from collections.abc import Iterator
from dataclasses import replace

from gpusim.host.distros import Distro
from gpusim.host.guest.paths import DEB_LIBRARIES
from gpusim.host.packages import cuda, dcgm, payloads
from gpusim.host.packages.model import (
    FABRIC_MANAGER_DIRECT,
    NVIDIA_RELEASES,
    TOOLKIT_VERSIONS,
    Package,
    Payload,
    Release,
)
from gpusim.host.packages.toolkit import toolkit

KEYRING = "/usr/share/keyrings/cuda-archive-keyring.gpg"
DEBIAN_MAINTAINER = "Debian NVIDIA Maintainers <pkg-nvidia-devel@lists.alioth.debian.org>"
REPOSITORY_PIN = """\
Package: nsight-compute nsight-systems
Pin: origin *ubuntu.com*
Pin-Priority: -1

Package: *
Pin: release l=NVIDIA CUDA
Pin-Priority: 600
"""
PINNED_SOURCES = (
    "nvidia-kmod-open nvidia-modprobe nvidia-persistenced nvidia-settings nvidia-xconfig cuda-drivers nvidia-open "
    "libnvidia-nscq libnvsdm nvidia-fabricmanager nvidia-imex nvlink5 fabricmanager imex"
)


def packages(distro: Distro, url: str, key: bytes) -> Iterator[Package]:
    on_ubuntu = distro.id == "ubuntu"
    for release in (each for each in NVIDIA_RELEASES if each.branch >= distro.first_branch):
        if release.has_driver:
            yield from _ubuntu_driver(release) if on_ubuntu else _debian_driver(release)
        if release.has_fabric_manager:
            yield from _fabric(release, release.ubuntu_revision if on_ubuntu and release.branch >= 590 else "1")
        if release.branch >= 570:
            yield _pinning(release.version, release.branch, on_ubuntu)
    for branch in sorted({release.branch for release in NVIDIA_RELEASES if release.branch >= 570}):
        yield _pinning(str(branch), branch, on_ubuntu)
    for version in TOOLKIT_VERSIONS:
        yield from container_toolkit(f"{version}-1")
    yield Package(
        "dkms", "1:3.2.1-1ubuntu2" if on_ubuntu else "3.2.1-1", ["gcc"], payloads.dkms(), any_architecture=True
    )
    yield from cuda.packages(uses_rpm=False)
    yield from dcgm.packages(uses_rpm=False)
    yield Package("nvlsm", "2025.06.6-1", [], payloads.subnet_manager())
    keyring = Payload(
        {
            KEYRING: key,
            f"/etc/apt/sources.list.d/cuda-{distro.cuda_folder}-x86_64.list": f"deb [signed-by={KEYRING}] {url}/ /\n",
            "/etc/apt/preferences.d/cuda-repository-pin-600": REPOSITORY_PIN,
        }
    )
    yield Package("cuda-keyring", "1.1-1", payload=keyring, any_architecture=True)


def container_toolkit(version: str) -> Iterator[Package]:
    parts = ["libnvidia-container1", "nvidia-container-toolkit-base"]
    yield from (Package(part, version) for part in parts)
    yield Package("nvidia-container-toolkit", version, [f"{part} (= {version})" for part in parts], toolkit())


def _ubuntu_driver(release: Release) -> Iterator[Package]:
    upstream, branch = release.version, release.branch
    version = f"{upstream}-{release.ubuntu_revision}"
    suffix = f"-{branch}" if branch < 590 else ""
    source = f"nvidia-graphics-drivers{suffix}"

    def part(stem: str, depends: list[str], payload: Payload, tail: str = "", *also: str) -> Package:
        name = f"{stem}{suffix}{tail}"
        return Package(name, version, depends, payload, exclusive=[stem, *also], source=source)

    def exactly(*stems: str, tail: str = "") -> list[str]:
        return [f"{stem}{suffix}{tail} (= {version})" for stem in stems]

    library = payloads.libraries(upstream, DEB_LIBRARIES)
    if branch < 570:
        tools, common = exactly("nvidia-utils", "nvidia-compute-utils"), []
        yield part("libnvidia-compute", [], library)
        yield part("nvidia-utils", exactly("libnvidia-compute"), payloads.smi(), "", "nvidia-smi")
        daemon = payloads.persistenced_on_demand()
        yield part("nvidia-compute-utils", exactly("libnvidia-compute"), daemon, "", "nvidia-persistenced")
    else:
        tools, common = [], [*exactly("nvidia-firmware"), f"nvidia-modprobe (>= {upstream})"]
        needs = [f"nvidia-persistenced (>= {upstream})"]
        yield part("libnvidia-compute", needs, library + payloads.smi(), "", "nvidia-smi")
        yield part("nvidia-firmware", [], Payload())
        needs = [f"libnvidia-cfg1{suffix} | libnvidia-cfg1" if suffix else "libnvidia-cfg1"]
        yield Package("nvidia-persistenced", version, needs, payloads.persistenced())
    if branch == 570:
        yield part("nvidia-utils", [], payloads.smi(), "", "nvidia-smi")
    yield part("libnvidia-cfg1", [], Payload())
    yield part("libnvidia-gl", [], Payload())
    yield part("nvidia-kernel-common", common, payloads.nouveau_blacklist("update-initramfs -u"))
    yield Package("nvidia-modprobe", version)
    yield Package("nvidia-settings", version)

    for flavour in release.flavours:
        tail = "-open" if flavour == "open" else ""
        yield part("nvidia-kernel-source", [], payloads.module_source("nvidia", upstream, flavour), tail)
        needs = ["dkms", *exactly("nvidia-kernel-source", tail=tail), *exactly("nvidia-kernel-common")]
        yield part("nvidia-dkms", needs, payloads.module_build("nvidia", upstream), tail)
        compute = [*exactly("nvidia-dkms", tail=tail), *exactly("libnvidia-compute", "libnvidia-cfg1")]
        yield Package(f"nvidia-headless{suffix}{tail}", version, compute + tools[1:], source=source)
        full = compute + tools + exactly("libnvidia-gl")
        yield Package(f"nvidia-driver{suffix}{tail}", version, full, recommends=["nvidia-settings"], source=source)
        yield from _metapackages(release, flavour, f"nvidia-driver{suffix}{tail}")


def _metapackages(release: Release, flavour: str, driver: str) -> Iterator[Package]:
    if flavour == "open" and release.branch < 560:
        return
    name = "nvidia-open" if flavour == "open" else "cuda-drivers"
    version = f"{release.version}-{release.ubuntu_revision if release.branch >= 570 else 1}"
    below = driver
    if release.branch < 590:
        below = f"{name}-{release.branch}"
        yield Package(below, version, [f"{driver} (>= {release.version})"], source=name)
    yield Package(name, version, [f"{below} (>= {release.version})"])


def _debian_driver(release: Release) -> Iterator[Package]:
    upstream, version = release.version, f"{release.version}-1"
    # The early ones were made from Debian's own packaging.
    like_debians = release.branch < 550
    smi = "nvidia-smi" if like_debians else "nvidia-driver-cuda"

    def part(name: str, depends: list[str], payload: Payload) -> Package:
        package = Package(name, version, depends, payload, source="nvidia-graphics-drivers")
        return replace(package, maintainer=DEBIAN_MAINTAINER) if like_debians else package

    def exactly(*names: str) -> list[str]:
        return [f"{name} (= {version})" for name in names]

    yield part("libnvidia-ml1", [], payloads.libraries(upstream, DEB_LIBRARIES))
    yield part("libcuda1", [], Payload())
    yield part("firmware-nvidia-gsp", [], Payload())
    yield part("nvidia-kernel-support", ["nvidia-modprobe"], payloads.nouveau_blacklist("update-initramfs -u"))
    needs = [*exactly("libnvidia-ml1", "libcuda1"), f"nvidia-persistenced (>= {upstream})"]
    yield replace(part(smi, needs, payloads.smi()), exclusive=["nvidia-smi"])
    yield part("nvidia-driver", [" | ".join(exactly("nvidia-kernel-open-dkms", "nvidia-kernel-dkms"))], Payload())
    yield Package("nvidia-persistenced", version, [], payloads.persistenced())
    yield Package("nvidia-modprobe", version)
    for flavour in release.flavours:
        module = "nvidia-kernel-open-dkms" if flavour == "open" else "nvidia-kernel-dkms"
        needs = ["dkms (>= 3.1.8)", *exactly("firmware-nvidia-gsp", "nvidia-kernel-support")]
        payload = payloads.module_source("nvidia", upstream, flavour) + payloads.module_build("nvidia", upstream)
        yield replace(part(module, needs, payload), exclusive=["nvidia-dkms-kernel"])
        needs = [f"{name} (>= {upstream})" for name in (module, "nvidia-driver", smi)]
        yield Package("nvidia-open" if flavour == "open" else "cuda-drivers", version, needs)


def _fabric(release: Release, revision: str) -> Iterator[Package]:
    """None of these depends on the driver, which is how they drift away from it."""
    version = f"{release.version}-{revision}"

    def part(stem: str, payload: Payload) -> Package:
        name = f"{stem}-{release.branch}" if release.branch < 580 else stem
        return Package(name, version, [], payload, exclusive=[stem], source=stem)

    yield part("libnvidia-nscq", Payload())
    if release.branch >= 570:
        yield part("libnvsdm", Payload())
    if release.branch < 620:
        yield part("nvidia-fabricmanager", payloads.fabric_manager(release.version))
        if release.branch >= 550:
            yield part("nvidia-imex", Payload())
        return
    direct = f"{FABRIC_MANAGER_DIRECT}-1"
    suffixed = sorted({f"nvidia-fabricmanager-{old.branch}" for old in NVIDIA_RELEASES if old.branch < 580})
    earlier = ["nvidia-fabricmanager (<< 620)", *suffixed]
    daemon = payloads.fabric_manager(FABRIC_MANAGER_DIRECT)
    library = payloads.fabric_manager_library(release.version, DEB_LIBRARIES)
    yield Package("nvidia-fabricmanager", "620-1", [f"nvidia-fabricmanager-direct (= {direct})"])
    yield Package(
        "nvidia-fabricmanager-direct", direct, ["libnvidia-fmdrv1"], daemon, conflicts=earlier, replaces=earlier
    )
    yield Package("libnvidia-fmdrv1", version, [], library, source="fabricmanager")
    yield Package("nvidia-imex-direct", direct, ["libnvidia-imex1"])
    yield Package("libnvidia-imex1", version, source="imex")


def _pinning(target: str, branch: int, on_ubuntu: bool) -> Package:
    driver = "nvidia-graphics-drivers" + (f"-{branch}" if on_ubuntu and branch < 590 else "")
    sources = " ".join(f"src:{source}:any" for source in (driver, *PINNED_SOURCES.split()))
    pin = f"Package: {sources}\nPin: version {target}*\nPin-Priority: 1000\n"
    return Package(
        f"nvidia-driver-pinning-{target}",
        f"{target}-1",
        payload=Payload({"/etc/apt/preferences.d/nvidia-driver-pin": pin}),
        exclusive=["nvidia-driver-pinning"],
        any_architecture=True,
    )
