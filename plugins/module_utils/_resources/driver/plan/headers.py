"""The headers and tools that a module needs to build and load. The kernel itself is never upgraded to get them."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ...._host.model.errors import Refused
from ...._host.model.gpu import listed
from ...._host.model.packages import Package
from ...._host.model.system import Kernel
from ...._host.model.versions import numeric
from ..model.system import System


def headers_for(system: System, kernels: Sequence[Kernel], offers: Sequence[Package]) -> dict[str, str | None]:
    """Packages to install. RPM keeps several versions of one name, so there the version is part of the key."""
    wanted: dict[str, str | None] = {}
    for kernel in kernels:
        if not kernel.has_headers:
            wanted[_headers(system, kernel, offers)] = None
    if kernels and system.distribution.family == "rpm" and not system.installed.get("dkms"):
        # EPEL's dkms asks for this, and the newest one would bring the newest kernel.
        matched = _rpm_for(system.next_boot, "kernel-devel-matched", offers)
        wanted.update({matched: None} if matched else {})
    return wanted


def tools_for(system: System, kernels: Sequence[Kernel], flavour: str, offers: Sequence[Package]) -> dict[str, None]:
    """What no package depends on: the kernel's own compiler, C++ for the open module, Amazon's extra modules."""
    installed, wanted = system.installed, []
    if system.distribution.family != "rpm":
        wanted = [f"gcc-{kernel.compiler}" for kernel in kernels]
    elif kernels and flavour == "open":
        wanted = ["gcc-c++"]
    found = [name for name in wanted if any(offer.name == name for offer in offers) and not installed.get(name)]
    for kernel in kernels if system.distribution.folder == "amzn2023" else ():
        # One copy of the common part serves every kernel.
        patterns = [r"kernel[\d.]*-modules-extra"]
        if kernel == kernels[-1] and not any(each.name.endswith("-extra-common") for each in installed.packages):
            patterns.append(r"kernel[\d.]*-modules-extra-common")
        absent = (pattern for pattern in patterns if not _rpm_for(kernel, pattern, installed.packages))
        found += filter(None, (_rpm_for(kernel, pattern, offers) for pattern in absent))
    return dict.fromkeys(found)


def header_metapackages(system: System, offers: Sequence[Package]) -> dict[str, str | None]:
    """Those that make headers arrive with each later kernel, so that DKMS can build for it."""
    wanted: dict[str, str | None] = {}
    for image in system.installed.packages:
        name = image.name.replace("linux-image-", "linux-headers-")
        if re.match(r"linux-image-(?!unsigned|extra)[a-z]", image.name) and not system.installed.get(name):
            versions = {offer.version for offer in offers if offer.name == name}
            if versions:
                wanted[name] = image.version if image.version in versions else None
    return wanted


def _headers(system: System, kernel: Kernel, offers: Sequence[Package]) -> str:
    if system.distribution.family == "rpm":
        # Amazon Linux puts the series in the name: kernel6.12-devel.
        pattern = r"kernel([\d.]*|-64k|-rt|-uek)-devel"
        found = _rpm_for(kernel, pattern, offers)
        others = {offer.version.rpartition(":")[2] for offer in offers if re.fullmatch(pattern, offer.name)}
    else:
        flavour = re.sub(r"^[\d.+-]+", "", kernel.release)
        names = {
            offer.name for offer in offers if re.fullmatch(rf"linux-headers-[\d.+-]+{re.escape(flavour)}", offer.name)
        }
        found = next((name for name in names if name == f"linux-headers-{kernel.release}"), None)
        others = {name.removeprefix("linux-headers-") for name in names}
    if found:
        return found
    role = "is running" if kernel.release == system.running.release else "boots next"
    offered = f" They have headers for {listed(sorted(others, key=numeric)[-3:])}." if others else ""
    raise Refused(
        f"Kernel {kernel.release} {role}, and the repositories have no headers for it, so no module can be built."
        f"{offered} Boot a kernel that has headers first, as gpu_maintain can: a setup never upgrades the kernel."
    )


def _rpm_for(kernel: Kernel, pattern: str, offers: Sequence[Package]) -> str | None:
    for offer in offers:
        version = offer.version.rpartition(":")[2]
        # The release of a kernel with 64 KiB pages ends in "+64k".
        same_kind = ("64k" in offer.name) == kernel.release.endswith("+64k")
        if re.fullmatch(pattern, offer.name) and kernel.release.startswith(f"{version}.") and same_kind:
            return f"{offer.name}-{version}"
    return None
