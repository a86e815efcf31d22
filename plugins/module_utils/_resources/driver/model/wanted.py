"""What the operator asks of the driver."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote, urlsplit

from ...._host.model.errors import Refused
from ...._host.model.values import choice, is_unset, shown, structure, switch, whole_number
from ...._host.model.versions import branch_of, is_version
from ...._packages.model import DEFAULT_LOCK_TIMEOUT, RepositoryAccess, Url

INSTALLED = "installed"
STATES = ("present", "absent")
SOURCES = ("nvidia", "ubuntu", "lambda", "debian")
FLAVOURS = ("open", "proprietary")
LONGEST_TIMEOUT = 7200
DEFAULT_FABRIC_TIMEOUT = 300

DRIVER_OPTIONS: dict[str, dict[str, Any]] = {
    # As a string, an unquoted 550.120 would arrive as "550.12".
    "version": {"type": "raw"},
    "state": {"type": "str", "choices": list(STATES)},
    "allow_downgrade": {"type": "raw"},
    "source": {"type": "str", "choices": list(SOURCES)},
    "kernel_module": {"type": "str", "choices": list(FLAVOURS)},
    "module_options": {"type": "raw"},
    "repository_url": {"type": "str", "no_log": True},
    "repository_key_url": {"type": "str", "no_log": True},
    "repository_key_fingerprint": {"type": "str", "no_log": False},
    "proxy": {"type": "str", "no_log": True},
    "lock_timeout": {"type": "int"},
    "fabric_timeout": {"type": "int"},
}

_VERSION_FORMS = 'Use an exact version such as "580.178.04", a branch such as "580", or "installed".'
_OPTION_NAME = re.compile(r"(?:(nvidia[a-z_-]*)\.)?([A-Za-z][A-Za-z0-9_]*)")
_OPTION_VALUE = re.compile(r"[A-Za-z0-9_.,:;=+/@-]{1,1000}")
_URL_TEXT = re.compile(r"[A-Za-z0-9._~:/@%+=,!*()\[\]-]{1,2000}")


@dataclass(frozen=True)
class ModuleOption:
    module: str
    name: str
    value: str


@dataclass(frozen=True)
class WantedDriver(RepositoryAccess):
    # An exact version, a branch or INSTALLED. None leaves the packages alone.
    version: str | None = None
    state: str | None = None
    allow_downgrade: bool = False
    source: str | None = None
    kernel_module: str | None = None
    # Empty removes the options that an earlier run set.
    module_options: tuple[ModuleOption, ...] | None = None
    fabric_timeout: int = DEFAULT_FABRIC_TIMEOUT
    # Only when going back to a driver that had no pin: the packages that were held then.
    unpinned: tuple[str, ...] | None = None

    @property
    def absent(self) -> bool:
        return self.state == "absent"

    def accepts(self, version: str) -> bool:
        return self.version in (INSTALLED, version, str(branch_of(version)))


def parse_driver(options: Mapping[str, object]) -> WantedDriver | None:
    """None if nothing is asked of the driver. Keys that are not the driver's are passed over."""
    given = {name: options[name] for name in DRIVER_OPTIONS if not is_unset(options.get(name))}

    def one_of(name: str, choices: Collection[str]) -> str | None:
        return choice(given[name], f"gpu_driver_{name}", choices) if name in given else None

    def url(name: str, *schemes: str) -> Url | None:
        return _url(given[name], f"gpu_driver_{name}", schemes) if name in given else None

    def seconds(name: str, default: int) -> int:
        return whole_number(given.get(name, default), f"gpu_driver_{name}", 1, LONGEST_TIMEOUT)

    wanted = WantedDriver(
        version=_version(given.get("version")),
        state=one_of("state", STATES),
        allow_downgrade=bool(switch(given.get("allow_downgrade"), "gpu_driver_allow_downgrade")),
        source=one_of("source", SOURCES),
        kernel_module=one_of("kernel_module", FLAVOURS),
        module_options=_module_options(given.get("module_options")),
        repository_url=url("repository_url", "https", "http", "file"),
        repository_key_url=url("repository_key_url", "https", "http", "file"),
        repository_key_fingerprint=_fingerprint(given.get("repository_key_fingerprint")),
        proxy=url("proxy", "http", "https"),
        lock_timeout=seconds("lock_timeout", DEFAULT_LOCK_TIMEOUT),
        fabric_timeout=seconds("fabric_timeout", DEFAULT_FABRIC_TIMEOUT),
    )
    if wanted.repository_url and wanted.source not in (None, "nvidia"):
        raise Refused(
            f"gpu_driver_repository_url names a mirror of NVIDIA's repository, but gpu_driver_source is "
            f"{wanted.source}. Leave one of them unset."
        )
    asked = (wanted.version, wanted.state, wanted.source, wanted.kernel_module, wanted.module_options)
    return wanted if any(value is not None for value in asked) else None


