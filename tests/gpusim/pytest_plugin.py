"""pytest loads this wherever gpusim is installed. It does nothing outside a molecule scenario that uses gpusim."""

import os
from pathlib import Path

import pytest


def pytest_configure(config: pytest.Config) -> None:
    if (ephemeral := os.environ.get("MOLECULE_EPHEMERAL_DIRECTORY")) and _uses_gpusim(Path(ephemeral)):
        from gpusim.verifier import Verifier

        # Coming after testinfra's, its fixture `host` is the one that tests get.
        config.pluginmanager.register(Verifier(Path(ephemeral)), "gpusim-verifier")


def _uses_gpusim(ephemeral: Path) -> bool:
    """Also where create never ran, which molecule may pass over with a warning."""
    if (ephemeral / "inventory/gpusim.json").exists():
        return True
    scenario = os.environ.get("MOLECULE_SCENARIO_DIRECTORY")
    files = [file for file in Path(scenario).rglob("*.y*ml") if file.is_file()] if scenario else []
    return any(word in file.read_bytes() for file in files for word in (b"gpusim_create", b"gpusim_model"))
