"""What the simulator needs of the machine that it runs on."""

import importlib.util
import os
import shutil
import subprocess
from pathlib import Path

from gpusim.errors import SimulatorError

_HEADER_PACKAGES = {"nvml.h": "nvidia-nvml-dev", "cuda.h": "nvidia-cuda-runtime"}


def cache_folder(part: str) -> Path:
    """In the user's cache folder. It may not exist yet."""
    given = os.environ.get("XDG_CACHE_HOME", "")
    return Path(given if os.path.isabs(given) else os.path.expanduser("~/.cache"), "gpusim", part)


def make_cache_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            return
    except OSError:
        pass
    raise SimulatorError(f"the cache {folder} cannot be written; set XDG_CACHE_HOME to a folder that can")


def program(name: str, package: str, path: str | None = None) -> str:
    if found := shutil.which(name, path=path):
        return found
    raise SimulatorError(f"{name} is missing; install {package}")


def header(name: str) -> Path:
    """One of NVIDIA's, from its wheel."""
    spec = importlib.util.find_spec("nvidia")
    for folder in (spec and spec.submodule_search_locations) or ():
        if (found := Path(folder, "cu13/include", name)).exists():
            return found
    raise SimulatorError(f"{name} is missing; run `pip install '{_HEADER_PACKAGES[name]}==13.*'` beside gpusim")


def compile_c(*arguments: str | Path) -> None:
    gcc = program("gcc", "it with the C library's headers, as in `apt-get install gcc libc6-dev`")
    done = subprocess.run([gcc, *arguments], capture_output=True, text=True, env=os.environ | {"LC_ALL": "C"})
    if done.returncode and ".h: No such file" in done.stderr:
        raise SimulatorError("the C library's headers are missing; install libc6-dev, or glibc-devel with dnf")
    if done.returncode:
        raise SimulatorError(f"gcc could not build the simulated driver:\n{done.stderr[-3000:]}")
