"""Drivers that no package owns: a .run installer's, an image's, and the Kubernetes GPU Operator's."""

import os
import shutil
import subprocess
import time
from pathlib import Path

from gpusim.host.guest import kmod
from gpusim.host.guest.module_file import write_modules
from gpusim.host.guest.paths import DEB_LIBRARIES, SHARED, TOOLS
from gpusim.host.guest.system import fault, machine, running_kernel
from gpusim.lifecycle import has_switches
from gpusim.unpackaged import (
    COMPAT_VERSION,
    OPERATOR_CONTAINER,
    OPERATOR_LOG,
    OPERATOR_READY,
    OPERATOR_ROOT,
    write_file,
)

# nvidia-smi and the library, put there from outside.
STAGED = Path(SHARED, "unpackaged")


def install_runfile(options: dict[str, str]) -> None:
    version, kernel = options["version"], running_kernel()
    shutil.copytree(STAGED, "/", symlinks=True, dirs_exist_ok=True)
    write_modules(Path("/lib/modules", kernel, "kernel/drivers/video"), version, options["flavour"], kernel)
    write_file(Path("/var/lib/nvidia/log"), f"{version}\nNVIDIA Accelerated Graphics Driver for Linux-x86_64\n")
    write_file(Path("/var/log/nvidia-installer.log"), f"nvidia-installer log file\ninstaller version: {version}\n")
    for program in ("nvidia-installer", "nvidia-uninstall"):
        write_file(Path("/usr/bin", program), f"#!/bin/sh\necho '{program} is not simulated' >&2\nexit 1\n", 0o755)
    for command in (["ldconfig"], ["depmod", kernel], ["modprobe", "nvidia_uvm"]):
        subprocess.run(command, check=True)


def install_image(options: dict[str, str]) -> None:
    """Its module comes from outside /lib/modules, so neither modinfo nor modprobe knows it."""
    subprocess.run(["cp", "--recursive", "--no-dereference", f"{STAGED}/.", "/"], check=True)
    subprocess.run(["ldconfig"], check=True)
    if (status := Path("/var/lib/dpkg/status")).exists():
        fields = f"Version: {COMPAT_VERSION}-0ubuntu1\nArchitecture: amd64\nMaintainer: cudatools\nDescription: CUDA"
        status.write_text(f"{status.read_text()}Package: cuda-compat-13-0\nStatus: install ok installed\n{fields}\n\n")
        Path("/var/lib/dpkg/info/cuda-compat-13-0.list").touch()
    kmod.insert_driver(options["version"], options["flavour"], [])


def start_operator(options: dict[str, str]) -> None:
    """The driver container loads the module and shows its own root under /run. The host itself has no driver files."""
    write_file(Path("/", OPERATOR_LOG), "Done, now waiting for signal\n")
    kmod.insert_driver(options["version"], options["flavour"], [])
    with machine.change() as state:
        for gpu in state.gpus:
            gpu.persistence = True
    if has_switches(state):
        scope = ["systemd-run", "--quiet", "--scope", "--slice=kubepods.slice", f"--unit={OPERATOR_CONTAINER}"]
        subprocess.run([*scope, f"{TOOLS}/bin/fabric-manager", options["version"]], capture_output=True)
    _make_container_root(draft := Path("/run/nvidia/draft"))
    draft.rename(Path("/", OPERATOR_ROOT))
    write_file(Path("/", OPERATOR_READY), "")


def load_at_boot(argv: list[str]) -> int:
    if options := fault("image-driver"):
        kmod.insert_driver(options["version"], options["flavour"], [])
    elif (options := fault("gpu-operator")) and argv:
        time.sleep(int(options["seconds"]))
        start_operator(options)
    elif options:
        # Under a container runtime's name, so that it waits for the units that are ordered before those.
        unit = ["--unit=crio.service", "--property=RemainAfterExit=yes"]
        subprocess.run(
            ["systemd-run", "--quiet", "--no-block", *unit, f"{TOOLS}/bin/load-unpackaged", "late"], check=True
        )
    return 0


def _make_container_root(root: Path) -> None:
    """One that can be entered with chroot. The host lends it all but the driver."""
    shutil.copytree(STAGED, root, symlinks=True)
    for source, target in (("/usr", "lent/usr"), *((f"/{name}", name) for name in ("etc", "proc", "dev", "var/lib"))):
        (root / target).mkdir(parents=True)
        subprocess.run(["mount", "--rbind", "--make-rslave", source, root / target], check=True)
    for folder in ("usr", "usr/bin", "usr/lib", DEB_LIBRARIES[1:]):
        for name in set(os.listdir(f"/{folder}")) - set(os.listdir(root / folder)):
            (root / folder / name).symlink_to(os.path.relpath(f"/lent/{folder}/{name}", f"/{folder}"))
    for name in ("bin", "lib", "lib64"):
        (root / name).symlink_to(f"usr/{name}")
