"""NVIDIA's RPM repositories: epoch 3 on the driver, none on Fabric Manager, and module streams before RHEL 10."""

from collections.abc import Iterator
from dataclasses import replace

import yaml

from gpusim.host.distros import Distro
from gpusim.host.guest.paths import RPM_LIBRARIES
from gpusim.host.packages import cuda, dcgm, payloads
from gpusim.host.packages.model import (
    FABRIC_MANAGER_DIRECT,
    NVIDIA_RELEASES,
    TOOLKIT_VERSIONS,
    Package,
    Payload,
    Release,
)
from gpusim.host.packages.rpm import nevra
from gpusim.host.packages.toolkit import toolkit

FIRST_BRANCH = {"el8": 525, "el9": 525, "amzn2023": 570, "el10": 580}
MODULE_PACKAGES = {"open": "kmod-nvidia-open-dkms", "proprietary": "kmod-nvidia-latest-dkms"}
METAPACKAGES = {"open": "nvidia-open", "proprietary": "cuda-drivers"}


def packages(distro: Distro) -> Iterator[Package]:
    for release in releases_for(distro):
        yield from _release(distro, release)
    for version in TOOLKIT_VERSIONS:
        yield Package("libnvidia-container1", f"{version}-1")
        yield Package("nvidia-container-toolkit", f"{version}-1", [f"libnvidia-container1 = {version}-1"], toolkit())
    yield from cuda.packages(uses_rpm=True)
    yield from dcgm.packages(uses_rpm=True)
    yield Package("nvlsm", "2025.06.6-1", [], payloads.subnet_manager())


def stream(branch: int, flavour: str) -> str:
    return f"{branch}-{'open' if flavour == 'open' else 'dkms'}"


def fabric_packages(release: Release) -> list[str]:
    """Fabric Manager and NSCQ, as dnf takes them."""
    if release.branch < 580:
        names = ["nvidia-fabric-manager", f"libnvidia-nscq-{release.branch}"]
    else:
        names = ["nvidia-fabricmanager" if release.branch < 620 else "libnvidia-fmdrv", "libnvidia-nscq"]
    direct = ["nvidia-fabricmanager-direct"] if release.branch >= 620 else []
    return [f"{name}-{release.version}" for name in names] + direct


def modules(distro: Distro) -> str:
    streams: dict[str, tuple[str, list[Release]]] = {}
    for release in releases_for(distro):
        for flavour in release.flavours:
            for name in (stream(release.branch, flavour), "open-dkms" if flavour == "open" else "latest-dkms"):
                streams.setdefault(name, (flavour, []))[1].append(release)
    documents = [_stream_document(distro, name, *members) for name, members in streams.items()]
    profiles = {name: ["default"] for name in streams}
    defaults = {"module": "nvidia-driver", "stream": "open-dkms", "profiles": profiles}
    documents.append({"document": "modulemd-defaults", "version": 1, "data": defaults})
    return str(yaml.safe_dump_all(documents, explicit_start=True, explicit_end=True, sort_keys=False))


def _stream_document(distro: Distro, name: str, flavour: str, releases: list[Release]) -> dict[str, object]:
    other = "proprietary" if flavour == "open" else "open"
    members = [package for release in releases for package in _release(distro, release)]
    members = [package for package in members if package.name not in (MODULE_PACKAGES[other], METAPACKAGES[other])]
    driver = ["nvidia-driver", "nvidia-driver-cuda", MODULE_PACKAGES[flavour]]
    fabric = [spec.removesuffix(f"-{releases[-1].version}") for spec in fabric_packages(releases[-1])]
    data = {
        "name": "nvidia-driver",
        "stream": name,
        "version": 20261104000000,
        "context": "c0ffee00",
        "arch": "x86_64",
        "summary": f"NVIDIA driver, {name}",
        "description": "Stand-in module stream.",
        "license": {"module": ["MIT"]},
        "profiles": {"default": {"rpms": driver}, "fm": {"rpms": driver + fabric}},
        "artifacts": {"rpms": sorted(map(nevra, members))},
    }
    return {"document": "modulemd", "version": 2, "data": data}


