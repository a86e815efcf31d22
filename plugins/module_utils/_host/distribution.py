"""Which distribution a host runs, and what it has installed. No package manager runs for that."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import replace

from . import dpkg, rpm
from .machine import Machine
from .model.packages import Installed, Package, matcher
from .model.system import Distribution
from .model.versions import numeric
from .pins import locked_by_others
from .recording import recorded

_RPM_KINDS, _DEB_KINDS = {"rhel", "amzn", "fedora"}, {"ubuntu", "debian"}


def _os_release(machine: Machine) -> tuple[dict[str, str], set[str]]:
    """Its fields, and the systems that this one is or is like."""
    fields = dict(re.findall(r"^(\w+)=[\"']?([^\"'\n]*)", machine.read("/etc/os-release") or "", re.M))
    kinds = {fields.get("ID", ""), *fields.get("ID_LIKE", "").split()}
    # Oracle Linux is a rebuild of RHEL that says only that it is like Fedora.
    return fields, kinds | {"rhel"} if fields.get("PLATFORM_ID", "").startswith("platform:el") else kinds


def is_known_system(machine: Machine) -> bool:
    return bool(_os_release(machine)[1] & (_RPM_KINDS | _DEB_KINDS))


@recorded("distribution")
def read_distribution(machine: Machine) -> Distribution:
    fields, kinds = _os_release(machine)
    version = fields.get("VERSION_ID", "")
    family = folder = None
    if kinds & _RPM_KINDS and machine.which("dnf"):
        family = "rpm"
        stem = next((kind for kind in ("amzn", "rhel") if kind in kinds), None)
        folder = stem and f"{stem}{version.partition('.')[0]}"
    elif kinds & _DEB_KINDS and machine.which("apt-get"):
        family = "ubuntu" if "ubuntu" in kinds else "debian"
        folder = f"{family}{version.replace('.', '')}" if fields.get("ID") == family else None
    return Distribution(fields.get("PRETTY_NAME") or "this system", family, folder, os.uname().machine)


def installed_versions(machine: Machine, distribution: Distribution, names: Sequence[str] = ()) -> dict[str, str]:
    """Of these packages, or of all, as apt and dnf write them. Of several versions, it has the newest."""
    if distribution.family == "rpm":
        query = ["rpm", "--query", "--nodigest", "--nosignature", *["--all"] * (not names), "--queryformat"]
        query.append(r"installed %{NAME} %{ARCH} %{EPOCHNUM}:%{VERSION}-%{RELEASE}\n")
    else:
        query = ["dpkg-query", "--show", r"--showformat=${db:Status-Status} ${Package} ${Architecture} ${Version}\n"]
    rows = re.findall(r"^installed (\S+) (\S+) (\S+)", machine.run([*query, *names]).stdout, re.M)
    rows.sort(key=lambda row: numeric(row[2]))
    return {name + ":i386" * (architecture == "i386"): version for name, architecture, version in rows}


def read_packages(machine: Machine, distribution: Distribution, globs: Sequence[str]) -> tuple[Package, ...]:
    """The installed ones whose names match."""
    if distribution.family is None:
        return ()
    if distribution.family == "rpm":
        locked = locked_by_others(machine)
        found = tuple(replace(each, held=rpm.is_locked(each, locked)) for each in rpm.named(machine, globs))
    else:
        found = dpkg.read_installed(machine, distribution.family, matcher(globs)).packages
    plain = (Package(each.name, each.version, configured=each.configured, held=each.held) for each in found)
    return tuple(sorted(plain, key=lambda package: package.name))


@recorded("installed")
def read_installed(machine: Machine, distribution: Distribution) -> Installed:
    if distribution.family is None:
        return Installed()
    if distribution.family == "rpm":
        return rpm.read_installed(machine)
    return dpkg.read_installed(machine, distribution.family)
