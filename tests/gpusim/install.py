"""Puts nvidia-smi and the driver's libraries into a root folder: a light host's, or a package's staging folder."""

import compileall
import functools
import hashlib
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from gpusim import needs

PACKAGE = Path(__file__).resolve().parent
LIBRARY_FOLDER = "usr/lib/x86_64-linux-gnu"
LIBRARY_LINK = f"{LIBRARY_FOLDER}/libnvidia-ml.so.1"
# For each library, the sub-package that has its C sources and its coprocess.
LIBRARIES = {"libnvidia-ml": "nvml", "libcuda": "cuda"}
# The first branch of each set of exported symbols.
SYMBOL_SETS = (0, 550, 580)
# Not all warnings, since a user's compiler may know more of them than ours.
STRICT = ("-Werror=implicit", "-Werror=incompatible-pointer-types", "-Werror=int-conversion", "-Werror=return-type")


@dataclass(frozen=True)
class Runtime:
    """Where the installed programs find what they need, as paths on the simulated host."""

    python: str  # Python 3.11 or later
    code: str  # the folder that contains the `gpusim` package
    machine: str  # the host's `Machine.folder`


@functools.cache
def _compile_bytecode() -> None:
    """Hosts see the code read-only, so they cannot cache bytecode themselves."""
    compileall.compile_dir(PACKAGE, quiet=2)


def _write_program(path: Path, module: str, runtime: Runtime) -> None:
    _compile_bytecode()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        f"#!{runtime.python} -IS\n"
        "import sys\n"
        f"sys.path.append({runtime.code!r})\n"
        f"from {module} import main\n"
        f"sys.exit(main({runtime.machine!r}, sys.argv))\n"
    )
    path.chmod(0o755)


def build_library(version: str, name: str = "libnvidia-ml") -> Path:
    """Compile the library with the symbols of that driver's branch, or find it in the cache."""
    branch = max(first for first in SYMBOL_SETS if first <= int(version[:3]))
    sources = sorted((PACKAGE / LIBRARIES[name]).glob("*.[ch]"))
    header = needs.header(f"{LIBRARIES[name]}.h")
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in [*sources, header])).hexdigest()
    library = needs.cache_folder("libraries") / f"{name}-{branch}-{digest[:16]}.so"
    if not library.exists():
        needs.make_cache_folder(library.parent)
        # Built aside and renamed, so that concurrent builds never see half a file.
        with tempfile.TemporaryDirectory(dir=library.parent) as scratch:
            built = Path(scratch, library.name)
            flags = ["-shared", "-fPIC", *STRICT, f"-Wl,-soname,{name}.so.1", f"-DBRANCH={branch}"]
            units = [path for path in sources if path.suffix == ".c"]
            needs.compile_c(*flags, "-isystem", header.parent, "-o", built, *units)
            built.replace(library)
    return library


def install_nvidia_smi(root: Path, runtime: Runtime) -> None:
    """With the bug report. nvidia-smi takes its version from the library that is installed when it runs."""
    _write_program(root / "usr/bin/nvidia-smi", "gpusim.smi.main", runtime)
    _write_program(root / "usr/bin/nvidia-bug-report.sh", "gpusim.bug_report", runtime)


def install_dmesg(root: Path, runtime: Runtime) -> None:
    _write_program(root / "usr/bin/dmesg", "gpusim.dmesg", runtime)


def install_nvidia_modprobe(root: Path, runtime: Runtime) -> None:
    _write_program(root / "usr/bin/nvidia-modprobe", "gpusim.caps", runtime)


def install_toolkit(root: Path, runtime: Runtime) -> None:
    """Write nvidia-ctk. The toolkit's other programs, such as its hooks, do nothing."""
    _write_program(root / "usr/bin/nvidia-ctk", "gpusim.toolkit", runtime)
    for name in ("nvidia-cdi-hook", "nvidia-container-runtime", "nvidia-container-runtime-hook"):
        (root / "usr/bin" / name).write_text("#!/bin/sh\n")
        (root / "usr/bin" / name).chmod(0o755)


def install_library(root: Path, version: str, runtime: Runtime) -> None:
    """Write NAME.so.VERSION, the link NAME.so.1 and a coprocess, for libnvidia-ml and for libcuda.

    All go in LIBRARY_FOLDER. A library learns its version from its own file name.
    """
    for name, package in LIBRARIES.items():
        link = root / LIBRARY_FOLDER / f"{name}.so.1"
        _write_program(link.with_name(f"gpusim-{package}"), f"gpusim.{package}.server", runtime)
        library = link.with_name(f"{name}.so.{version}")
        library.unlink(missing_ok=True)  # a running process may have it mapped
        shutil.copy(build_library(version, name), library)
        link.unlink(missing_ok=True)
        link.symlink_to(library.name)
