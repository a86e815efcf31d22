"""dnf 4, on RHEL, Rocky Linux and Amazon Linux."""

from __future__ import annotations

import configparser
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import MappingProxyType

from .._host import rpm
from .._host.machine import Completed
from .._host.model.errors import GpufleetError, Refused
from .._host.model.packages import Installed, Package
from .._host.model.versions import branch_of
from .._host.pins import without_locks
from . import openpgp
from .dnf_updates import DnfUpdates, upgrade_command
from .manager import QUERY_TIMEOUT, TRANSACTION_TIMEOUT, PackageManager
from .model import PackageChange, PackageRequest, Target, Upgrade, Withheld
from .output import telling_lines
from .repository import Repository

_REPOSITORY_FILE = "/etc/yum.repos.d/gpufleet-nvidia.repo"
_KEY_FILE = "/etc/pki/rpm-gpg/RPM-GPG-KEY-gpufleet-nvidia"
_CACHE = "/var/cache/dnf"
_MODULE = "nvidia-driver"
# `dnf shell` reports these and still exits with 0. A repository that does not answer is only warned of.
_FAILURE = re.compile(
    r"^ ?(Error(?!: (Operation aborted|Failed to download metadata)|s during)|Problem|No match for)", re.M
)
# The package stays installed, and dnf exits with 0. A kernel's initramfs is made by such a script.
_FAILED_SCRIPT = re.compile(r"^Error in \S+ scriptlet", re.M)
_ERRORS = r"No space left|^(Error|Problem|No match for|Unable to find|All matches were|GPG check FAILED|- )|\[FAILED\]"
_RESOLVED = re.compile(r"^---> Package (\S+)\.(\w+) (\S+) will be (.+)$", re.M)


