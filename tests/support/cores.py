"""Environments with the oldest and the newest supported ansible-core, pinned in requirements/cores."""

import hashlib
import subprocess

from support.data import skip_or_fail
from support.pythons import CACHE, PROJECT, UV, built_once, find_python

PYTHONS = {"oldest": "3.9", "newest": "3.13"}


def core_bin(name):
    """The folder that holds `ansible-playbook` of "oldest" or "newest". The environment is built on first use."""
    return pinned_environment(name, PROJECT / "requirements" / "cores" / f"{name}.txt", PYTHONS[name])


def pinned_environment(name, pins, python_version):
    python = require_python(python_version)
    folder = CACHE / "cores" / f"{name}-{hashlib.sha256(pins.read_bytes() + bytes(python)).hexdigest()[:10]}"
    with built_once(folder) as needed:
        if needed:
            subprocess.run([UV, "venv", "--quiet", "--no-project", "--python", python, folder], check=True)
            subprocess.run([UV, "pip", "sync", "--quiet", "--python", folder, pins], check=True)
    return folder / "bin"


def require_python(version):
    return find_python(version) or skip_or_fail(f"Python {version} is not installed, nor micromamba to fetch it")
