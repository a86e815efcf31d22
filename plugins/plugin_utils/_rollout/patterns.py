"""Host patterns for the plays of the playbooks. Pure."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable

from ansible.inventory.manager import split_host_pattern

from ...module_utils._host.model.errors import Refused
from ...module_utils._host.model.values import is_unset, is_word, shown, structure

NOBODY = ["!all"]
_EVERYBODY = re.compile(r"all|\??\*[*?]*|~\^?(all|\.[*+]?)?\$?")


def exactly(names: Iterable[str]) -> list[str]:
    """Ansible splits a pattern at spaces and colons unless it has a comma, and then looks each part up as a name."""
    return [f"{name if _survives_splitting(name) else _as_expression(name)}," for name in names] or NOBODY


def chosen(given: object, inventory: Collection[str]) -> list[str]:
    """The patterns that gpu_hosts stands for. A host's own name is never split."""
    if given is None:
        return ["all"]
    if not (isinstance(given, str) and given in inventory):
        given = structure(given, "gpu_hosts")
    entries = list(given) if isinstance(given, (list, tuple)) else [given]
    if any(is_unset(entry) or not is_word(entry) for entry in entries):
        raise Refused(f"gpu_hosts is {shown(given)}. Use a pattern of hosts, such as the name of a group, or all.")
    return [exactly([text])[0] if text in inventory else text for text in map(str, entries)] or NOBODY


def parts_of(limit: str | None) -> list[str]:
    return [part for part in split_host_pattern(limit or "") if part]


def is_aimed(limit: str | None) -> bool:
    """Whether --limit names hosts or a group. One that only leaves some out does not."""
    chosen = [part for part in parts_of(limit) if part[0] not in "!&"]
    narrowed = any(part[0] == "&" and not _EVERYBODY.fullmatch(part[1:]) for part in parts_of(limit))
    return narrowed or (bool(chosen) and not any(map(_EVERYBODY.fullmatch, chosen)))


def _survives_splitting(name: str) -> bool:
    return name == name.strip() and "," not in name and not name.startswith(("!", "&"))


def _as_expression(name: str) -> str:
    return "~" + re.sub(r"\W", lambda found: f"\\U{ord(found[0]):08x}", name) + r"\Z"
