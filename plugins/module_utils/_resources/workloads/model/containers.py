"""Container runtimes, containers and CDI specifications, as observed."""

from __future__ import annotations

from dataclasses import dataclass

TOOLKIT = "nvidia-container-toolkit"
# They depend on one another at exactly one version.
TOOLKIT_PACKAGES = (TOOLKIT, f"{TOOLKIT}-base", "libnvidia-container-tools", "libnvidia-container1")
LEFT_TO_THE_OPERATOR = (
    "The driver is the GPU Operator's, which also gives containers their GPUs. Set gpu_containers_enabled to false for "
    "this host."
)
# The file that NVIDIA's own refresh service writes. Its devices win over those of /etc/cdi.
CDI_SPEC = "/var/run/cdi/nvidia.yaml"
# CUDA cannot start without it, and nvidia-ctk lists it only if it exists.
UVM_FILE = "/dev/nvidia-uvm"


@dataclass(frozen=True)
class Runtime:
    name: str
    configured: bool
    # Whether its daemon runs.
    active: bool = False
    # The daemon lacks the runtime, or has run since before the toolkit came.
    outdated: bool = False
    # Its containers outlive a restart of the daemon.
    keeps_containers: bool = True
    # The daemon does not tell what it has.
    silent: bool = False


@dataclass(frozen=True)
class Container:
    name: str
    of_docker: bool
    has_gpus: bool
    pids: frozenset[int]


@dataclass(frozen=True)
class CdiSpec:
    path: str
    names: frozenset[str]
    # The host's files that it names, and those of them that do not exist.
    files: frozenset[str]
    missing: tuple[str, ...]
