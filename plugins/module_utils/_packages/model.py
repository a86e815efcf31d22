"""What is asked of a package manager, what it answers, and how it reaches the repositories."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

DEFAULT_LOCK_TIMEOUT = 600
# The cause of an update that is left out because `Upgrade.frozen` says so.
FROZEN = "They were to stay as they are."


@dataclass(frozen=True)
class Url:
    """Prints without its credentials."""

    public: str
    user: str | None = field(default=None, repr=False)
    password: str | None = field(default=None, repr=False)
    whole: str = field(default="", repr=False)

    def __str__(self) -> str:
        return self.public


@dataclass(frozen=True)
class RepositoryAccess:
    """What the operator has said of the way to the packages."""

    repository_url: Url | None = None
    repository_key_url: Url | None = None
    repository_key_fingerprint: str | None = None
    proxy: Url | None = None
    lock_timeout: int = DEFAULT_LOCK_TIMEOUT


@dataclass(frozen=True)
class PackageRequest:
    """What is asked of the package manager, as one transaction."""

    # Versions by name. None leaves the version to the package manager.
    install: Mapping[str, str | None] = field(default_factory=dict)
    remove: tuple[str, ...] = ()
    # The pin under which dependencies are resolved, and which stays afterwards.
    pin: Mapping[str, str] = field(default_factory=dict)
    # Packages whose locks are ours to move.
    unlock: tuple[str, ...] = ()
    # They count as dependencies, so the host may remove them once nothing needs them.
    automatic: bool = False
    # The pin of a part above the driver that `pin` takes the place of.
    pin_name: str | None = None


@dataclass(frozen=True)
class Upgrade:
    """The host's updates, as one transaction."""

    security_only: bool
    # Packages that stay as they are, with their versions. None: it is not installed.
    frozen: Mapping[str, str | None]


@dataclass(frozen=True)
class PackageChange:
    """One line of a simulated transaction. None means not installed."""

    name: str
    before: str | None
    after: str | None
    # It overrides a hold, or goes to a lower version.
    forced: bool = False


@dataclass(frozen=True)
class Withheld:
    """An update that was asked for, and that the transaction does not make."""

    name: str
    # None if it is not about one package.
    installed: str | None
    # Whole sentences.
    cause: str
    # Somebody has decided so, as with a hold. It is then reported, and does not fail the host.
    is_chosen: bool = False


@dataclass(frozen=True)
class Target:
    """The driver that a host is to end with."""

    version: str
    source: str
    flavour: str
    # Its modules are to come built and signed from Ubuntu's archive, and not from DKMS.
    prebuilt: bool = field(default=False, compare=False)

    @property
    def identity(self) -> tuple[str, str, str]:
        return self.version, self.source, self.flavour

    def __str__(self) -> str:
        return f"{self.version} ({self.flavour})"
