"""The controller's folders for reports and exports."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def made(folder: Path) -> Iterator[Path]:
    """A path to write under. As on a host, root follows no link that another user controls. Raises OSError."""
    if os.geteuid() or sys.platform != "linux":
        folder.mkdir(parents=True, exist_ok=True)
        yield folder
        return
    from ...module_utils._host.paths import opened, reach  # It imports only on Linux.

    with reach("/", f"{folder.absolute()}/.", create=True) as place:
        yield opened(place.folder)