def releases_for(distro: Distro) -> list[Release]:
    return [release for release in NVIDIA_RELEASES if release.branch >= FIRST_BRANCH[distro.rpm_dist]]


def _release(distro: Distro, release: Release) -> Iterator[Package]:
    if release.has_driver:
        yield from _driver(distro, release)
    if release.has_fabric_manager:
        yield from _fabric(release)


def _driver(distro: Distro, release: Release) -> Iterator[Package]:
    upstream = release.version

    def part(name: str, needs: list[str], payload: Payload) -> Package:
        depends = [f"{other} = 3:{upstream}" for other in needs]
        return Package(name, f"3:{upstream}-1.{distro.rpm_dist}", depends, payload)

    names = ["nvidia-driver-NVML", "libnvidia-ml", "nvidia-driver-common"]
    *earlier, nvml = names[: 1 + (release.branch >= 570) + (release.branch >= 610)]
    library = part(nvml, [], payloads.libraries(upstream, RPM_LIBRARIES))
    yield replace(library, replaces=[f"{name} < 3:{upstream}" for name in earlier])
    yield part("nvidia-driver-libs", [], Payload())
    yield part("nvidia-driver-cuda-libs", [nvml], Payload())
    yield part("nvidia-driver", ["nvidia-kmod-common", "nvidia-driver-libs"], Payload())
    needs = ["nvidia-kmod-common", "nvidia-driver-cuda-libs", "nvidia-persistenced"]
    yield part("nvidia-driver-cuda", needs, payloads.smi())
    yield part("nvidia-persistenced", [], payloads.persistenced())
    yield part("nvidia-modprobe", [], Payload())
    common = part("nvidia-kmod-common", ["nvidia-kmod", "nvidia-modprobe"], payloads.nouveau_blacklist(""))
    yield replace(common, any_architecture=True)
    for flavour in release.flavours:
        dkms_name = "nvidia-open" if flavour == "open" and release.branch < 570 else "nvidia"
        payload = payloads.module_source(
            dkms_name, upstream, flavour, "g++" * (release.branch == 570)
        ) + payloads.module_build(dkms_name, upstream)
        module = part(MODULE_PACKAGES[flavour], ["nvidia-kmod-common"], payload)
        yield replace(
            module,
            depends=[*module.depends, "dkms"],
            provides=[f"nvidia-kmod = 3:{upstream}"],
            conflicts=[name for name in MODULE_PACKAGES.values() if name != module.name],
        )
        whole = part(METAPACKAGES[flavour], ["nvidia-driver", "nvidia-driver-cuda", module.name], Payload())
        yield replace(whole, any_architecture=True)


def _fabric(release: Release) -> Iterator[Package]:
    version, branch = f"{release.version}-1", release.branch
    suffix = f"-{branch}" if branch < 580 else ""
    yield Package(f"libnvidia-nscq{suffix}", version)
    if 550 <= branch < 620:
        yield Package(f"nvidia-imex{suffix}", version)
    daemons = ["nvidia-fabric-manager", "nvidia-fabricmanager", "nvidia-fabricmanager-direct"]
    name = daemons.pop((branch >= 580) + (branch >= 620))
    if branch < 620:
        yield Package(name, version, [], payloads.fabric_manager(release.version), conflicts=daemons)
        return
    daemon = payloads.fabric_manager(FABRIC_MANAGER_DIRECT)
    yield Package(name, f"{FABRIC_MANAGER_DIRECT}-1", ["libnvidia-fmdrv"], daemon, conflicts=daemons)
    library = payloads.fabric_manager_library(release.version, RPM_LIBRARIES)
    yield Package("libnvidia-fmdrv", version, [], library)
