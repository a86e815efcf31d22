"""What the steps of a handover do."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from ...._packages.model import PackageRequest


@dataclass(frozen=True)
class WriteFiles:
    # Text by path. None removes the file.
    contents: Mapping[str, str | None]
    # They are the operator's files too, and were read byte for byte.
    shared: bool = False


@dataclass(frozen=True)
class MakeDeviceFiles:
    capabilities: tuple[str, ...]


@dataclass(frozen=True)
class GenerateCdi:
    pass


@dataclass(frozen=True)
class Track:
    """Note a resource's settings on the host. None stops keeping it current."""

    settings: Mapping[str, object] | None


@dataclass(frozen=True)
class InstallToolkit:
    request: PackageRequest


@dataclass(frozen=True)
class ConfigureRuntime:
    name: str
    restart: bool
