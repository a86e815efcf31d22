"""What dpkg has installed and what apt is told to keep, read from their files without running either."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping

from .machine import Machine
from .model.packages import NAME_PARTS, Installed, Package

# apt takes the first pin that matches, whatever its priority, so this file must sort first.
PIN_FILE = "/etc/apt/preferences.d/00-gpufleet-nvidia-driver.pref"
# Lambda gives its whole repository 1001, and a tie goes to the higher version.
_PRIORITY = 1002
_PIN_HEADER = "# Managed by gpufleet.nvidia, format 1. To move the driver, change gpu_driver_version.\n"
_RELEVANT = re.compile(
    "|".join((*NAME_PARTS, "^linux-(image|headers|modules-extra)-", r"^(dkms|gcc-\d+|nvlsm|infiniband-diags)$"))
)
_UNFINISHED = re.compile(r"^Status: .* (half-installed|unpacked|half-configured|triggers-\w+)$", re.M)


def is_relevant(name: str) -> bool:
    return _RELEVANT.search(name) is not None


def read_installed(machine: Machine, family: str, is_wanted: Callable[[str], object] = is_relevant) -> Installed:
    status = machine.read("/var/lib/dpkg/status") or ""
    # dpkg merges its journal into the status file only when it ends in good order.
    journal = [machine.read(path) or "" for path in machine.glob("/var/lib/dpkg/updates/[0-9]*")]
    records = stanzas("\n\n".join([status, *journal]), is_wanted)
    latest = {(each["Package"], each.get("Architecture")): each for each in records}
    return Installed(
        packages=tuple(
            to_package(fields, family)
            for fields in latest.values()
            if not fields.get("Status", "").endswith(("not-installed", "config-files"))
        ),
        pin=parse_pin(machine.read(PIN_FILE) or ""),
        interrupted=bool(journal or _UNFINISHED.search(status)),
    )


def stanzas(text: str, is_wanted: Callable[[str], object] = is_relevant) -> Iterator[dict[str, str]]:
    """The fields of each relevant package in dpkg's status file or the output of `apt-cache show`."""
    for stanza in text.split("\n\n"):
        name = re.search(r"^Package: (\S+)", stanza, re.M)
        if name and is_wanted(name[1]):
            yield dict(re.findall(r"^([\w-]+): (.*)", stanza, re.M))


def to_package(fields: Mapping[str, str], family: str) -> Package:
    def relations(name: str) -> list[str]:
        return [relation.strip() for relation in fields.get(name, "").split(",") if relation.strip()]

    status = fields.get("Status", "installed").split()
    serves = re.search(r"nvidia-kernel-common\S* \(>= ([\d.]+)", fields.get("Depends", ""))
    return Package(
        name=fields["Package"] + (":i386" if fields.get("Architecture") == "i386" else ""),
        version=fields.get("Version", ""),
        source=_source(fields, family),
        depends=frozenset(relation.split()[0] for relation in relations("Depends") if "|" not in relation),
        provides=frozenset(relation.split()[0] for relation in relations("Provides")),
        conflicts=frozenset(relation for relation in relations("Conflicts") if "(" not in relation),
        serves=serves[1] if serves and fields["Package"].startswith("linux-modules-") else None,
        configured=status[-1] in ("installed", "triggers-pending", "triggers-awaited"),
        held=status[0] == "hold",
    )


def render_pin(pin: Mapping[str, str], header: str = _PIN_HEADER) -> str:
    def stanza(names: list[str], version: str, priority: int) -> str:
        every_architecture = " ".join(f"{name}:any" for name in names)
        return f"\nPackage: {every_architecture}\nPin: version {version}\nPin-Priority: {priority}\n"

    names = sorted(pin)
    kept = (stanza([name for name in names if pin[name] == each], each, _PRIORITY) for each in sorted({*pin.values()}))
    # Without the last stanza, apt takes the newest version once the pinned one has left the repository.
    return header + "".join(kept) + (stanza(names, "*", -1) if names else "")


def parse_pin(text: str) -> dict[str, str]:
    found = re.findall(rf"^Package: (.*)\nPin: version (\S+)\nPin-Priority: {_PRIORITY}$", text, re.M)
    return {name.removesuffix(":any"): version for names, version in found for name in names.split()}


def _source(fields: Mapping[str, str], family: str) -> str:
    """Sources share names and dpkg does not record an origin, but each source has its own kind of revision."""
    if family == "debian":
        # NVIDIA's packages before 550 name Debian's maintainers too. Once installed, they pass for Debian's.
        in_flat_repository = fields.get("Filename", "").startswith("./")
        return "debian" if "debian.org" in fields.get("Maintainer", "") and not in_flat_repository else "nvidia"
    revision = fields.get("Version", "").rpartition("-")[2]
    if "lambda" in revision:
        return "lambda"
    in_archive = re.match(r"pool/(restricted|multiverse|universe)/", fields.get("Filename", ""))
    if in_archive or "-server" in fields["Package"] or not re.fullmatch(r"\d+(ubuntu1)?", revision):
        return "ubuntu"
    return "nvidia"
