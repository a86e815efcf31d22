"""The packages of a driver that was replaced, kept so that going back needs no repository."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from ...._host.machine import Machine
from ...._packages.manager import PackageManager
from ...._packages.model import Target
from ..model.actions import PACKAGE_CACHE, CachePackages


def find_cached(machine: Machine, version: str | None, source: str | None, flavour: str | None) -> Path | None:
    """Any source or flavour will do that is not named."""
    found = machine.glob(f"{PACKAGE_CACHE}/{_name(Target(str(version), source or '*', flavour or '*'))}")
    return machine.sealed(found[0]) if found else None


def cache_packages(manager: PackageManager, action: CachePackages) -> None:
    """A driver is most of a gigabyte, so those of earlier changes go."""
    top = manager.machine.sealed(PACKAGE_CACHE)
    draft = top / "new"
    shutil.rmtree(draft, ignore_errors=True)
    umask = os.umask(0o022)  # apt reads as a user of its own.
    try:
        draft.mkdir(parents=True)
        manager.fetch(action.packages, draft)
        cached = draft.rename(top / _name(action.driver))
    finally:
        os.umask(umask)
        shutil.rmtree(draft, ignore_errors=True)
    for folder in set(top.iterdir()) - {cached, manager.cached_packages}:
        shutil.rmtree(folder, ignore_errors=True)


def _name(driver: Target) -> str:
    return f"{driver.version}_{driver.source}_{driver.flavour}"
