"""Shortens what a package manager or a compiler has said."""

from __future__ import annotations

import re


def telling_lines(output: str, pattern: str, most: int = 12) -> str:
    """The lines that say what went wrong, or else the last ones."""
    lines = [" ".join(line.split()) for line in output.splitlines() if line.strip()]
    found = list(dict.fromkeys(line for line in lines if re.search(pattern, line)))
    return "\n".join(found[:most] or lines[-most:])
