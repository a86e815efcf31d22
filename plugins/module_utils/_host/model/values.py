"""Values as people write them in YAML, in INI inventories, after `-e` and in surveys."""

from __future__ import annotations

import ast
import json
import re
from collections.abc import Collection, Mapping
from datetime import datetime, timezone
from typing import Any

from .errors import Refused

MAX_TEXT = 100_000
_ON = ("true", "yes", "on", "enabled", "enable", "1")
_OFF = ("false", "no", "off", "disabled", "disable", "0")


def is_unset(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def shown(value: object) -> str:
    """A user's value, short enough for a message."""
    text = repr(value)
    return text if len(text) <= 80 else f"{text[:77]}..."


def moment(time: float) -> str:
    return f"{datetime.fromtimestamp(time, timezone.utc):%Y-%m-%d %H:%M} UTC"


def switch(value: object, name: str) -> bool | None:
    """On, off or unset."""
    if is_unset(value):
        return None
    word = str(value).strip().lower()
    if word not in _ON + _OFF:
        raise Refused(f"{name} is {shown(value)}. Use true or false (or on, off, enabled, disabled).")
    return word in _ON


def whole_number(value: object, name: str, lowest: int, highest: int) -> int:
    text = str(value).strip()
    if not re.fullmatch(r"[0-9]{1,9}", text) or not lowest <= int(text) <= highest:
        raise Refused(f"{name} is {shown(value)}. Use a whole number from {lowest} to {highest}.")
    return int(text)


def hosts_in(share: str, hosts: int) -> int:
    """How many of so many hosts a number or a percentage stands for. That is never none."""
    return max(1, hosts * int(share[:-1]) // 100) if share.endswith("%") else int(share)


def choice(value: object, name: str, choices: Collection[str]) -> str:
    word = str(value).strip().lower()
    if word not in choices:
        raise Refused(f"{name} is {shown(value)}. Use one of: {', '.join(choices)}.")
    return word


def structure(value: object, name: str) -> object:
    """A list or mapping that arrived as its text, as it does from `-e key=value`. Anything else is returned as is."""
    if not isinstance(value, str):
        return value
    if len(value) > MAX_TEXT:
        raise Refused(f"{name} is longer than {MAX_TEXT} characters.")
    if not value.lstrip().startswith(("[", "{")):
        return value
    for parse in (json.loads, ast.literal_eval):
        try:
            return parse(value.strip())
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    raise Refused(f"{name} is the text {shown(value)}, which is not valid JSON. Quote its keys and strings.")


def items(value: object, name: str, most: int = 256) -> list[object]:
    """A list, a comma-separated text or a single value, as a list."""
    value = structure(value, name)
    if isinstance(value, str):
        value = [part.strip() for part in value.split(",") if part.strip()]
    found = list(value) if isinstance(value, (list, tuple)) else [value]
    if len(found) > most:
        raise Refused(f"{name} has {len(found)} items, and the limit is {most}.")
    return found


def mapping(value: object, name: str, keys: Collection[str]) -> Mapping[str, Any]:
    """A mapping with none but the given keys."""
    value = structure(value, name)
    if not isinstance(value, Mapping):
        raise Refused(f"{name} is {shown(value)}. Use a mapping with the keys {', '.join(keys)}.")
    for key in value:
        if key not in keys:
            raise Refused(f"{name} has the unknown key {shown(key)}. The keys are: {', '.join(keys)}.")
    return value


def entries(value: object, name: str) -> list[tuple[str, object]]:
    """The entries of a list of mappings, each with a name for messages. A lone mapping is a list of one."""
    if is_unset(value):
        return []
    value = structure(value, name)
    found = items(value, name) if isinstance(value, (list, tuple)) else [value]
    return [(f"entry {number} of {name}", entry) for number, entry in enumerate(found, start=1)]


def is_word(value: object) -> bool:
    """YAML turns an unquoted yes or 1.10 into something that is no longer what was typed."""
    return isinstance(value, (str, int)) and not isinstance(value, bool) and "\0" not in str(value)


def environment(value: object, name: str) -> dict[str, str]:
    """The message shows no value, since one may be a secret."""
    value = {} if is_unset(value) else structure(value, name)
    if not isinstance(value, Mapping) or not all(
        re.fullmatch(r"\w+", str(key)) and is_word(text) for key, text in value.items()
    ):
        raise Refused(f'{name} must map names to text, as in {{NAME: "value"}}.')
    return {str(key): str(text) for key, text in value.items()}
