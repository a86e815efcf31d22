"""How a secret is told in a command line, and what a host gets in place of one that it may not need."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

WITHHELD = "withheld-by-gpufleet"
_MASK = "********"
# Masking a value such as "1" would garble every message, and hide nothing.
_SHORTEST = 6
_SEPARATORS = re.compile(r"""[\s=:&?,;@'"{}]+""")
_NOT_A_PLAIN_WORD = re.compile(r"[0-9]|.[A-Z]|.{12}")
_ANNOUNCES_ONE = re.compile(r"(?i)(token|secret|pass|password|key|bearer|basic|auth)$")


class SecretNeeded(Exception):
    """The controller is to ask again, with the secrets. Nothing has been written."""


def require_sent(*values: object) -> None:
    if any(WITHHELD in str(value) for value in values):
        raise SecretNeeded


def secrets_in(argv: Sequence[str]) -> Iterator[str]:
    """Each argument, and those parts of one that could be a credential, since a program may print only that part."""
    program, *arguments = argv or [""]
    yield from arguments
    # A whole command line may have been given as the program's name.
    yield from credentials_in(" ".join((*program.split()[1:], *arguments)))


def credentials_in(text: str) -> Iterator[str]:
    """A slash may be part of one, or set it apart in an address."""
    for parts in (_SEPARATORS.split(text), _SEPARATORS.split(text.replace("/", " "))):
        for before, part in zip(["", *parts], parts):
            if _NOT_A_PLAIN_WORD.search(part) or _ANNOUNCES_ONE.search(before):
                yield part
    yield from re.findall(r"://[^\s:@]*:(\S*)@", text)


def secrets_among(environment: Mapping[str, object]) -> Iterator[str]:
    for name, value in environment.items():
        yield str(value)
        yield from () if str(name).endswith("PATH") else credentials_in(str(value))


def hidden(text: str, secrets: Iterable[str]) -> str:
    longest_first = sorted((each for each in set(secrets) if len(each) >= _SHORTEST), key=len, reverse=True)
    return re.sub("|".join(map(re.escape, longest_first)), _MASK, text) if longest_first else text
