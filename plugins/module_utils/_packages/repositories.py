"""The way to a host's repositories: its package manager, which starts only when something is asked of it."""

from __future__ import annotations

import functools
import shutil
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from .._host.machine import Machine
from .._host.model.errors import GpufleetError
from .._host.model.secrecy import require_sent
from .._host.model.system import Distribution
from .model import RepositoryAccess

if TYPE_CHECKING:
    from .manager import PackageManager


class Repositories:
    """Owns the package manager's scratch folder, which exists only once something has been asked."""

    def __init__(self, machine: Machine, distribution: Distribution, access: RepositoryAccess) -> None:
        self.machine = machine
        self.distribution = distribution
        self.access = access
        self._scratch: Path | None = None

    def __enter__(self) -> Repositories:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if self._scratch:
            shutil.rmtree(self._scratch, ignore_errors=True)
        if isinstance(error, OSError):
            # Most likely the disk is full.
            raise GpufleetError(f"The driver's packages cannot be worked on: {error}.") from error

    @functools.cached_property
    def manager(self) -> PackageManager:
        # Every import costs every host at every run, so what few runs need waits until then.
        from .apt import Apt
        from .dnf import Dnf

        urls = (self.access.repository_url, self.access.repository_key_url, self.access.proxy)
        require_sent(*(url.whole for url in urls if url))
        # A driver is most of a gigabyte, and /tmp may be in memory.
        self._scratch = Path(tempfile.mkdtemp(prefix="gpufleet-", dir=self.machine.sealed("/var/tmp")))
        kind = Dnf if self.distribution.family == "rpm" else Apt
        return kind(self.machine, self.distribution, self.access, self._scratch)
