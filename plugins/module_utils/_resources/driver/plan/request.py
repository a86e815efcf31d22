"""Spells a target out as packages. Every member is named, since a metapackage moves nothing but itself."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from ...._host.model.errors import Refused
from ...._host.model.gpu import listed
from ...._host.model.host import Host
from ...._host.model.packages import DAEMON, Package
from ...._host.model.versions import branch_of, numeric
from ...._packages.model import PackageRequest, Target
from ..model.naming import SOURCE_TITLES, Names, names_for
from ..model.system import System
from .goal import has_module, lacks_fabric_manager, lacks_subnet_manager
from .prebuilt import module_packages
from .target import real_offers

VERSIONLOCK = "python3-dnf-plugin-versionlock"
# What Fabric Manager needs for switches that are managed over InfiniBand.
_BRIDGE_PACKAGES = ("nvlsm", "infiniband-diags")


def request_for(
    host: Host, system: System, target: Target, offers: Sequence[Package], *, stays: bool
) -> PackageRequest:
    """`stays` means that the target is the installed driver, and that only its gaps and strays are dealt with."""
    installed = system.installed
    names = names_for(target.source, system.distribution.family or "", branch_of(target.version))
    available = _available(system, target, offers)
    required = _required(host, system, target, names, stays)
    if missing := [name for name in required if name not in available]:
        raise Refused(
            f"Driver {target.version} is installed without {listed(missing)} at that version, which "
            f"{SOURCE_TITLES[target.source]} does not offer. Ask for a version that is on offer as a whole set."
        )
    chosen = {name: available[name] for name in required}
    for name in _optional(host, system, target, names, available, stays):
        package = available.get(name)
        builds = package and any(Package(each, package.version).is_module for each in (name, *package.depends))
        if (
            package
            and not (target.prebuilt and builds)
            and not any(package.clashes_with(other) for other in chosen.values())
        ):
            chosen[name] = package

    if not stays:
        tools = (offer for offer in offers if offer.name in names.own_tools and offer.source == target.source)
        newest = {tool.name: tool for tool in sorted(tools, key=lambda tool: numeric(tool.version))}
        chosen.update(newest)
        available.update(newest)

    install: dict[str, str | None] = {name: package.version for name, package in chosen.items()}
    install.update(_twins(installed.members, chosen, available, target))
    own_versions = _own_versions(host, system, names, chosen, offers)
    moving = (name for name in own_versions if not installed.get(name) or (DAEMON.match(name) and not stays))
    install.update(dict.fromkeys(moving))
    modules = module_packages(system, target, offers) if target.prebuilt else []
    install.update((module.name, module.version) for module in modules)
    staying = {*install, *own_versions}
    others = (each for each in installed.packages if each.name not in staying)
    remove = tuple(each.name for each in others if _goes(each, target, chosen.values(), stays))
    return PackageRequest(install, remove, {name: package.version for name, package in available.items()})


def request_for_removal(system: System) -> PackageRequest:
    packages = system.installed.packages
    return PackageRequest(remove=tuple(each.name for each in packages if each.is_versioned or each.is_follower))


def _available(system: System, target: Target, offers: Sequence[Package]) -> dict[str, Package]:
    """One package for each name at the target's version: the installed one, or else the best revision."""
    present = real_offers(system.installed.members, target.source, target.version)
    # Members depend on one another's exact revision.
    revisions = {package.version for package in present}
    ranked = sorted(
        real_offers(offers, target.source, target.version),
        key=lambda offer: (offer.version in revisions, numeric(offer.version)),
    )
    return {package.name: package for package in (*ranked, *present) if package.name == package.base_name}


def _required(host: Host, system: System, target: Target, names: Names, stays: bool) -> list[str]:
    required = []
    if not (target.prebuilt or (stays and has_module(system, target))):
        required.append(names.module(target.flavour) or f"the {target.flavour} kernel module")
    library = system.installed.library
    if not (stays and library and library.upstream == target.version):
        required += names.libraries
    packaged = system.installed.fabric_manager is not None
    if host.fabric.required and (packaged or not stays or lacks_fabric_manager(host, system)):
        required.append(names.fabric_manager or "Fabric Manager")
    return required


