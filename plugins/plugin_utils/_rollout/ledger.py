"""What the workers of one ansible-playbook share: the window, and each host's plan and outcome."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import json
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from .window import Place, Window

# A host that has not begun by then is no longer waited for.
_PATIENCE = 60


class Ledger:
    def __init__(self, folder: str | Path, require_controller: Callable[[], None] = lambda: None) -> None:
        self._folder, self._require_controller = Path(folder, "gpufleet"), require_controller
        self._folder.mkdir(exist_ok=True)

    def has(self, *key: str) -> bool:
        return self._path(*key).exists()

    def read(self, *key: str) -> Any:
        return json.loads(self._path(*key).read_text()) if self.has(*key) else None

    def clear(self) -> None:
        for entry in self._folder.iterdir():
            entry.unlink()

    def write(self, value: object, *key: str) -> None:
        """None removes the entry."""
        if value is None:
            self._path(*key).unlink(missing_ok=True)
            return
        draft = self._path(*key).with_suffix(f".{os.getpid()}")
        draft.write_text(json.dumps(value))
        draft.replace(self._path(*key))

    def peek(self) -> Window | None:
        kept = self.read("window")
        return kept and Window(**{**kept, "places": {name: Place(**each) for name, each in kept["places"].items()}})

    def open_window(self, window: Window) -> None:
        self.write(asdict(window), "window")

    @contextlib.contextmanager
    def window(self) -> Iterator[Window]:
        with self._path("lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            window = self.peek()
            if window is None:
                raise FileNotFoundError(self._path("window"))
            yield window
            self.open_window(window)

    def await_grant(self, name: str, meanwhile: Callable[[Window], None]) -> Window:
        """Until the host has what it asked for, or the rollout has halted."""
        seen = window = None
        while True:
            self._require_controller()
            status = self._path("window").stat()
            expect_more = time.time() - status.st_mtime < _PATIENCE
            if seen != (seen := (status.st_ino, status.st_mtime_ns, expect_more)) and (window := self.peek()):
                if window.is_shut(name):
                    return window
                if name in window.admitted(expect_more=expect_more):
                    with self.window() as window:
                        if name in window.admitted(expect_more=expect_more):
                            window.grant(name)
                            return window
            if window:
                meanwhile(window)
            time.sleep(0.1)

    def _path(self, *key: str) -> Path:
        return self._folder / hashlib.sha256(json.dumps(key).encode()).hexdigest()
