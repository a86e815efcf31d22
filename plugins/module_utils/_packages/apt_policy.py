"""Reads `apt-cache policy`: which later versions the repositories have of each installed package. Pure."""

from __future__ import annotations

import re
from dataclasses import dataclass

# apt gives these to a suite such as backports, whose versions are no updates.
_ON_REQUEST = ("1", "100")
_VERSION = re.compile(r"^ {5}(\S+) -?\d+(?: \(phased (\d+)%\))?\n((?: {7}.*\n)*)", re.M)


@dataclass(frozen=True)
class LaterVersion:
    version: str
    is_security_fix: bool
    # The share of all machines that are to have it by now, in percent.
    phase: int = 100


@dataclass(frozen=True)
class Policy:
    name: str
    installed: str
    # The version that the host's own priorities choose.
    candidate: str
    # The newest is first.
    later: tuple[LaterVersion, ...]

    def wanted(self, *, security_only: bool) -> LaterVersion | None:
        return next((each for each in self.later if each.is_security_fix or not security_only), None)

    def reaches(self, version: str | None, wanted: LaterVersion) -> bool:
        """A fix counts though a later update includes it."""
        return version in [each.version for each in self.later[: self.later.index(wanted) + 1]]


def security_sources(sources: str) -> set[str]:
    """`sources` is the output for no package."""
    return set(re.findall(r"^ *-?\d+ (.*)\n +release .*\b[an]=[^,\n]*-security\b", sources, re.M))


def parse_policies(output: str, sources: str) -> tuple[Policy, ...]:
    """Only those of the packages that have a later version."""
    of_security, policies = security_sources(sources), []
    tables = re.findall(r"^(\S+):\n +Installed: (\S+)\n +Candidate: (\S+)\n((?: .*\n)*?) \*\*\* ", output, re.M)
    for name, installed, candidate, table in tables:
        later = []
        for version, phase, places in _VERSION.findall(table):
            found = re.findall(r"^ +(-?\d+) (.*)", places, re.M)
            is_fix = any(source in of_security for _priority, source in found)
            if is_fix or version == candidate or any(priority not in _ON_REQUEST for priority, _source in found):
                later.append(LaterVersion(version, is_fix, int(phase or 100)))
        if later:
            policies.append(Policy(name, installed, candidate, tuple(later)))
    return tuple(policies)
