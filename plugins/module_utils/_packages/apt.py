"""apt, on Ubuntu and Debian."""

from __future__ import annotations

import contextlib
import hashlib
import re
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from .._host import dpkg
from .._host.distribution import installed_versions
from .._host.kernels import next_release, running_release
from .._host.machine import Completed
from .._host.model.errors import GpufleetError, Refused
from .._host.model.packages import Package, matcher
from .apt_updates import EVERYTHING, AptUpdates
from .manager import QUERY_TIMEOUT, TRANSACTION_TIMEOUT, PackageManager
from .model import PackageChange, PackageRequest, Target, Upgrade, Withheld
from .output import telling_lines
from .repository import Repository

_SOURCE_FILE = "/etc/apt/sources.list.d/gpufleet-nvidia.list"
_PASSWORD_FILE = "/etc/apt/auth.conf.d/gpufleet-nvidia.conf"
_MIRROR_KEYRING = "/usr/share/keyrings/gpufleet-nvidia.gpg"
# apt refuses a repository that is listed twice with different keyrings, so this is the path that cuda-keyring uses.
_NVIDIA_KEYRING = "/usr/share/keyrings/cuda-archive-keyring.gpg"
# Ubuntu has thousands of these, so only those of the host's own kernels are looked at.
_OF_ONE_KERNEL = re.compile(r"linux-(image|objects|signatures|modules-nvidia).*-\d+\.\d+\.\d+-")
# A pin to this version keeps a package from being installed.
_NO_VERSION = "0"
_ERRORS = r"^(E|Err|dpkg|Error!?)[: ]|Depends:|Conflicts:|Breaks:|returned error|trying to overwrite"


