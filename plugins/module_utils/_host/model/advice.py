"""What can be done about a host's driver. That depends on whose it is, so all advice on it is worded here."""

from __future__ import annotations

from .host import GPU_OPERATOR, RUNFILE, Host

DRIVER_POD = "the GPU Operator's driver pod on this node"


def is_ours_to_manage(host: Host) -> bool:
    """gpu_driver_version can install, change and repair the driver."""
    return host.means.has_packages and not host.driver.is_foreign


def mend_driver(host: Host) -> str:
    if host.driver.is_starting:
        return "Wait for it, which takes some minutes."
    if host.driver.source == GPU_OPERATOR:
        return f"Read the log of {DRIVER_POD}."
    if is_ours_to_manage(host):
        return "Run gpu_setup with gpu_driver_version set, which repairs the driver."
    if host.driver.status == "absent":
        return "Install the driver by this system's own means."
    return f"Repair the driver {_where(host)}."


def how_to_change_driver(host: Host) -> str:
    """It ends a sentence such as "Upgrade the driver, ..."."""
    return "with gpu_driver_version" if is_ours_to_manage(host) else _where(host)


def with_hosts_commands(advice: str, host: Host) -> str:
    """nvidia-smi is not on every host's PATH."""
    if command := host.means.nvidia_smi:
        return advice.replace("`nvidia-smi", f"`{command}")
    return advice + " The host has no nvidia-smi, so install that first." * ("`nvidia-smi" in advice)


def _where(host: Host) -> str:
    places = {GPU_OPERATOR: "in the GPU Operator's ClusterPolicy", RUNFILE: "with NVIDIA's .run installer"}
    return places.get(host.driver.source or "", "in the way that it was installed, such as in the host's image")