def _version(value: object) -> str | None:
    if value is None:
        return None
    if isinstance(value, float):
        raise Refused(
            f"gpu_driver_version is the number {value}: YAML reads an unquoted version with one dot as a number, "
            f"and drops its trailing zeros. Put it in quotes. {_VERSION_FORMS}"
        )
    text = str(value).strip().lower()
    if text == INSTALLED or is_version(text) or re.fullmatch(r"[1-9][0-9]{2}", text):
        return text
    hint = " Leave out the package's revision." if is_version(text.rpartition(":")[2].partition("-")[0]) else ""
    raise Refused(f"gpu_driver_version is {shown(value)}. {_VERSION_FORMS}{hint}")


def _module_options(value: object) -> tuple[ModuleOption, ...] | None:
    if value is None:
        return None
    name = "gpu_driver_module_options"
    value = structure(value, name)
    if not isinstance(value, Mapping):
        raise Refused(f"{name} is {shown(value)}. Use a mapping, such as {{NVreg_EnableGpuFirmware: 0}}.")
    options = {}
    for key, setting in value.items():
        parts = _OPTION_NAME.fullmatch(str(key))
        if not parts:
            raise Refused(
                f"{name} has the key {shown(key)}. Use a parameter of the nvidia module, such as "
                "NVreg_EnableGpuFirmware, or put another NVIDIA module's name in front: nvidia_drm.modeset."
            )
        text = str(int(setting) if isinstance(setting, bool) else setting)
        if not isinstance(setting, (str, int)) or not _OPTION_VALUE.fullmatch(text):
            raise Refused(
                f"{name} sets {key} to {shown(setting)}. Use a whole number, or text of letters, digits and _.,:;=+/@-"
            )
        options[(parts[1] or "nvidia").replace("-", "_"), parts[2]] = text
    return tuple(ModuleOption(*key, text) for key, text in sorted(options.items()))


def _url(value: object, name: str, schemes: tuple[str, ...]) -> Url:
    # The value may hold a password, so the message does not repeat it.
    refusal = Refused(
        f"{name} is not a usable URL. Start it with {' or '.join(f'{scheme}://' for scheme in schemes)}, "
        "and percent-encode spaces and punctuation in a user name or password."
    )
    text = str(value).strip().rstrip("/")
    try:
        parts = urlsplit(text)
        located = parts.path.startswith("/") if parts.scheme == "file" else parts.hostname and parts.port != 0
    except ValueError:
        raise refusal from None
    if not _URL_TEXT.fullmatch(text) or parts.scheme not in schemes or not located or "@" in parts.path:
        raise refusal
    user, password = (None if part is None else unquote(part) for part in (parts.username, parts.password))
    if re.search(r"\s", f"{user}{password}"):
        raise Refused(f"{name} has a user name or password with a space in it, which apt cannot store.")
    return Url(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}", user, password, text)


def _fingerprint(value: object) -> str | None:
    if value is None:
        return None
    digits = str(value).replace(" ", "").upper()
    if not re.fullmatch(r"[0-9A-F]{40}", digits):
        raise Refused(
            f"gpu_driver_repository_key_fingerprint is {shown(value)}. Use all 40 hexadecimal digits, "
            "as `gpg --show-keys` prints them."
        )
    return digits