class Apt(PackageManager):
    # It holds until the lists or the host's packages change.
    _known_updates: AptUpdates | None = None

    def has_source(self, address: str) -> bool:
        listing = self._apt("apt-get", "indextargets", "--no-release-info", "--format", "$(URI)")
        # apt shortens file:///srv to file:/srv.
        return address.replace("file:///", "file:/") in listing.stdout.replace("file:///", "file:/")

    def try_repository(self, repository: Repository) -> None:
        self.trial = repository
        self._stage_sources()
        if repository.url.user is not None:
            passwords = self.machine.read("/etc/apt/auth.conf") or ""
            self.stage("auth.conf", f"{_password_line(repository)}{passwords}", private=True)

    def add_repository(self) -> None:
        if repository := self.trial:
            keyring = _NVIDIA_KEYRING if repository.is_official else _MIRROR_KEYRING
            self.machine.write(keyring, repository.key)
            if repository.url.user is not None:
                self.machine.write(_PASSWORD_FILE, _password_line(repository), private=True)
            self.machine.write(
                _SOURCE_FILE, f"# Added by gpufleet.nvidia, format 1.\n{_source_line(repository, keyring)}"
            )
            self.trial = None
            self._stage_sources()

    def drop_repository(self) -> None:
        self.machine.remove(_SOURCE_FILE)
        self.machine.remove(_PASSWORD_FILE)

    def offers(self) -> tuple[tuple[Package, ...], tuple[str, ...]]:
        trouble, kernels = self._refresh(), (running_release(self.machine), next_release(self.machine))
        packages = self._show(
            lambda name: dpkg.is_relevant(name) and (name.endswith(kernels) or not _OF_ONE_KERNEL.match(name))
        )
        return packages, trouble

    def offers_named(self, globs: Sequence[str], *, refresh: bool) -> tuple[tuple[Package, ...], tuple[str, ...]]:
        trouble = self._refresh() if refresh else ()
        return self._show(matcher(globs)), trouble

    def _refresh(self) -> tuple[str, ...]:
        lists = self.scratch / "lists"
        if not lists.exists():
            # Starting from the host's lists saves downloads, and serves for a repository that does not answer.
            (lists / "partial").mkdir(parents=True)
            # That of a file: repository is a link into it, and apt makes it again.
            for path in filter(self.machine.is_sealed, self.machine.glob("/var/lib/apt/lists/*_*")):
                with contextlib.suppress(FileNotFoundError):  # An update of the host's own is under way.
                    shutil.copy2(self.machine.sealed(path), lists)
        update, self._known_updates = self._apt("apt-get", "update"), None
        trouble = re.findall(r"^[EW]: (Failed to fetch .*|.*not signed.*|Conflicting .*)", update.stderr, re.M)
        if update.rc and not trouble:
            trouble = telling_lines(update.stderr, "^E: ").splitlines() or [f"It exited with {update.rc}."]
        return tuple(f"apt could not refresh a repository: {' '.join(line.split())}" for line in trouble[:3])

    def offers_for(self, release: str) -> tuple[Package, ...]:
        return self._show(lambda name: dpkg.is_relevant(name) and name.endswith(release))

    def simulate_upgrade(self, upgrade: Upgrade) -> tuple[PackageChange, ...]:
        return self._simulate_upgrade(self._upgrade_command(upgrade))

    def withheld(self, upgrade: Upgrade, changes: Sequence[PackageChange]) -> tuple[Withheld, ...]:
        return tuple(self._stage_upgrade(upgrade).withheld(upgrade, changes))

    def upgrade(self, upgrade: Upgrade, *, download_only: bool = False) -> None:
        options = ("--download-only", "--option=Debug::NoLocking=true") * download_only
        done = self._apt("apt-get", "--yes", *options, *self._upgrade_command(upgrade), timeout=TRANSACTION_TIMEOUT)
        self._known_updates = self._known_updates if download_only else None
        self._check(done, "download the updates" if download_only else "finish the updates")

    def simulate(self, request: PackageRequest) -> tuple[PackageChange, ...]:
        done = self._install(request, "--simulate", timeout=QUERY_TIMEOUT)
        if done.rc:
            raise Refused(f"apt cannot make the change:\n{telling_lines(done.stdout + done.stderr, _ERRORS)}")
        return parse_simulation(done.stdout)

    def download(self, request: PackageRequest) -> None:
        # It writes to the scratch folder only. Taking dpkg's lock would fail after an interrupted run.
        done = self._install(request, "--download-only", "--option=Debug::NoLocking=true")
        self._check(done, "download the packages")

    def fetch(self, packages: Sequence[Package], folder: Path) -> None:
        done = self._apt("apt-get", "download", *(f"{each.name}={each.version}" for each in packages), cwd=folder)
        self._check(done, "download the installed packages, for the way back")
        index = []
        for download in sorted(folder.glob("*.deb")):
            file = download.rename(folder / download.name.replace("%", "_"))
            fields = self.run(["dpkg-deb", "--field", str(file)]).check().stdout.rstrip()
            digest = hashlib.sha256(file.read_bytes()).hexdigest()
            index.append(f"{fields}\nFilename: {file.name}\nSize: {file.stat().st_size}\nSHA256: {digest}\n")
        (folder / "Packages").write_text("\n".join(index), encoding="utf-8")

    def use_cached(self, folder: Path) -> tuple[Package, ...]:
        self.cached_packages = folder
        self._stage_sources()
        index = dpkg.stanzas((folder / "Packages").read_text(encoding="utf-8"))
        return tuple(dpkg.to_package(fields, self.distribution.family or "") for fields in index)

    def transact(self, request: PackageRequest) -> None:
        self._known_updates = None
        self._check(self._install(request), "finish the transaction")
        if request.pin_name and request.install and request.remove:
            # dpkg does not unpack a file that a split-off package has taken over, though that one then goes with it.
            self._check(self._install(replace(request, remove=()), "--reinstall"), "finish the transaction")

    def write_pin(self, pin: Mapping[str, str]) -> None:
        if pin:
            self.machine.write(dpkg.PIN_FILE, dpkg.render_pin(pin))
        else:
            self.machine.remove(dpkg.PIN_FILE)

    def hold(self, packages: Sequence[Package], target: Target | None) -> None:
        """A pin fixes a version, but only a hold keeps a package from being removed to make room for another."""
        if names := [package.name for package in packages if not package.held]:
            self.wait_for_lock()
            self.run(["apt-mark", "hold", *names]).check()

    def release(self, names: Sequence[str]) -> None:
        if names:
            self.wait_for_lock()
            self.run(["apt-mark", "unhold", *names]).check()

    def finish_interrupted(self) -> None:
        # If a package still fails to configure, the transaction that follows replaces it or reports it.
        self.run(["dpkg", "--configure", "--pending", "--force-confdef", "--force-confold"], TRANSACTION_TIMEOUT)

    def _show(self, is_wanted: Callable[[str], object]) -> tuple[Package, ...]:
        wanted = sorted(filter(is_wanted, self._apt("apt-cache", "pkgnames").check().stdout.split()))
        shown = self._apt("apt-cache", "show", *wanted).stdout if wanted else ""
        family = self.distribution.family or ""
        # What has no file is only installed.
        return tuple(
            dpkg.to_package(fields, family) for fields in dpkg.stanzas(shown, is_wanted) if "Filename" in fields
        )

    def _upgrade_command(self, upgrade: Upgrade) -> list[str]:
        """Neither command removes a package, or moves one that is held."""
        updates = self._stage_upgrade(upgrade)
        if not upgrade.security_only:
            return list(EVERYTHING)
        return ["install", "--only-upgrade", "--no-remove", *updates.fixed_by(self._simulate_upgrade(EVERYTHING))]

    def _stage_upgrade(self, upgrade: Upgrade) -> AptUpdates:
        if self._known_updates is None:
            self._stage_pin({})
            self._known_updates = AptUpdates(self._apt, list(installed_versions(self.machine, self.distribution)))
        pin = {name: version or _NO_VERSION for name, version in upgrade.frozen.items()}
        self._stage_pin(pin, self._known_updates.barring_pin())
        return self._known_updates

    def _simulate_upgrade(self, command: Sequence[str]) -> tuple[PackageChange, ...]:
        done = self._apt("apt-get", "--simulate", *command)
        if done.rc:
            raise Refused(f"apt cannot make the updates:\n{telling_lines(done.stdout + done.stderr, _ERRORS)}")
        return parse_simulation(done.stdout)

    def _stage_pin(self, pin: Mapping[str, str], more: str = "") -> None:
        # apt reads this file before preferences.d, so it overrides every other pin, our earlier one included.
        self.stage("preferences", f"{dpkg.render_pin(pin)}{more}\n{self.machine.read('/etc/apt/preferences') or ''}")

    def _stage_sources(self) -> None:
        # Of two sources that have a package, apt asks the first.
        lines = [f"deb [trusted=yes] file:{self.cached_packages} ./"] if self.cached_packages else []
        lines.append(self.machine.read("/etc/apt/sources.list") or "")
        if self.trial:
            lines.append(_source_line(self.trial, str(self.stage("keyring.gpg", self.trial.key))))
        self.stage("sources.list", "\n".join(lines))

    def _install(self, request: PackageRequest, *options: str, timeout: float = TRANSACTION_TIMEOUT) -> Completed:
        self._stage_pin(request.pin)
        packages = [f"{name}={version}" if version else name for name, version in request.install.items()]
        return self._apt(
            *("apt-get", "install", "--yes", "--purge", "--no-install-recommends", *options),
            # The plan has checked that only its own packages need these.
            *("--allow-downgrades", "--allow-change-held-packages"),
            *["--mark-auto"] * request.automatic,
            *packages,
            *(f"{name}-" for name in request.remove),
            timeout=timeout,
        )

    def _apt(self, program: str, *arguments: str, timeout: float = QUERY_TIMEOUT, cwd: Path | None = None) -> Completed:
        # apt downloads as a user of its own.
        self.scratch.chmod(0o755)
        (self.scratch / "cache/archives/partial").mkdir(parents=True, exist_ok=True)
        settings = {
            "DPkg::Lock::Timeout": self.access.lock_timeout,
            "DPkg::Use-Pty": "false",
            "APT::Get::AutomaticRemove": "false",
            "Acquire::Languages": "none",
            # Phasing goes by the machine's ID, and would give a canary other packages than the fleet.
            "APT::Get::Always-Include-Phased-Updates": "true",
        }
        folders = {"Dir::State::lists": "lists", "Dir::Cache": "cache", "Dir::Etc::preferences": "preferences"}
        folders.update({"Dir::Etc::sourcelist": "sources.list", "Dir::Etc::netrc": "auth.conf"})
        settings.update((key, self.scratch / name) for key, name in folders.items() if (self.scratch / name).exists())
        if "--simulate" in arguments:
            settings["Dir::Log::Planner"] = ""
        text = "".join(f'{key} "{value}";\n' for key, value in settings.items())
        text += 'Dir::Cache::archives "archives/";\nDir::Cache::pkgcache "pkgcache.bin";\n'
        text += 'DPkg::Options { "--force-confdef"; "--force-confold"; };\n'
        # These hooks tell the host that its own lists are fresh.
        text += "".join(
            f"#clear APT::Update::{hook};\n" for hook in ("Pre-Invoke", "Post-Invoke", "Post-Invoke-Success")
        )
        return self.run([program, "--config-file", str(self.stage("apt.conf", text)), *arguments], timeout, cwd)

    def _check(self, done: Completed, aim: str) -> None:
        if done.rc:
            # What a package's script said comes just before dpkg's report that it failed.
            script, failed, rest = done.stderr.partition("dpkg: error processing")
            said = script.splitlines()[-4:] if failed else []
            lines = telling_lines(failed + rest if failed else done.stdout + done.stderr, _ERRORS)
            raise GpufleetError("\n".join([f"apt could not {aim}:", *filter(None, said), lines]))


def parse_simulation(output: str) -> tuple[PackageChange, ...]:
    lists = re.findall(
        r"^The following (?:held packages will be changed|packages will be DOWNGRADED):\n((?: .*\n)+)", output, re.M
    )
    forced = set(" ".join(lists).split())
    changes: dict[str, PackageChange] = {}
    for verb, name, before, after in re.findall(
        r"^(Inst|Conf|Remv|Purg) (\S+)(?: \[([^\s\]]+)\])?(?: \((\S+))?", output, re.M
    ):
        if verb == "Conf":
            # Configured without being unpacked: an interrupted run left it half done.
            changes.setdefault(name, PackageChange(name, after, after))
        elif before or after:
            changes[name] = PackageChange(name, before or None, after or None, name in forced)
    return tuple(sorted(changes.values(), key=lambda change: change.name))


def _source_line(repository: Repository, keyring: str) -> str:
    return f"deb [signed-by={keyring}] {repository.url}/ /\n"


def _password_line(repository: Repository) -> str:
    url = repository.url
    return f"machine {url} login {url.user} password {url.password or ''}\n"
