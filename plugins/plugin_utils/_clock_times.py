"""Finds a gpu_deadline such as 18:00, of which YAML has made a number. Private to this collection.

Ansible does not tell where a value was written, so this reads the files that the command and the inventory name.
"""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

_UNQUOTED = re.compile(r"""^[^#\n]*\bgpu_(?:override_)?deadline["']? *: +([1-9]\d?(?::[0-5]?\d){1,2})\b""", re.M)


def clock_times(sources: Iterable[str], extra_vars: Collection[str]) -> dict[str, str]:
    """Each such text, by the number that it has become. `sources` are the inventories and the playbooks."""
    texts = [each for each in extra_vars if not each.startswith("@")]
    files = [Path(each[1:]).expanduser() for each in extra_vars if each.startswith("@")]
    for path in {*files, *(file for source in sources for file in _files_of(Path(source)))}:
        with contextlib.suppress(OSError):
            # A pipe would block.
            texts.append(path.read_text(encoding="utf-8", errors="replace") if path.is_file() else "")
    return {str(_in_base_60(found)): found for text in texts for found in _UNQUOTED.findall(text)}


def _files_of(source: Path) -> Iterator[Path]:
    with contextlib.suppress(OSError):  # A list of hosts may be too long for a file's name.
        if source.is_dir():
            yield from source.rglob("*")
        elif source.is_file():
            yield source
            for folder in ("group_vars", "host_vars"):
                yield from (source.parent / folder).rglob("*")


def _in_base_60(text: str) -> int:
    return functools.reduce(lambda number, part: number * 60 + int(part), text.split(":"), 0)
