"""Folders that are built once and then never change, named after what they were built from."""

import fcntl
import hashlib
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

from gpusim import needs

CACHE = needs.cache_folder("hosts").resolve()


def cached(name: str, recipe: object, build: Callable[[Path], None]) -> Path:
    """Return the folder for this recipe, building it if need be.

    A changed recipe gets a new folder, so hosts that run on the old one keep it.
    """
    folder = CACHE / f"{name}-{hashlib.sha256(repr(recipe).encode()).hexdigest()[:10]}"
    if folder.exists():
        return folder
    needs.make_cache_folder(CACHE / "locks")
    with (CACHE / "locks" / folder.name).open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            partial = folder.with_name(f"{folder.name}.part")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            try:
                build(partial)
            except BaseException:
                shutil.rmtree(partial, ignore_errors=True)
                raise
            partial.rename(folder)
    return folder


def digest(files: Iterable[Path]) -> str:
    """Stand for these files' names and contents in a recipe."""
    total = hashlib.sha256()
    for file in sorted(files):
        if file.is_file():
            total.update(file.name.encode() + file.read_bytes())
    return total.hexdigest()
