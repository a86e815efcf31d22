"""What the operator asks to be handed to workloads."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...._host.model.errors import Refused
from ...._host.model.values import choice, is_unset, items, shown, structure, switch
from ...driver.model.wanted import WantedDriver, parse_driver

ENVIRONMENT, CONTAINERS, CDI, SLURM = "environment", "containers", "cdi", "slurm"
RUNTIMES = ("docker", "containerd", "podman")
GRES_CONF = "/etc/slurm/gres.conf"
# The toolkit comes from the driver's repository, so these options of the driver serve for it too.
REPOSITORY_OPTIONS = ("repository_url", "repository_key_url", "repository_key_fingerprint", "proxy", "lock_timeout")
_MAX_PYTORCH_ENVIRONMENTS = 32

# What a host keeps current: each resource's settings, by its name.
Tracked = Mapping[str, Mapping[str, Any]]


@dataclass(frozen=True)
class WantedContainers:
    # None: the one that is installed.
    runtimes: tuple[str, ...] | None = None
    toolkit_version: str | None = None
    repository: WantedDriver = field(default_factory=WantedDriver)
    # The same run pins the driver, before a repository is added for the toolkit.
    pins_driver: bool = False


@dataclass(frozen=True)
class WantedHandover:
    # Settings by resource. None turns a resource off, and one that is not named stays as the host has it.
    files: Mapping[str, Mapping[str, Any] | None] = field(default_factory=dict)
    containers: WantedContainers | None = None
    remove_stale_cdi: bool = False
    pytorch_environments: tuple[str, ...] = ()

    def settings(self, resource: str, tracked: Tracked) -> Mapping[str, Any] | None:
        """A resource's settings once this request is met, or None if the host is not to have it."""
        if resource not in self.files:
            return tracked.get(resource)
        asked = self.files[resource]
        defaults = {"gres_conf": GRES_CONF, "types": {}} if resource == SLURM else {}
        return None if asked is None else {**defaults, **tracked.get(resource, {}), **asked}


def parse_handover(options: Mapping[str, object]) -> WantedHandover | None:
    """None if nothing is asked. Configuring a part turns it on, unless its `enabled` is false."""
    given = {name: value for name, value in options.items() if not is_unset(value)}
    slurm = parse_slurm(given.get("slurm_gres_conf"), given.get("slurm_types"))
    containers = _containers(given)
    files: dict[str, Mapping[str, Any] | None] = {}
    for role, resource, settings, configured in (
        (ENVIRONMENT, ENVIRONMENT, {}, False),
        (CONTAINERS, CDI, {}, containers.runtimes or containers.toolkit_version),
        (SLURM, SLURM, slurm, any(slurm.values())),
    ):
        enabled = switch(given.get(f"{role}_enabled"), f"gpu_{role}_enabled")
        if enabled is not None or configured:
            files[resource] = None if enabled is False else settings
    wanted = WantedHandover(
        files=files,
        containers=None if files.get(CDI) is None else containers,
        remove_stale_cdi=bool(switch(given.get("containers_remove_stale_cdi"), "gpu_containers_remove_stale_cdi")),
        pytorch_environments=parse_environments(given.get("pytorch_environments", []), "gpu_pytorch_environments"),
    )
    return None if wanted == WantedHandover() else wanted


def parse_slurm(gres_conf: object, types: object) -> dict[str, Any]:
    """The settings that are given."""
    settings: dict[str, Any] = {}
    if gres_conf is not None:
        settings["gres_conf"] = parse_path(gres_conf, "gpu_slurm_gres_conf")
    if types is not None:
        settings["types"] = parse_types(types, "gpu_slurm_types")
    return settings


def parse_types(value: object, name: str) -> dict[str, str]:
    value = structure(value, name)
    if not isinstance(value, Mapping):
        raise Refused(f"{name} is {shown(value)}. Use a mapping that renames types, such as {{h100_3g.40gb: half}}.")
    for old, new in value.items():
        # Slurm takes a number with a unit, such as 80g, for a count.
        if not re.fullmatch(r"(?!\d+[kmgtp]?$)\w[\w.+-]{0,63}", str(new), re.ASCII | re.I) or not isinstance(new, str):
            raise Refused(
                f"{name} renames {shown(old)} to {shown(new)}. Use up to 64 letters, digits and _.+- that do not "
                "read as a number."
            )
    return {str(old).strip().lower(): str(new) for old, new in value.items()}


def parse_environments(value: object, name: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(parse_path(each, name) for each in items(value, name, _MAX_PYTORCH_ENVIRONMENTS)))


def _containers(given: Mapping[str, object]) -> WantedContainers:
    runtimes = None
    if (named := given.get("containers_runtimes")) is not None:
        name = "gpu_containers_runtimes"
        runtimes = tuple(dict.fromkeys(choice(each, name, RUNTIMES) for each in items(named, name)))
    repository = parse_driver({**{name: given.get(name) for name in REPOSITORY_OPTIONS}, "state": "present"})
    version = _toolkit_version(given.get("containers_toolkit_version"))
    return WantedContainers(runtimes, version, repository or WantedDriver(), "driver_version" in given)


def _toolkit_version(value: object) -> str | None:
    if value is None:
        return None
    found = re.fullmatch(r"v?([0-9]{1,3}\.[0-9]{1,3}\.[0-9]{1,3})(-1)?", str(value).strip())
    if not found:
        raise Refused(f'gpu_containers_toolkit_version is {shown(value)}. Use all three numbers, such as "1.20.1".')
    return found[1]


def parse_path(value: object, name: str) -> str:
    text = value.strip() if isinstance(value, str) else ""
    if not (text.startswith("/") and text.isprintable() and text.strip("/.") and len(text) < 1000):
        raise Refused(f"{name} has {shown(value)}. Use an absolute path on the host.")
    return posixpath.normpath(text)
