"""How a host reaches its repositories."""

from __future__ import annotations

from dataclasses import dataclass, field

DEFAULT_LOCK_TIMEOUT = 600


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
