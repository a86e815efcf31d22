"""Keeps the values of secret variables out of what programs on the host print back."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Mapping
from typing import Any

from ._host.model.errors import Refused
from ._host.model.values import structure
from ._variables import VARIABLES, Declared

_PROSE = ("msg", "message", "warnings", "waiting_for", "jobs", "refusal", "shortfalls", "problem")
# Masking a value such as "1" would garble every message, and hide nothing.
_SHORTEST = 6


def masked(result: Any, declared: Declared) -> Any:
    """Only prose is masked, since a name that a later step needs may equal a secret."""
    secrets = sorted((text for text in _secrets(declared) if len(text) >= _SHORTEST), key=len, reverse=True)

    def mask(value: Any, is_prose: bool) -> Any:
        if isinstance(value, Mapping):
            return {key: mask(each, key in _PROSE) for key, each in value.items()}
        if isinstance(value, (list, tuple)):
            return [mask(each, is_prose) for each in value]
        if is_prose and isinstance(value, str):
            return re.sub("|".join(map(re.escape, secrets)), "********", value)
        return value

    return mask(result, False) if secrets else result


def _secrets(declared: Declared) -> Iterator[str]:
    for name, value in declared.items():
        if name not in VARIABLES or not VARIABLES[name].secret:
            continue
        with contextlib.suppress(Refused):
            value = structure(value, name)
        if isinstance(value, Mapping):
            yield from map(str, value.values())
        elif isinstance(value, list):
            yield from map(str, value[1:])  # The first is a program's name.
        else:
            yield from re.findall(r"://(?:[^:@]*:)?(.*)@", str(value))
