"""Chooses the driver to install from what is on offer. It never settles for another version than was asked for."""

from __future__ import annotations

from collections.abc import Sequence

from ...._host.model.errors import Refused
from ...._host.model.gpu import listed
from ...._host.model.host import Host
from ...._host.model.packages import Package
from ...._host.model.versions import branch_of, in_order
from ...._packages.model import Target
from ..model.naming import SOURCE_TITLES, names_for, sources_for
from ..model.system import System
from ..model.wanted import INSTALLED, WantedDriver
from . import prebuilt
from .hardware import choose_flavour

_HOW_TO_ENABLE = {
    "ubuntu": "Enable the restricted and multiverse components in the host's apt sources.",
    "debian": "Enable the contrib, non-free and non-free-firmware components in the host's apt sources.",
    "lambda": "Lambda's images come with that repository, and this collection does not add it.",
    "nvidia": "Check that the repository is enabled, or name a mirror in gpu_driver_repository_url.",
}


def choose_source(system: System, wanted: WantedDriver, offers: Sequence[Package]) -> str:
    """The one that is asked for, or else the one that the host uses. A bare host has Lambda's or gets NVIDIA's."""
    if wanted.repository_url:
        return wanted.source or system.installed.source or "nvidia"
    if system.signed_only and system.distribution.family == "ubuntu":
        return wanted.source or system.installed.source or prebuilt.SOURCE
    on_lambda = any(offer.source == "lambda" for offer in offers)
    return wanted.source or system.installed.source or ("lambda" if on_lambda else "nvidia")


def choose_target(host: Host, system: System, wanted: WantedDriver, offers: Sequence[Package]) -> Target:
    source = choose_source(system, wanted, offers)
    whole = _whole_versions(host, system, wanted, offers, source)
    matching = [version for version in whole if _is_asked_for(system, wanted, version)]
    if not matching:
        raise Refused(_not_on_offer(host, system, wanted, offers, source))
    # A change of source or flavour within a branch keeps the version, if it can.
    version = next((each for each in matching if each == system.installed.version), matching[-1])
    return Target(version, source, choose_flavour(host, system, wanted, branch_of(version)))


def real_offers(offers: Sequence[Package], source: str, version: str) -> list[Package]:
    return [
        offer
        for offer in offers
        if offer.upstream == version and offer.source == source and offer.is_versioned and offer.successor is None
    ]


def _is_asked_for(system: System, wanted: WantedDriver, version: str) -> bool:
    return version == system.installed.version if wanted.version == INSTALLED else wanted.accepts(version)


def _whole_versions(
    host: Host, system: System, wanted: WantedDriver, offers: Sequence[Package], source: str
) -> list[str]:
    modules = (offer for offer in offers if (offer.is_module or offer.serves) and offer.source == source)
    versions = in_order(offer.serves or offer.upstream for offer in modules)
    return [version for version in versions if not _missing(host, system, wanted, offers, source, version)]


def _missing(
    host: Host, system: System, wanted: WantedDriver, offers: Sequence[Package], source: str, version: str
) -> list[str]:
    """The parts of the set that the source does not have at this version."""
    branch = branch_of(version)
    names = names_for(source, system.distribution.family or "", branch)
    flavour = choose_flavour(host, system, wanted, branch)
    needed = [names.module(flavour) or f"the {flavour} kernel module", *names.libraries]
    if source == prebuilt.SOURCE:
        lacking = prebuilt.missing_modules(system, Target(version, source, flavour), offers)
        if system.signed_only or not lacking:
            needed[:1] = lacking
    if host.fabric.required:
        needed.append(names.fabric_manager or "Fabric Manager")
    offered = {offer.name for offer in real_offers(offers, source, version)}
    return [name for name in needed if name not in offered]


def _not_on_offer(host: Host, system: System, wanted: WantedDriver, offers: Sequence[Package], source: str) -> str:
    asked = system.installed.version if wanted.version == INSTALLED else wanted.version
    near = [
        offer
        for offer in offers
        if offer.source == source and offer.is_module and _is_asked_for(system, wanted, offer.upstream)
    ]
    stubs = [offer for offer in offers if offer.source == source and offer.successor and offer.is_versioned]
    stubs = [stub for stub in stubs if _is_asked_for(system, wanted, stub.upstream)]
    sentences = [f"Driver {asked} is not on offer from {SOURCE_TITLES[source]}."]
    if near:
        version = in_order(offer.upstream for offer in near)[-1]
        missing = _missing(host, system, wanted, offers, source, version)
        sentences = [f"Driver {asked} is not on offer as a whole set from {SOURCE_TITLES[source]}:"]
        sentences.append(f"{version} lacks {listed(missing)}.")
    elif stubs:
        sentences.append(
            f"Its packages there ({stubs[0].upstream}) are transitional, and would install branch {stubs[0].successor}."
        )
    whole = _whole_versions(host, system, wanted, offers, source)
    if whole:
        sentences.append(f"Versions on offer for this host: {listed(whole)}.")
    elif not near:
        sentences.append(f"It offers no driver for this host. {_HOW_TO_ENABLE[source]}")
    if source == system.installed.source and not wanted.source:
        sentences.append(f"The host keeps that source, which its driver {system.installed.version} came from.")
    for other in sources_for(system.distribution.family or ""):
        if any(_is_asked_for(system, wanted, each) for each in _whole_versions(host, system, wanted, offers, other)):
            sentences.append(f"To take it from {SOURCE_TITLES[other]}, set gpu_driver_source: {other}.")
    return " ".join(sentences)
