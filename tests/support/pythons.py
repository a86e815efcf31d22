"""Finds interpreters of other Python versions."""

import fcntl
import functools
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[2]
CACHE = PROJECT / ".cache"
UV = Path(sys.executable).with_name("uv")
OLDEST_ON_HOSTS = "3.9"


@functools.cache
def find_python(version):
    """An installed interpreter of that version, or else conda-forge's. None where there is neither."""
    # pyenv's shims answer only for the selected version.
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    path = os.pathsep.join([*map(str, pyenv.glob(f"versions/{version}.*/bin")), os.environ["PATH"]])
    found = subprocess.run(
        [UV, "python", "find", "--system", "--no-project", "--no-python-downloads", version],
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    if found.returncode == 0:
        return Path(found.stdout.strip()).resolve()
    return _from_conda_forge(version) if shutil.which("micromamba") else None


def _from_conda_forge(version):
    folder = CACHE / "pythons" / version
    with built_once(folder) as needed:
        if needed:
            create_conda_environment(folder, f"python={version}")
    return folder / "bin" / f"python{version}"


def create_conda_environment(folder, *specs):
    create = ["micromamba", "create", "--yes", "--quiet", "--override-channels", "--channel=conda-forge"]
    subprocess.run([*create, "--prefix", folder, *specs], check=True, umask=0o022)


@contextmanager
def built_once(folder):
    """Says whether `folder` has yet to be built, and keeps other processes waiting until it is."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    finished = folder / ".finished"
    with folder.with_name(f"{folder.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not finished.exists():
            shutil.rmtree(folder, ignore_errors=True)
        yield not finished.exists()
        finished.touch()
