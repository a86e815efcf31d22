"""A host's updates with dnf: the release that they come from, and why some are left out."""

from __future__ import annotations

import fnmatch
import functools
import re
from collections.abc import Callable, Iterator, Sequence

from .._host import rpm
from .._host.distribution import installed_versions
from .._host.machine import Completed, Machine
from .._host.model.errors import Refused
from .._host.model.system import Distribution
from .._host.model.versions import numeric, upstream_of
from .model import FROZEN, PackageChange, Upgrade, Withheld
from .output import telling_lines

_RELEASE_FILE = "/etc/dnf/vars/releasever"
_RELEASE_PACKAGE = "system-release"
# NVIDIA's plugin hides each kernel that has no precompiled module yet.
_UNFILTERED = ("--disableplugin=versionlock", "--disableplugin=nvidia", "--disableexcludes=all")
_NVIDIA_PLUGINS = {"dnf-plugin-nvidia", "python3-dnf-plugin-nvidia"}
_LOCK = re.compile(r"^!?(?:\d+:)?([^#\s]+)-[^-\s]+-[^-\s]+$", re.M)
_NO_ADVISORIES = "so it cannot be told whether they fix security holes. To get them, set gpu_maintain_upgrade to all."


def upgrade_command(upgrade: Upgrade, *, best: bool = False) -> list[str]:
    """With --nobest, what depends on a kept package is passed over, and does not stop the rest."""
    frozen = (f"--exclude={name}" for name in sorted(upgrade.frozen))
    return ["upgrade", "--best" if best else "--nobest", *["--security"] * upgrade.security_only, *frozen]


class DnfUpdates:
    def __init__(self, dnf: Callable[..., Completed], machine: Machine, distribution: Distribution) -> None:
        self._dnf, self._machine, self._distribution = dnf, machine, distribution

    def find_release(self) -> tuple[str | None, tuple[Withheld, ...]]:
        """The later release to take the updates from, if there is one. Otherwise, what keeps the host from it.

        Amazon Linux has a frozen repository for each dated release. On any system, a file may name a release.
        """
        named, folder = self._machine.value(_RELEASE_FILE), self._distribution.folder or ""
        major, is_dated = re.sub(r"\D", "", folder), folder.startswith("amzn")
        rolling = "latest" if is_dated else major
        if not rolling or named in (rolling, major, f"{major}-stream") or not (named or is_dated):
            return None, ()
        own = named or upstream_of(self._installed.get(_RELEASE_PACKAGE, ""))
        query = ("--refresh", f"--releasever={rolling}", *_UNFILTERED, "--whatprovides", _RELEASE_PACKAGE)
        releases = (row[0] for row in self._query("%{version}", *query) if numeric(row[0]) >= numeric(own))
        newest = max(releases, key=numeric, default=None)
        if newest == own:
            return None, ()
        if newest and not named:
            return newest, ()
        later = f"{newest} is out" if newest else f"its repositories do not answer for the release '{rolling}'"
        why = f"The host is locked to release {own}{f' by {_RELEASE_FILE}' * bool(named)}, and {later}."
        return None, (Withheld("the packages of later releases", None, why, is_chosen=bool(named)),)

    def withheld(self, upgrade: Upgrade, changes: Sequence[PackageChange]) -> Iterator[Withheld]:
        after = {change.name: change.after for change in changes if change.after}

        def pending(*options: str) -> dict[str, str]:
            fields = "%{name} %{epoch}:%{version}-%{release} %{repoid}"
            rows = self._query(fields, "--upgrades", "--latest-limit=1", *_UNFILTERED, *options)
            return {name: source for name, version, source in rows if numeric(after.get(name, "")) < numeric(version)}

        left = pending()
        if upgrade.security_only and left:
            advising = {row[0] for row in self._query("%{repoid}", *_UNFILTERED, "--security")}
            fixes = pending("--security") if advising else {}
            for name, source in left.items():
                if not (source in advising or name in fixes or name in upgrade.frozen):
                    who = f"The repository {source} has no" if advising else "No repository of the host has"
                    why = f"{who} security advisories, {_NO_ADVISORIES}"
                    yield Withheld(name, self._installed.get(name), why, is_chosen=bool(advising))
            left = fixes
        problems = functools.cache(lambda: self._dnf("--assumeno", *upgrade_command(upgrade, best=True)).stderr)
        for name in left:
            if name in upgrade.frozen:
                yield Withheld(name, self._installed.get(name), FROZEN, is_chosen=True)
            elif setting := self._keeping(name):
                yield Withheld(name, self._installed.get(name), setting, is_chosen=True)
            else:
                yield self._passed_over(name, problems())

    def _passed_over(self, name: str, problems: str) -> Withheld:
        left = functools.partial(Withheld, name, self._installed.get(name))
        about = (each for each in re.split(r"Problem(?: \d+)?:", problems)[1:] if f" {name}-" in each)
        if (problem := next(about, None)) is None:
            if name.startswith("kernel") and self._installed.keys() & _NVIDIA_PLUGINS:
                return left("NVIDIA's plugin for dnf hides a kernel until it has a precompiled module.")
            return left("A repository's priority, or a plugin of dnf, passes their updates over.", is_chosen=True)
        said = " ".join(telling_lines(problem, r"requires|provides|conflicts|filtered out", most=3).split())
        return left(f"dnf keeps it back: {said}", is_chosen="exclude filtering" in problem)

    def _keeping(self, name: str) -> str | None:
        """The operator's own setting that keeps a package as it is."""
        machine = self._machine
        locks = _LOCK.findall(machine.read(rpm.lock_file(machine)) or "")
        if any(fnmatch.fnmatchcase(name, lock) for lock in locks):
            return "They are held with dnf versionlock."
        for path in ("/etc/dnf/dnf.conf", *machine.glob("/etc/yum.repos.d/*.repo")):
            excluded = " ".join(re.findall(r"^exclude(?:pkgs)? *=(.*)", machine.read(path) or "", re.M))
            if any(fnmatch.fnmatchcase(name, glob) for glob in excluded.replace(",", " ").split()):
                return f"{path} excludes them."
        return None

    @functools.cached_property
    def _installed(self) -> dict[str, str]:
        return installed_versions(self._machine, self._distribution)

    def _query(self, fields: str, *options: str) -> list[list[str]]:
        done = self._dnf("repoquery", "--queryformat", f"row {fields}", *options)
        if done.rc:
            raise Refused(f"dnf cannot list the host's updates:\n{telling_lines(done.stderr, '^Error')}")
        return [line.split()[1:] for line in done.stdout.splitlines() if line.startswith("row ")]