def _optional(
    host: Host, system: System, target: Target, names: Names, available: dict[str, Package], stays: bool
) -> Iterator[str]:
    """In order of precedence: of two that conflict, the first is taken."""
    installed = system.installed
    if not stays:
        yield from names.tools
    if host.fabric.required and (not stays or lacks_fabric_manager(host, system)):
        yield from names.fabric_tools
    if installed.fabric_manager and names.fabric_manager:
        yield names.fabric_manager
    if any("imex" in member.name for member in installed.members):
        yield from names.imex
    for member in installed.members:
        if member.successor is None and (counterpart := _counterpart(member, available, target)):
            yield counterpart.name


def _counterpart(member: Package, available: dict[str, Package], target: Target) -> Package | None:
    """The package that does this one's job in the target. It may be the same one."""
    same_job = [package for package in available.values() if package.stem == member.stem]
    open_ones = [package for package in same_job if package.is_open]
    if target.flavour == "open" and (open_ones or member.stem == "nvidia" or member.name.startswith("cuda-drivers")):
        same_job = open_ones
    else:
        same_job = [package for package in same_job if not package.is_open]

    def likeness(package: Package) -> tuple[bool, ...]:
        has_branch = [bool(re.search(r"-\d{3}", name)) for name in (package.name, member.name)]
        return (package.name == member.base_name, "-server" in package.name, has_branch[0] == has_branch[1])

    return max(same_job, key=likeness, default=None)


def _twins(
    members: Iterable[Package], chosen: dict[str, Package], available: dict[str, Package], target: Target
) -> dict[str, str]:
    """32-bit libraries must have the version of their 64-bit twins."""
    pairs = ((member, _counterpart(member, available, target)) for member in members if member.name != member.base_name)
    return {
        twin.name + member.name.removeprefix(member.base_name): twin.version
        for member, twin in pairs
        if twin and twin.name in chosen
    }


def _own_versions(
    host: Host, system: System, names: Names, chosen: dict[str, Package], offers: Sequence[Package]
) -> list[str]:
    """Packages that the driver needs at whatever version."""
    wanted = []
    if names.fabric_daemon and names.fabric_manager in chosen:
        wanted.append(names.fabric_daemon)
    if names.imex and names.imex[0] in chosen:
        wanted += names.imex[1:]
    if lacks_subnet_manager(host, system) and not any(offer.name == "nvlsm" for offer in offers):
        raise Refused(
            "These GPUs cannot join their fabric without nvlsm, and none of the host's repositories offers it. "
            "Install it, or take the driver from NVIDIA's repository with gpu_driver_source: nvidia."
        )
    if host.fabric.required and not any(device.is_nvswitch for device in host.pci):
        extra_modules = [f"linux-modules-extra-{kernel.release}" for kernel in system.kernels]
        wanted += [name for name in (*_BRIDGE_PACKAGES, *extra_modules) if any(each.name == name for each in offers)]
    return wanted if system.can_pin else [*wanted, VERSIONLOCK]


def _goes(package: Package, target: Target, chosen: Iterable[Package], stays: bool) -> bool:
    """Whether an installed package that has no place in the request is removed."""
    if package.is_follower:
        return not stays and not package.name.endswith(target.version)
    if package.successor is not None:
        return not stays
    if package.is_tool:
        # Before 570 another package has the persistence daemon, and apt will not drop a held one unasked.
        displaced = any(package.clashes_with(other) for other in chosen)
        # A distribution's own tools work with any driver. NVIDIA's daemons go if the target has none to follow them.
        in_step = target.source == "nvidia" and (package.is_desktop_tool or package.upstream == target.version)
        return not stays and (displaced or (package.source == "nvidia" and not in_step))
    return package.is_versioned and not (stays and package.upstream == target.version)
