"""CDI specifications. Hosts have no YAML parser, and the few keys that matter look alike in YAML and JSON."""

from __future__ import annotations

import re

from ...._host import systemd
from ...._host.driver_files import DriverPrograms
from ...._host.machine import Machine, wait_for
from ...._host.recording import recorded
from ..model.containers import UVM_FILE, CdiSpec
from ..model.devices import CDI_KIND

_PATTERNS = [f"{folder}/*.{kind}" for folder in ("/etc/cdi", "/var/run/cdi") for kind in ("yaml", "json")]
_ENTRY = re.compile(r"""(?:^[ \t-]*|[{,]\s*)["']?(kind|name|path|hostPath)["']?\s*:[ \t]*["']?([^\s"',}]+)""", re.M)
# The limit that NVIDIA gives its service.
_REFRESH_WAIT = 90


@recorded("cdi_specs")
def read_specs(machine: Machine) -> tuple[CdiSpec, ...]:
    paths = (path for pattern in _PATTERNS for path in machine.glob(pattern))
    return tuple(filter(None, (parse_spec(machine, path, machine.read(path) or "") for path in paths)))


def parse_spec(machine: Machine, path: str, text: str) -> CdiSpec | None:
    """None if it is not about NVIDIA's GPUs."""
    entries = set(_ENTRY.findall(text))
    if ("kind", CDI_KIND) not in entries:
        return None
    files = frozenset(value for key, value in entries if key in ("path", "hostPath"))
    missing = tuple(sorted(file for file in files if not machine.exists(file)))
    return CdiSpec(path, frozenset(value for key, value in entries if key == "name"), files, missing)


def generate_spec(machine: Machine, timeout: float) -> str:
    if not machine.exists(UVM_FILE):  # Only the first CUDA program since the boot creates it.
        # Not with --load-kernel-modules, which makes no file on a host that lacks or forbids nvidia-modeset.
        if not machine.exists("/sys/module/nvidia_uvm") and machine.which("modprobe"):
            machine.run(["modprobe", "nvidia_uvm"], timeout=timeout).check()
        machine.run(["nvidia-ctk", "system", "create-device-nodes", "--control-devices"], timeout=timeout).check()
    programs, command = DriverPrograms(machine), ["nvidia-ctk", "cdi", "generate"]
    if programs.library and not programs.library.is_in_usual_folder:
        command.append(f"--library-search-path={programs.library.folder}")
    return programs.run(command, timeout=timeout).check().stdout


def wait_for_nvidia_refresh(machine: Machine) -> None:
    """NVIDIA's service writes the same file. One that began before a MIG change must not finish after us."""
    if systemd.is_present(machine):
        query = ["systemctl", "is-active", "nvidia-cdi-refresh.service"]
        wait_for(lambda: machine.run(query).stdout.strip() != "activating", _REFRESH_WAIT)
