"""Keeps the values of secret variables out of messages."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Mapping
from typing import Any

from ._host.model.errors import Refused
from ._host.model.secrecy import credentials_in, hidden, secrets_among, secrets_in
from ._host.model.values import is_word, shown, structure
from ._variables import VARIABLES, Declared

_PROSE = ("msg", "message", "warnings", "waiting_for", "jobs", "refusal", "shortfalls", "problem")


def masked(result: Any, declared: Declared) -> Any:
    """Only prose is masked, since a name that a later step needs may equal a secret."""
    secrets = list(_secrets(declared))

    def mask(value: Any, is_prose: bool) -> Any:
        if isinstance(value, Mapping):
            return {key: mask(each, key in _PROSE) for key, each in value.items()}
        if isinstance(value, (list, tuple)):
            return [mask(each, is_prose) for each in value]
        return hidden(value, secrets) if is_prose and isinstance(value, str) else value

    return mask(result, False) if secrets else result


def every_secret(declared: Declared) -> list[str]:
    """For text that leaves the operator's hands, such as a list of processes. It has a drain's credentials too."""
    commands = (declared[name] for name in declared if name.startswith("drain_") and name in VARIABLES)
    lines = (" ".join(map(str, each[1:])) for each in commands if isinstance(each, list))
    return [*_secrets(declared), *(secret for line in lines for secret in credentials_in(line))]


def _secrets(declared: Declared) -> Iterator[str]:
    for name, value in declared.items():
        if name not in VARIABLES or not VARIABLES[name].secret:
            continue
        yield shown(value)  # As a refusal would quote it.
        with contextlib.suppress(Refused):
            value = structure(value, name)
        yield shown(value)
        if isinstance(value, Mapping):
            yield from secrets_among(value)
        elif isinstance(value, list):
            yield from (shown(each) for each in value if not is_word(each))
            # A drain's commands have words such as "resume", so the scheduler masks only what they print.
            yield from () if name.startswith("drain_") else secrets_in([str(each) for each in value])
        else:
            yield from re.findall(r"://(?:[^:@]*:)?(.*)@", str(value))
