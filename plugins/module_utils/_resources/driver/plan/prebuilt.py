"""Ubuntu's prebuilt kernel modules. They need no compiler, and Secure Boot accepts their signature."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ...._host.model.errors import Refused
from ...._host.model.gpu import listed
from ...._host.model.packages import Package
from ...._host.model.versions import branch_of, numeric
from ...._packages.model import Target
from ..model.system import System

SOURCE = "ubuntu"


def with_kind_of_module(system: System, target: Target, offers: Sequence[Package]) -> Target:
    """Prebuilt where nothing else would load, where the host has such modules, or where no other is on offer."""
    if target.source != SOURCE:
        return target
    lacking = missing_modules(system, target, offers)
    if system.signed_only and lacking:
        raise Refused(
            f"Secure Boot accepts only Ubuntu's signed modules here, and its archive has no {listed(lacking)} "
            f"for driver {target.version}. Choose another version, or boot a kernel that has them."
        )
    has_prebuilt = system.installed.source == SOURCE and system.installed.module is None
    can_build = any(offer.is_module and offer.upstream == target.version for offer in offers)
    is_built = system.installed.module is not None and system.driver == target
    return replace(
        target, prebuilt=system.signed_only or (not (lacking or is_built) and (has_prebuilt or not can_build))
    )


def missing_modules(system: System, target: Target, offers: Sequence[Package]) -> list[str]:
    return [name for name, offer in _for_kernels(system, target, offers).items() if offer is None]


def module_packages(system: System, target: Target, offers: Sequence[Package]) -> list[Package]:
    """Those of each kernel, and the metapackage that brings those of later kernels, where it fits one of these."""
    modules = list(filter(None, _for_kernels(system, target, offers).values()))
    flavours = (image.name.removeprefix("linux-image-") for image in system.installed.packages)
    names = {f"{_stem(target)}-{flavour}" for flavour in flavours}
    fitting = {
        offer.name: offer
        for offer in _serving(target, offers)
        if offer.name in names and any(module.name in offer.depends for module in modules)
    }
    # apt would take the newest objects and signatures, which are another driver's.
    parts = [
        offer
        for module in modules
        for offer in offers
        if offer.is_follower and offer.name in module.depends and offer.version == module.version
    ]
    return [*modules, *parts, *fitting.values()]


def _for_kernels(system: System, target: Target, offers: Sequence[Package]) -> dict[str, Package | None]:
    newest = {offer.name: offer for offer in _serving(target, offers)}
    newest.update((each.name, each) for each in _serving(target, system.installed.packages))
    stays = system.driver == target and system.installed.module is None
    kernels = (kernel for kernel in system.kernels if not (stays and kernel.module == target.version))
    return {name: newest.get(name) for name in (f"{_stem(target)}-{kernel.release}" for kernel in kernels)}


def _serving(target: Target, packages: Sequence[Package]) -> list[Package]:
    return sorted((each for each in packages if each.serves == target.version), key=lambda each: numeric(each.version))


def _stem(target: Target) -> str:
    return f"linux-modules-nvidia-{branch_of(target.version)}-server{'-open' * (target.flavour == 'open')}"
