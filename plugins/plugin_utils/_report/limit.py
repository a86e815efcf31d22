"""The --limit that names certain hosts and no others. Pure."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import takewhile

from .._rollout.patterns import exactly

_PLAIN = re.compile(r"\w[\w.-]*")
# In characters. Up to the first, names are written out, since those are easier to check.
_SHORT, _LONGEST = 160, 400


def limit_for(names: Sequence[str]) -> tuple[str, int]:
    """The pattern, and how many of the names it has room for."""
    count = 1
    while count < len(names) and len(_pattern(names[: count + 1])) <= _LONGEST:
        count += 1
    return _pattern(names[:count]), count


def _pattern(names: Sequence[str]) -> str:
    listed = _listed(names)
    can_fold = len(listed) > _SHORT and all(map(_PLAIN.fullmatch, names))
    return min(listed, _folded(names), key=len) if can_fold else listed


def _listed(names: Sequence[str]) -> str:
    """A comma keeps Ansible from splitting a name at its spaces or colons."""
    # These would be taken for a file or an option.
    parts = (f"~{re.escape(name)}$," if name.startswith(("@", "-")) else exactly([name])[0] for name in names)
    return "".join(parts).removesuffix("," * bool(len(names) > 1 or _PLAIN.fullmatch(names[0])))


def _folded(names: Sequence[str]) -> str:
    """An expression that has the names' common start and end once."""
    head = _common_start(names)
    rests = [name[len(head) :] for name in names]
    tail = _common_start([rest[::-1] for rest in rests])[::-1]
    return f"~{head}({'|'.join(rest.removesuffix(tail) for rest in rests)}){tail}$".replace(".", r"\.")


def _common_start(texts: Sequence[str]) -> str:
    """It leaves numbers whole."""
    alike = takewhile(lambda letters: len(set(letters)) == 1, zip(*texts))
    return "".join(letters[0] for letters in alike).rstrip("0123456789")