class Dnf(PackageManager):
    # Repositories whose driver packages are to be seen whichever module stream is enabled.
    _unfiltered: tuple[str, ...] = ()
    # The kept packages' files, by what would name them in a repository.
    _files: Mapping[str, str] = MappingProxyType({})

    def has_source(self, address: str) -> bool:
        files = configparser.ConfigParser(interpolation=None, strict=False)
        try:
            for path in self.machine.glob("/etc/yum.repos.d/*.repo"):
                files.read_string(self.machine.read(path) or "", path)
        except configparser.Error as error:
            raise Refused(
                f"A file in /etc/yum.repos.d cannot be read: {type(error).__name__}. Run `dnf repolist`."
            ) from None
        enabled = (each for each in files.values() if each.get("enabled", "1").lower() not in ("0", "false", "no"))
        return any(address in re.sub(r"(?<=://)[^/\s]*@", "", each.get("baseurl", "")) for each in enabled)

    def try_repository(self, repository: Repository) -> None:
        self.trial = repository
        key = self.stage("key.asc", openpgp.armor(repository.key))
        for path in self.machine.glob("/etc/yum.repos.d/*.repo"):
            if path != _REPOSITORY_FILE:
                self.stage(f"repos/{path.rpartition('/')[2]}", self.machine.read(path) or "", private=True)
        self.stage("repos/gpufleet-nvidia.repo", _repository_file(repository, str(key)), private=True)

    def add_repository(self) -> None:
        if repository := self.trial:
            self.machine.write(_KEY_FILE, openpgp.armor(repository.key))
            private = repository.url.user is not None
            self.machine.write(_REPOSITORY_FILE, _repository_file(repository, _KEY_FILE), private=private)
            self.trial = None

    def drop_repository(self) -> None:
        self.machine.remove(_REPOSITORY_FILE)

    def offers(self) -> tuple[tuple[Package, ...], tuple[str, ...]]:
        packages, trouble = self.offers_named(rpm.NAME_GLOBS, refresh=True)
        self._unfiltered = tuple(sorted({package.repository for package in packages if package.is_versioned}))
        return packages, trouble

    def offers_named(self, globs: Sequence[str], *, refresh: bool) -> tuple[tuple[Package, ...], tuple[str, ...]]:
        fields = "%{name} %{epoch}:%{version}-%{release} %{arch} %{repoid}"
        query = ("repoquery", *["--refresh"] * refresh, "--disable-modular-filtering", "--disableplugin=versionlock")
        done = self._dnf(*query, "--queryformat", f"offer {fields}", *globs)
        if done.rc:
            raise Refused(f"dnf cannot list what is on offer:\n{telling_lines(done.stderr, _ERRORS)}")
        rows = [line.split()[1:] for line in done.stdout.splitlines() if line.startswith("offer ")]
        packages = tuple(rpm.to_package(*row) for row in rows if row[2] != "src")
        trouble = re.findall(r"^Error: (Failed to download metadata.*)", done.stderr, re.M)
        trouble = trouble or re.findall(r"^Ignoring repositories: .*", done.stderr, re.M)
        return packages, tuple(f"dnf could not refresh a repository: {line}" for line in trouble[:3])

    def simulate(self, request: PackageRequest) -> tuple[PackageChange, ...] | None:
        if os.geteuid() != 0:
            return None
        done = self._shell(request, "--assumeno", "--verbose")
        output = done.stdout + done.stderr
        if done.rc or _FAILURE.search(output):
            raise Refused(f"dnf cannot make the change:\n{telling_lines(output, _ERRORS)}")
        return parse_simulation(output, rpm.read_installed(self.machine))

    def use_latest_release(self) -> tuple[Withheld, ...]:
        self.release_in_use, withheld = DnfUpdates(self._dnf, self.machine, self.distribution).find_release()
        return withheld

    def withheld(self, upgrade: Upgrade, changes: Sequence[PackageChange]) -> tuple[Withheld, ...]:
        return tuple(DnfUpdates(self._dnf, self.machine, self.distribution).withheld(upgrade, changes))

    def simulate_upgrade(self, upgrade: Upgrade) -> tuple[PackageChange, ...]:
        done = self._dnf("--assumeno", "--verbose", *upgrade_command(upgrade))
        output = done.stdout + done.stderr
        # It exits with 1 when it is told no.
        if done.rc and "Operation aborted" not in output:
            raise Refused(f"dnf cannot make the updates:\n{telling_lines(output, _ERRORS)}")
        return parse_simulation(output, rpm.read_installed(self.machine))

    def upgrade(self, upgrade: Upgrade, *, download_only: bool = False) -> None:
        options = ["--assumeyes", "--setopt=keepcache=true", *["--downloadonly"] * download_only]
        done = self._dnf(*options, *upgrade_command(upgrade), is_logged=True)
        if done.rc or _FAILED_SCRIPT.search(done.stdout + done.stderr):
            aim = "download" if download_only else "finish"
            raise GpufleetError(
                f"dnf could not {aim} the updates:\n{telling_lines(done.stdout + done.stderr, _ERRORS)}"
            )

    def download(self, request: PackageRequest) -> None:
        self._check(self._shell(request, "--assumeyes", "--downloadonly", is_logged=True), "download the packages")

    def fetch(self, packages: Sequence[Package], folder: Path) -> None:
        options = ["--assumeyes", "--downloadonly", f"--destdir={folder}", "--disableplugin=versionlock"]
        options += [f"--setopt={repository}.module_hotfixes=true" for repository in self._unfiltered]
        done = self._dnf(*options, "reinstall", *(_spec(each.name, each.version) for each in packages))
        self._check(done, "download the installed packages, for the way back")

    def use_cached(self, folder: Path) -> tuple[Package, ...]:
        self.cached_packages, files = folder, sorted(map(str, folder.glob("*.rpm")))
        packages = rpm.query(self.machine, "--package", *files)
        self._files = {_spec(package.name, package.version): file for package, file in zip(packages, files)}
        return packages

    def transact(self, request: PackageRequest) -> None:
        self._check(self._shell(request, "--assumeyes", is_logged=True), "finish the transaction")

    def write_pin(self, pin: Mapping[str, str]) -> None:
        path = rpm.lock_file(self.machine)
        if pin or self.machine.exists(path):
            self.machine.rewrite(path, rpm.render_locks(self.machine.read_exactly(path) or "", pin))

    def hold(self, packages: Sequence[Package], target: Target | None) -> None:
        """Enable the branch's module stream. Under any other, dnf does not see the locked packages."""
        settings = self.machine.read(f"/etc/dnf/modules.d/{_MODULE}.module") or ""
        enabled = next(iter(re.findall(r"^stream *= *(\S+)", settings, re.M)), None)
        stream = f"{branch_of(target.version)}-{'open' if target.flavour == 'open' else 'dkms'}" if target else None
        precompiled = any(package.is_module and "dkms" not in package.name for package in packages)
        if stream == enabled or precompiled or (stream and not self._has_stream(stream)):
            return
        if enabled:
            self._check(self._dnf("--assumeyes", "module", "reset", _MODULE, is_logged=True), "reset the module stream")
        if stream:
            done = self._dnf("--assumeyes", "module", "enable", f"{_MODULE}:{stream}", is_logged=True)
            self._check(done, f"enable the module stream {stream}")

    def release(self, names: Sequence[str]) -> None:
        """RPM has no holds."""

    def finish_interrupted(self) -> None:
        """RPM has no half-configured state."""

    def _has_stream(self, stream: str) -> bool:
        # A freeze has asked no repository, and leaves the stream as it is.
        return bool(self._unfiltered) and self._dnf("--quiet", "module", "list", f"{_MODULE}:{stream}").rc == 0

    def _shell(self, request: PackageRequest, *options: str, is_logged: bool = False) -> Completed:
        """Only the shell installs and removes in one transaction."""
        specs = [_spec(name, version) for name, version in request.install.items()]
        # dnf takes files only before any other command.
        files = [self._files[spec] for spec in specs if spec in self._files]
        others = [spec for spec in specs if spec not in self._files]
        lines = (("install", files), ("remove", request.remove), ("install", others))
        commands = [f"{verb} {' '.join(names)}" for verb, names in lines if names]
        script = self.stage("transaction", "\n".join([*commands, "run", ""]))
        settings = ["clean_requirements_on_remove=false", "install_weak_deps=false", "keepcache=true"]
        settings += [f"{repository}.module_hotfixes=true" for repository in self._unfiltered]
        if rpm.can_lock(self.machine):
            # The new locks apply already, and so do those of the host's other packages.
            locks = self.machine.read(rpm.lock_file(self.machine)) or ""
            locks = rpm.render_locks(without_locks(locks, request.pin_name) if request.pin_name else locks, request.pin)
            locks = "".join(line for line in locks.splitlines(keepends=True) if not line.startswith(request.unlock))
            shutil.copytree(self.machine.sealed("/etc/dnf/plugins"), self.scratch / "plugins", dirs_exist_ok=True)
            self.stage("plugins/versionlock.conf", f"[main]\nenabled=1\nlocklist={self.stage('locks', locks)}\n")
            settings.append(f"pluginconfpath={self.scratch / 'plugins'}")
        return self._dnf(
            *options, *(f"--setopt={each}" for each in settings), "shell", str(script), is_logged=is_logged
        )

    def _dnf(self, *arguments: str, is_logged: bool = False) -> Completed:
        """Only a run that `is_logged` writes to the host's history and logs."""
        cache = self.scratch / "cache"
        if not cache.exists():
            cache.mkdir()
            if os.geteuid() == 0 and self.machine.exists(_CACHE) and self.machine.is_sealed(_CACHE):
                skipped = shutil.ignore_patterns("packages", "*.pid")
                shutil.copytree(self.machine.sealed(_CACHE), cache, ignore=skipped, dirs_exist_ok=True)
        settings = [f"cachedir={cache}", "*.skip_if_unavailable=true"]
        if not is_logged:
            settings += [f"logdir={self.scratch}/log", f"persistdir={self.scratch}/state"]
        if self.trial:
            settings.append(f"reposdir={self.scratch}/repos")
        # That plugin writes to /var/cache/dnf, wherever the cache is.
        argv = [
            "dnf",
            "--disableplugin=generate_completion_cache",
            *[f"--releasever={self.release_in_use}"] * bool(self.release_in_use),
            *(f"--setopt={each}" for each in settings),
            *arguments,
        ]
        return self.run(argv, TRANSACTION_TIMEOUT if is_logged else QUERY_TIMEOUT)

    def _check(self, done: Completed, aim: str) -> None:
        output = done.stdout + done.stderr
        if done.rc or _FAILURE.search(output):
            raise GpufleetError(f"dnf could not {aim}:\n{telling_lines(output, _ERRORS)}")


