"""Container runtimes and their running containers."""

from __future__ import annotations

import json
import os
import re

from ...._host import systemd
from ...._host.holders import find_containers
from ...._host.machine import Machine, has_program
from ...._host.model.errors import Refused
from ...._host.recording import momentary, recorded
from ..model.containers import Container, Runtime
from .daemons import ask_daemon

PROGRAMS = {"docker": "dockerd", "containerd": "containerd", "podman": "podman"}
# What nvidia-ctk may write. podman reads the CDI specification, and needs no configuration.
CONFIG_FILES = {
    "docker": ("/etc/docker/daemon.json",),
    "containerd": ("/etc/containerd/config.toml", "/etc/containerd/conf.d/99-nvidia.toml"),
}
# Names the run of a daemon that predates the toolkit or its configuration. A reboot clears it.
_OUTDATED = "/run/gpufleet-{}.outdated"
_NVIDIA_TABLE = re.compile(r"""^\s*\[.*\.runtimes\.["']?nvidia["']?[].]""", re.M)


def is_installed(machine: Machine, runtime: str) -> bool:
    return has_program(machine, PROGRAMS[runtime])


def is_configured(machine: Machine, name: str) -> bool:
    if name == "docker":
        runtimes = _docker_config(machine).get("runtimes")
        return isinstance(runtimes, dict) and "nvidia" in runtimes
    return any(_NVIDIA_TABLE.search(machine.read(path) or "") for path in CONFIG_FILES[name])


@recorded("runtime")
def read_runtime(machine: Machine, name: str) -> Runtime:
    for path in CONFIG_FILES[name]:
        machine.require_trusted(path)  # nvidia-ctk would follow any link.
    configured = is_configured(machine, name)
    if not systemd.is_active(machine, name):
        return Runtime(name, configured)
    daemon, marked = ask_daemon(machine, name), machine.value(_OUTDATED.format(name))
    outdated = marked is not None and marked == _invocation(machine, name)
    if daemon is None:
        return Runtime(name, configured, True, outdated, keeps_containers=name != "docker", silent=True)
    return Runtime(name, configured, True, outdated or not daemon.has_nvidia, daemon.keeps_containers)


def mark_outdated(machine: Machine, name: str) -> None:
    """So that the next run restarts the daemon, if this one is cut off before it does."""
    machine.write(_OUTDATED.format(name), _invocation(machine, name))


@momentary(())
def running_containers(machine: Machine) -> tuple[Container, ...]:
    return tuple(
        Container(name, engine == "docker", any(_sees_gpus(machine, pid) for pid in pids), frozenset(pids))
        for (name, engine), pids in sorted(find_containers(machine).items())
    )


def _sees_gpus(machine: Machine, pid: int) -> bool:
    """A container that has GPUs loses them at a reload, whether or not it has them open."""
    try:
        os.stat(machine.path(f"/proc/{pid}/root/dev/nvidiactl"))
    except OSError as error:
        return isinstance(error, PermissionError)
    return True


def _docker_config(machine: Machine) -> dict[str, object]:
    path = CONFIG_FILES["docker"][0]
    try:
        config = json.loads(machine.value(path) or "{}")
    except ValueError as error:
        raise Refused(f"{path} is not valid JSON ({error}). Repair it first.") from None
    if not isinstance(config, dict):
        raise Refused(f"{path} does not hold a JSON object. Repair it first.")
    return config


def _invocation(machine: Machine, name: str) -> str:
    return machine.run(["systemctl", "show", "--property=InvocationID", "--value", f"{name}.service"]).stdout.strip()
