"""What keeps a scenario that has a real inventory from the real hosts, from their scheduler, and from this machine."""

from collections.abc import Mapping
from pathlib import Path

from gpusim.errors import SimulatorError
from gpusim.unpackaged import write_file

Variables = Mapping[str, object]

# testinfra runs `ssh` itself for the short name. With this one it asks Ansible, which knows the way.
SSH = "ansible.builtin.ssh"
SSH_NAMES = ("", "smart", "ssh", "ansible.legacy.ssh", SSH)
# A scenario may have started containers beside the simulated hosts.
CONTAINERS = ("docker", "docker_api", "podman")
THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
# Whatever else an inventory says, SSH reaches a host by these.
WAY_TO_A_HOST = (
    *("ansible_ssh_executable", "ansible_ssh_host", "ansible_ssh_user", "ansible_ssh_port", "ansible_ssh_args"),
    *("ansible_ssh_common_args", "ansible_ssh_extra_args", "ansible_ssh_transfer_method"),
)
# gpusim_create reports each of these.
CHECKED = ("ansible_connection", *WAY_TO_A_HOST, "gpu_drain_method", "gpu_drain_delegate")
NO_DRAIN = "the drain would run on this machine, and reach the real scheduler; set gpu_drain_method: none"
BARS = {
    "ssh": "this host was not simulated, and a scenario connects to no real one. "
    "Give it a gpusim_model, and run molecule destroy and molecule create.",
    "kubectl": f"{NO_DRAIN}, or name a kubectl for tests in gpu_drain_kubectl",
}


def bar(folder: Path, program: str) -> Path:
    """What takes the place of one of BARS."""
    return folder / f"gpusim-no-{program}"


def put_up_bars(folder: Path) -> dict[str, str]:
    """Returns the variables, for all hosts, that lead to them."""
    for program, message in BARS.items():
        write_file(bar(folder, program), f"#!/bin/sh\necho 'gpusim: {message}' >&2\nexit 255\n", 0o755)
    # A role or a play may choose the method, and no check of the inventory sees that.
    runs_here = (
        "gpu_drain_method | default('') == 'kubernetes' "
        f"and gpu_drain_delegate | default('localhost', true) in {list(THIS_MACHINE)}"
    )
    return {
        "ansible_connection": SSH,
        "ansible_ssh_executable": str(bar(folder, "ssh")),
        "gpusim_no_kubectl": str(bar(folder, "kubectl")),
        "gpu_drain_kubectl": f"{{{{ [gpusim_no_kubectl] if {runs_here} else none }}}}",
    }


def take_down_bars(folder: Path) -> None:
    for program in BARS:
        bar(folder, program).unlink(missing_ok=True)


def check_simulated(name: str, given: Variables, ours: Variables) -> None:
    """The host's own variables outrank ours."""
    past = _overridden(given, ours) if _text(given, "ansible_connection") in SSH_NAMES else "ansible_connection"
    if past:
        raise SimulatorError(f"{_leads_away(name, past)}, or set it for a group and not for the host")
    method = _text(given, "gpu_drain_method")
    delegate = _text(given, "gpu_drain_delegate") or ("localhost" if method == "kubernetes" else name)
    if method not in ("", "none") and delegate in THIS_MACHINE:
        raise SimulatorError(f"{name}: {NO_DRAIN}, as with --extra-vars in molecule.yml")


def check_other(name: str, given: Variables, ours: Variables) -> None:
    """A host without a model has to be unreachable, since `hosts: all` takes it in."""
    connection = _text(given, "ansible_connection")
    kind = connection.rpartition(".")[2]
    if kind == "local":
        raise SimulatorError(
            f"{name}: the inventory's ansible_connection could lead a role to this machine and its GPUs; "
            f"leave that host out of the scenario, as with --limit=!{name} in molecule.yml"
        )
    past = _overridden(given, ours) if connection in SSH_NAMES else "ansible_connection"
    if past and kind not in CONTAINERS:
        raise SimulatorError(_leads_away(name, past))


def _text(variables: Variables, name: str) -> str:
    return str(variables.get(name) or "").strip()


def _overridden(given: Variables, ours: Variables) -> str | None:
    return next((key for key in WAY_TO_A_HOST if key in ours and _text(given, key) != _text(ours, key)), None)


def _leads_away(name: str, variable: str) -> str:
    return (
        f"{name}: the inventory's {variable} could lead this scenario to a real host; "
        "leave that variable out of the scenario's inventory"
    )
