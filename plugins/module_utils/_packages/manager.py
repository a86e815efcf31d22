"""What apt and dnf have in common.

Each works on a scratch copy of the host's package lists. So a plan writes nothing that lasts, and a transaction runs
on the very lists that it was simulated on.
"""

from __future__ import annotations

import abc
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from .._host.machine import Completed, Machine, wait_for
from .._host.model.errors import GpufleetError
from .._host.model.packages import Package
from .._host.model.system import Distribution
from .._host.other_work import package_lock_holder
from .model import PackageChange, PackageRequest, RepositoryAccess, Target, Upgrade, Withheld
from .repository import Repository

QUERY_TIMEOUT = 900
# Killing a package manager leaves a mess, so this only catches one that will never finish.
TRANSACTION_TIMEOUT = 3 * 3600


class PackageManager(abc.ABC):
    def __init__(self, machine: Machine, distribution: Distribution, access: RepositoryAccess, scratch: Path) -> None:
        self.machine = machine
        self.distribution = distribution
        self.access = access
        self.scratch = scratch
        # A repository that the host lacks, and that only the scratch copy knows so far.
        self.trial: Repository | None = None
        # A folder that `fetch` has filled. Its packages are taken in place of the repositories' copies.
        self.cached_packages: Path | None = None
        # The release whose repositories are used, where that is not the host's own.
        self.release_in_use: str | None = None

    @abc.abstractmethod
    def has_source(self, address: str) -> bool:
        """Whether an enabled repository has this text in its address."""

    @abc.abstractmethod
    def try_repository(self, repository: Repository) -> None: ...

    @abc.abstractmethod
    def add_repository(self) -> None:
        """Give the host the repository on trial."""

    @abc.abstractmethod
    def drop_repository(self) -> None:
        """Take away the repository that we gave it, with its password."""

    @abc.abstractmethod
    def offers(self) -> tuple[tuple[Package, ...], tuple[str, ...]]:
        """Refresh the lists. Returns the relevant packages, and warnings about repositories that did not answer."""

    @abc.abstractmethod
    def offers_named(self, globs: Sequence[str], *, refresh: bool) -> tuple[tuple[Package, ...], tuple[str, ...]]:
        """As `offers`, for packages that are not the driver's. The first call must refresh the lists."""

    def offers_for(self, release: str) -> tuple[Package, ...]:
        """Those that `offers` has left out, since they are of a kernel that the host does not have."""
        return ()

    def use_latest_release(self) -> tuple[Withheld, ...]:
        """For a host whose repositories are frozen at one release. Returns what keeps it there. Call it first."""
        return ()

    @abc.abstractmethod
    def withheld(self, upgrade: Upgrade, changes: Sequence[PackageChange]) -> tuple[Withheld, ...]:
        """All that the repositories have for the host, and that it would still lack after these changes."""

    @abc.abstractmethod
    def simulate_upgrade(self, upgrade: Upgrade) -> tuple[PackageChange, ...]:
        """Call `offers` first."""

    @abc.abstractmethod
    def upgrade(self, upgrade: Upgrade, *, download_only: bool = False) -> None: ...

    @abc.abstractmethod
    def simulate(self, request: PackageRequest) -> tuple[PackageChange, ...] | None:
        """None if that takes root. Raises Refused with the package manager's reason."""

    @abc.abstractmethod
    def download(self, request: PackageRequest) -> None: ...

    @abc.abstractmethod
    def fetch(self, packages: Sequence[Package], folder: Path) -> None:
        """Download installed packages again, with their signatures checked."""

    @abc.abstractmethod
    def use_cached(self, folder: Path) -> tuple[Package, ...]:
        """Returns what it holds. Call `offers` before the next transaction."""

    @abc.abstractmethod
    def transact(self, request: PackageRequest) -> None: ...

    @abc.abstractmethod
    def write_pin(self, pin: Mapping[str, str]) -> None:
        """An empty pin removes ours."""

    @abc.abstractmethod
    def hold(self, packages: Sequence[Package], target: Target | None) -> None:
        """What keeps the installed set in place besides the pin."""

    @abc.abstractmethod
    def release(self, names: Sequence[str]) -> None:
        """Undo `hold`, as far as it keeps these packages from being upgraded."""

    @abc.abstractmethod
    def finish_interrupted(self) -> None: ...

    def lock_holder(self) -> int | None:
        return package_lock_holder(self.machine)

    def wait_for_lock(self) -> None:
        if not wait_for(lambda: self.lock_holder() is None, self.access.lock_timeout):
            pid = self.lock_holder()
            raise GpufleetError(
                f"{self.machine.value(f'/proc/{pid}/comm') or 'A process'} (pid {pid}) has held the package manager's "
                f"lock for {self.access.lock_timeout} s. Let it finish, or raise gpu_driver_lock_timeout."
            )

    def run(self, argv: Sequence[str], timeout: float = QUERY_TIMEOUT, cwd: Path | None = None) -> Completed:
        """Run without prompts, and with no password in the arguments or the output."""
        # needrestart would restart whatever uses a replaced library, which may be somebody's job.
        environment = {
            "DEBIAN_FRONTEND": "noninteractive",
            "NEEDRESTART_SUSPEND": "1",
            "APT_LISTCHANGES_FRONTEND": "none",
        }
        if proxy := self.access.proxy:
            environment.update(http_proxy=proxy.whole, https_proxy=proxy.whole)
        is_transaction = timeout == TRANSACTION_TIMEOUT
        done = self.machine.run(argv, timeout=timeout, environment=environment, cwd=cwd, starts_daemons=is_transaction)
        stdout, stderr = (re.sub(r"(?<=://)[^/\s]*@", "", text) for text in (done.stdout, done.stderr))
        return Completed(done.argv, done.rc, stdout, stderr)

    def stage(self, name: str, content: str | bytes, *, private: bool = False) -> Path:
        """Write a file of the scratch copy."""
        path = self.scratch / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.touch(mode=0o600)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        os.chmod(path, 0o600 if private else 0o644)
        return path
