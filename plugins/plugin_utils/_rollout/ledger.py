"""What the workers of one ansible-playbook share: the window, and each host's plan and outcome."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import json
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from .capacity import Capacity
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
        began = self.began()
        for entry in self._folder.iterdir():
            entry.unlink()
        self.write(began, "began")

    def write(self, value: object, *key: str) -> None:
        """None removes the entry."""
        if value is None:
            self._path(*key).unlink(missing_ok=True)
            return
        draft = self._path(*key).with_suffix(f".{os.getpid()}")
        draft.write_text(json.dumps(value))
        draft.replace(self._path(*key))

    @contextlib.contextmanager
    def updating(self, *key: str) -> Iterator[dict[str, Any]]:
        with self._locked():
            yield (kept := self.read(*key) or {})
            self.write(kept, *key)

    def peek(self) -> Window | None:
        if not (kept := self.read("window")):
            return None
        places = {name: Place(**each) for name, each in kept["places"].items()}
        return Window(**{**kept, "places": places, "capacity": kept["capacity"] and Capacity(**kept["capacity"])})

    def require_window(self) -> Window:
        if (window := self.peek()) is None:
            raise FileNotFoundError(self._path("window"))
        return window

    def open_window(self, window: Window) -> None:
        places = {name: vars(place) for name, place in window.places.items()}  # asdict would copy every value.
        self.write({**vars(window), "places": places, "capacity": window.capacity and vars(window.capacity)}, "window")

    @contextlib.contextmanager
    def window(self) -> Iterator[Window]:
        with self._locked():
            yield (window := self.require_window())
            self.open_window(window)

    def watch(self) -> Iterator[tuple[Window, bool, bool]]:
        """Again and again: the window, whether hosts that have not begun are expected, and whether either is news."""
        seen, window = None, None
        while True:
            self._require_controller()
            status = self._path("window").stat()
            expect_more = time.time() - status.st_mtime < _PATIENCE
            is_news = seen != (seen := (status.st_ino, status.st_mtime_ns, expect_more))
            window = self.require_window() if is_news or window is None else window
            yield window, expect_more, is_news
            time.sleep(0.1)

    def began(self) -> float:
        """When the command's first playbook of this collection began."""
        if (began := self.read("began")) is None:
            self.write(began := time.time(), "began")
        return float(began)

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        with self._path("lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def _path(self, *key: str) -> Path:
        return self._folder / hashlib.sha256(json.dumps(key).encode()).hexdigest()
