"""Light hosts: the GPU layer in a folder that stands in for `/`, reached through a local connection.

Only the collection honours that stand-in. Other people's roles need an isolated host, whose folder really is `/`.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

from gpusim import faults, install, unpackaged
from gpusim.create import create_machine
from gpusim.errors import SimulatorError
from gpusim.fault_options import number
from gpusim.isolated import root as isolation
from gpusim.kernel_tree import FABRIC_MANAGER_PID
from gpusim.lifecycle import default_flavour, has_switches, load_module
from gpusim.machine import Machine
from gpusim.spec import HostSpec, checked_version
from gpusim.unpackaged import write_file

# All that a light host can run of this machine's programs. No package or service tool is among them.
HARMLESS_PROGRAMS = (
    "cat chmod cp cut env false grep head id ls mkdir mv readlink rm sh sleep sort tail test true uname wc"
)
# The collection names the system when it finds no package manager there, and so passes this on.
_LIGHT = "as a light gpusim host (a change of driver or of any package needs a booted host: set gpusim_boot)"
OS_RELEASES = {
    "ubuntu": (
        f'PRETTY_NAME="Ubuntu 24.04.4 LTS {_LIGHT}"\nNAME="Ubuntu"\nVERSION_ID="24.04"\nVERSION_CODENAME=noble\n'
        "ID=ubuntu\nID_LIKE=debian\n"
    ),
    "rocky": (
        f'PRETTY_NAME="Rocky Linux 9.6 {_LIGHT}"\nNAME="Rocky Linux"\nVERSION_ID="9.6"\nID="rocky"\n'
        'ID_LIKE="rhel centos fedora"\n'
    ),
}


def check_light_spec(spec: HostSpec) -> None:
    if spec.options not in ({}, {"binding": "none"}):
        raise SimulatorError(f"{spec.name}: a light host takes only driver=, os=, gpus= and binding=none")
    if spec.os not in OS_RELEASES:
        raise SimulatorError(f"{spec.name}: a light host's os is one of {', '.join(OS_RELEASES)}")


class LightHost:
    def __init__(self, fleet: Path, name: str, *, isolated: bool = False) -> None:
        self.folder = fleet / name
        self.isolated = isolated or isolation.is_isolated(self.folder)
        self.machine = Machine.of(fleet, name)
        self.root = Path(self.machine.root)
        self.python = self.folder / "bin/python3"
        # A #! line cannot hold the spaces that an environment's path may have, and the programs need no environment.
        own = install.Runtime(isolation.PYTHON, str(install.PACKAGE.parent), self.machine.folder)
        self._runtime = isolation.RUNTIME if self.isolated else own
        # This machine's loader reads no simulated cache, so a link on its path leads to the folder that the cache has.
        self._cached_folder = self.folder / "cached-libraries"
        self._operator = self.folder / "gpu-operator.json"

    @property
    def environment(self) -> dict[str, str]:
        return {
            "GPUFLEET_ROOT": str(self.root),
            "PATH": f"{self.root}/usr/bin:{self.folder}/bin",
            "LD_LIBRARY_PATH": f"{self.root / install.LIBRARY_FOLDER}:{self._cached_folder}:{self.folder}/last-library",
            "PYTHONPATH": f"{self.folder}/python-path",
        }

    @property
    def inventory_variables(self) -> dict[str, object]:
        if self.isolated:
            return isolation.inventory_variables(self.folder)
        return {"ansible_connection": "local", "ansible_become": False, "ansible_python_interpreter": str(self.python)}

    def command_line(self, argv: list[str]) -> tuple[list[str], dict[str, str]]:
        if self.isolated:
            return isolation.inside(self.folder, argv), dict(os.environ)
        return argv, os.environ | self.environment

    def create(self, spec: HostSpec) -> None:
        create_machine(self.folder.parent, spec, booted=False)
        for path, text in {"etc/os-release": OS_RELEASES[spec.os], **spec.model.files}.items():
            write_file(self.root / path, text)
        install.install_dmesg(self.root, self._runtime)
        if self.isolated:
            isolation.furnish(self.folder, self.root, binding=not spec.options)
        else:
            self._hide_libraries(binding=bool(spec.options))
            self._write_programs()
        if spec.driver:
            install.install_nvidia_smi(self.root, self._runtime)
            install.install_nvidia_modprobe(self.root, self._runtime)
            install.install_toolkit(self.root, self._runtime)
            self.replace_library(spec.driver)
            self._start_driver()

    def _hide_libraries(self, *, binding: bool) -> None:
        # The loader stops at a file that is no library, and so never goes on to this machine's real one.
        for library in install.LIBRARIES:
            write_file(self.folder / f"last-library/{library}.so.1", "")
        if binding:
            write_file(
                self.folder / "python-path/pynvml.py", "raise ModuleNotFoundError(\"No module named 'pynvml'\")\n"
            )

    def _write_programs(self) -> None:
        variables = self.environment
        python_path = shlex.quote(variables.pop("PYTHONPATH"))
        exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables.items())
        exports += f'export PYTHONPATH={python_path}"${{PYTHONPATH:+:$PYTHONPATH}}"\n'
        # Python would read each piped module a byte at a time. Over SSH, a host never inherits the variable.
        exports += "unset PYTHONUNBUFFERED\n"
        write_file(self.python, f'#!/bin/sh\n{exports}exec {shlex.quote(sys.executable)} "$@"\n', 0o755)
        for program in HARMLESS_PROGRAMS.split():
            (self.folder / "bin" / program).symlink_to(shutil.which(program, path=os.defpath) or program)

    def replace_library(self, version: str) -> None:
        self._remove_library()
        install.install_library(self.root, version, self._runtime)

    def _remove_library(self) -> None:
        for library in install.LIBRARIES:
            for old in (self.root / install.LIBRARY_FOLDER).glob(f"{library}.so.*"):
                old.unlink()

    def replace_driver(self, fault: str, options: dict[str, str]) -> None:
        """With one of `unpackaged.FAULTS`."""
        known = unpackaged.FAULTS[fault].split()
        if unknown := sorted(set(options) - set(known)):
            raise SimulatorError(f"{fault} has no option '{unknown[0]}'; it takes {', '.join(known)}")
        version = checked_version(options.get("version", self.machine.read().module or unpackaged.DEFAULT_VERSION))
        prefix = unpackaged.checked_prefix(options.get("prefix", unpackaged.IMAGE_PREFIX))
        seconds = number(options.get("seconds", unpackaged.OPERATOR_SECONDS))
        faults.inject(self.machine, "unloaded", {})
        self._remove_library()
        for program in ("nvidia-smi", "nvidia-bug-report.sh", "nvidia-modprobe"):
            (self.root / "usr/bin" / program).unlink(missing_ok=True)
        self._cached_folder.unlink(missing_ok=True)
        if fault == "gpu-operator":
            self._operator.write_text(json.dumps({"version": version, "seconds": seconds}))
            self._start_operator(version)
            return
        unpackaged.write_image(self.root, prefix, version, self._runtime)
        write_file(self.root / "etc/ld.so.conf", f"/{prefix}/lib64\n")
        subprocess.run(["/sbin/ldconfig", *["-X"] * self.isolated, "-r", self.root], check=True)
        self._cached_folder.symlink_to(self.root / prefix / "lib64")
        self._start_driver()

    def _start_driver(self) -> None:
        """Load the module that goes with the installed library."""
        links = (self.root / install.LIBRARY_LINK, self._cached_folder / "libnvidia-ml.so.1")
        if link := next(filter(Path.exists, links), None):
            self._load(link.resolve().name.rpartition(".so.")[2])

    def _load(self, version: str) -> None:
        """With Fabric Manager, where there are switches."""
        if self.machine.read().gpus:
            with self.machine.change() as state:
                load_module(state, version, default_flavour(state, version))
                state.fabric_manager = has_switches(state)

    def _start_operator(self, version: str) -> None:
        """In the container's order: the module, its daemons, its root, and then the sign that it is ready."""
        write_file(self.root / unpackaged.OPERATOR_LOG, "Done, now waiting for signal\n")
        self._load(version)
        with self.machine.change() as state:
            for gpu in state.gpus:
                gpu.persistence = True
        if state.fabric_manager:
            group = f"0::/kubepods.slice/{unpackaged.OPERATOR_CONTAINER}\n"
            write_file(self.root / f"proc/{FABRIC_MANAGER_PID}/cgroup", group)
        shutil.rmtree(self.root / "run/nvidia", ignore_errors=True)
        unpackaged.write_container(self.root / "run/nvidia/draft", version, self._runtime)
        (self.root / "run/nvidia/draft").rename(self.root / unpackaged.OPERATOR_ROOT)
        write_file(self.root / unpackaged.OPERATOR_READY, "")

    def await_operator(self, boot_id: str) -> None:
        """It gives up when the host is gone, or has booted again."""
        operator = json.loads(self._operator.read_text())
        due = time.monotonic() + operator["seconds"]
        while self._operator.exists() and self.machine.read().boot_id == boot_id:
            if time.monotonic() >= due:
                self._start_operator(operator["version"])
                return
            time.sleep(0.1)

    def reboot(self) -> None:
        self.machine.append_log("reboot")
        self.machine.power_cycle()
        if not self._operator.exists():
            self._start_driver()
            return
        shutil.rmtree(self.root / "run/nvidia", ignore_errors=True)
        command = [sys.executable, "-m", __name__, str(self.folder), self.machine.read().boot_id]
        # The shell ends at once, so that nobody has to wait for a child.
        subprocess.run(
            ["/bin/sh", "-c", '"$@" >/dev/null 2>&1 &', "sh", *command], cwd=install.PACKAGE.parent, check=True
        )


if __name__ == "__main__":
    LightHost(Path(sys.argv[1]).parent, Path(sys.argv[1]).name).await_operator(sys.argv[2])
