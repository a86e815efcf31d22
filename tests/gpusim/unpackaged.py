"""The files of drivers that no package owns, away from the usual folders: an image's, and the GPU Operator's."""

from __future__ import annotations

import ctypes
import shutil
import tempfile
from pathlib import Path

from gpusim import install
from gpusim.errors import SimulatorError
from gpusim.smi import main as smi

# Each fault's options.
FAULTS = {"gpu-operator": "version seconds", "image-driver": "version prefix"}
DEFAULT_VERSION = "580.105.08"
IMAGE_PREFIX = "/usr/local/nvidia"
COMPAT_VERSION = "580.95.05"
# The real one takes minutes, since it compiles the module at every boot.
OPERATOR_SECONDS = "2"
OPERATOR_ROOT = "run/nvidia/driver"
OPERATOR_READY = "run/nvidia/validations/.driver-ctr-ready"
# The kubelet's log of the driver's container, which outlasts a reboot.
_POD = "gpu-operator_nvidia-driver-daemonset-7xk2p_5d1c9a3e-41b7-4c08-9f62-0b8e7a6d2c15"
OPERATOR_LOG = f"var/log/pods/{_POD}/nvidia-driver-ctr/0.log"
OPERATOR_CONTAINER = f"crio-{'5d1c9a3e' * 8}.scope"


def checked_prefix(prefix: str) -> str:
    if not prefix.startswith("/") or ".." in prefix or not prefix.strip("/"):
        raise SimulatorError(f"'{prefix}' is not an absolute folder such as {IMAGE_PREFIX}")
    return prefix.strip("/")


def write_file(path: Path, text: str, mode: int = 0o644) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)


def write_container(root: Path, version: str, runtime: install.Runtime) -> None:
    """What the driver adds to the root of the Operator's container."""
    install.install_nvidia_smi(root, runtime)
    install.install_nvidia_modprobe(root, runtime)
    install.install_library(root, version, runtime)
    program = root / "usr/bin/nvidia-smi"
    program.write_text(program.read_text().replace(smi.__name__, __name__))
    write_file(root / "usr/bin/nv-fabricmanager", f'#!/bin/sh\necho "Fabric Manager version is : {version}"\n', 0o755)


def write_image(root: Path, prefix: str, version: str, runtime: install.Runtime) -> None:
    """As on the live hosts, which also had cuda-compat at another version, off the loader's path."""
    with tempfile.TemporaryDirectory() as scratch:
        write_container(Path(scratch), version, runtime)
        Path(scratch, "usr/bin/nv-fabricmanager").unlink()
        for source, name in (("usr/bin", "bin"), (install.LIBRARY_FOLDER, "lib64")):
            shutil.rmtree(root / prefix / name, ignore_errors=True)
            shutil.copytree(Path(scratch, source), root / prefix / name, symlinks=True)
    write_file(root / "etc/ld.so.conf.d/nvidia.conf", f"/{prefix}/lib64\n")
    write_file(root / f"usr/local/cuda-13.0/compat/libcuda.so.{COMPAT_VERSION}", "")


def main(machine: str, argv: list[str]) -> int:
    """nvidia-smi, which like the real one does not look for its library beside itself."""
    try:
        ctypes.CDLL("libnvidia-ml.so.1")
    except OSError:
        print(smi.NO_LIBRARY)
        return 12
    return smi.main(machine, argv)