def parse_simulation(output: str, installed: Installed) -> tuple[PackageChange, ...]:
    """From the resolver's log, which unlike the table has one package on each line."""
    before: dict[str, str] = {}
    after: dict[str, str] = {}
    lowered = set()
    for name, architecture, version, fate in _RESOLVED.findall(output):
        package = rpm.to_package(name, version if ":" in version else f"0:{version}", architecture)
        leaves = fate in ("erased", "upgraded", "downgraded", "obsoleted")
        (before if leaves else after)[package.name] = package.version
        if fate == "a downgrade":
            lowered.add(package.name)
            # Here the log leaves out what is replaced.
            present = installed.get(package.name)
            before.setdefault(package.name, present.version if present else "a later version")
    return tuple(
        PackageChange(name, before.get(name), after.get(name), name in lowered) for name in sorted({*before, *after})
    )


def _spec(name: str, version: str | None) -> str:
    if version is None:
        return name
    return f"{name.removesuffix('.i686')}-{version}.i686" if name.endswith(".i686") else f"{name}-{version}"


def _repository_file(repository: Repository, key: str) -> str:
    url = repository.url
    lines = ["# Added by gpufleet.nvidia, format 1.", "[gpufleet-nvidia]", "name=NVIDIA CUDA", f"baseurl={url}"]
    lines += ["enabled=1", "gpgcheck=1", f"gpgkey=file://{key}"]
    if url.user is not None:
        lines += [f"username={url.user}", f"password={url.password or ''}"]
    return "\n".join([*lines, ""])
