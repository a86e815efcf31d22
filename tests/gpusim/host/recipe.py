"""What a host starts with, from its spec. Hosts with equal recipes share their layers."""

import re
from dataclasses import dataclass

from gpusim.errors import SimulatorError
from gpusim.host.distros import DISTROS, Distro, Kernel
from gpusim.host.packages import archive_apt, nvidia_rpm
from gpusim.host.packages.model import NVIDIA_RELEASES, Release
from gpusim.lifecycle import default_flavour
from gpusim.spec import HostSpec
from gpusim.state import State

CLOUD_LOGINS = {"ubuntu": "ubuntu", "debian": "admin", "rocky": "rocky", "amzn": "ec2-user"}


@dataclass(frozen=True)
class Recipe:
    os: str
    kernel: Kernel
    login: str
    source: str
    release: Release | None
    flavour: str
    nvswitches: bool
    nvidia_repository: bool
    lambda_repository: bool
    extra_packages: tuple[str, ...]

    @property
    def distro(self) -> Distro:
        return DISTROS[self.os]


def recipe_for(spec: HostSpec, state: State) -> Recipe:
    options, distro, model = dict(spec.options), DISTROS[spec.os], spec.model

    def choose(key: str, choices: tuple[str, ...], default: str) -> str:
        value = options.pop(key, default if default in choices else choices[0])
        if value not in choices:
            raise SimulatorError(f"{spec.name}: {key}={value} is not on offer here; choose from {', '.join(choices)}")
        return value

    on_ubuntu = distro.id == "ubuntu"
    source = choose("source", ("nvidia", "ubuntu", "lambda") if on_ubuntu else ("nvidia",), model.driver_source)
    release = _release(spec, distro, source)
    flavours = release.flavours if release else ("open", "proprietary")
    flavour = choose("flavour", flavours, default_flavour(state, spec.driver) if spec.driver else "open")
    repository = choose("repo", ("present", "missing"), "present" if source == "nvidia" else "missing")
    extras = tuple(sorted(filter(None, options.pop("with", "").split("+"))))
    if unknown := sorted(set(options) - {"share"}):
        raise SimulatorError(
            f"{spec.name}: unknown option '{unknown[0]}'; choose from source, flavour, repo, with, share"
        )
    if not all(re.fullmatch(r"[a-z0-9][a-z0-9.-]+(/[a-z]+)?", name) for name in extras):
        raise SimulatorError(f"{spec.name}: with= takes names of Debian packages, joined by +")
    return Recipe(
        os=spec.os,
        kernel=distro.kernels_for(archive_apt.metapackage_flavour(model.kernel))[0],
        login=CLOUD_LOGINS[distro.id] if model.virtual else "root",
        source=source,
        release=release,
        flavour=flavour,
        nvswitches=bool(model.nvswitches),
        nvidia_repository=repository == "present",
        lambda_repository=on_ubuntu and "lambda" in (source, model.driver_source),
        extra_packages=extras,
    )


def _release(spec: HostSpec, distro: Distro, source: str) -> Release | None:
    if spec.driver is None:
        return None
    by_source = {"ubuntu": archive_apt.UBUNTU_RELEASES, "lambda": archive_apt.LAMBDA_RELEASES}
    releases = nvidia_rpm.releases_for(distro) if distro.uses_rpm else by_source.get(source, NVIDIA_RELEASES)
    offered = {
        release.version: release
        for release in releases
        if release.has_driver and (release.has_fabric_manager or not spec.model.nvswitches)
    }
    if spec.driver not in offered:
        raise SimulatorError(f"{spec.name}: source={source} has no {spec.driver}; choose from {', '.join(offered)}")
    return offered[spec.driver]
