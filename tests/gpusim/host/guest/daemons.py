"""Daemons and jobs: real processes that keep the device files open, known to the GPU layer by their PID."""

import os
import subprocess
import time
from pathlib import Path

from gpusim.host.guest.paths import DEB_LIBRARIES, RPM_LIBRARIES
from gpusim.host.guest.system import fail, fault, machine
from gpusim.lifecycle import KERNEL_HOLDER, driver_gpus, has_switches, set_fabric_manager

RUN = Path("/run/gpusim")
# A file for each process that stands behind a client, named by its PID. It holds the unit's name.
BACKED = RUN / "clients"
FABRIC_MANAGER = "nv-fabricmanager"
PERSISTENCED = "nvidia-persistenced"
UNITS = {PERSISTENCED: "nvidia-persistenced.service", "nv-hostengine": "nvidia-dcgm.service", "nvsm": "nvsm.service"}
NO_DRIVER = "Failed to query NVIDIA devices. Please ensure that the NVIDIA device files (/dev/nvidia*) exist."


def persistenced(argv: list[str]) -> int:
    if status := holder([PERSISTENCED]):
        return status
    with machine.change() as state:
        for gpu in state.gpus:
            gpu.persistence = "--no-persistence-mode" not in argv
    return 0


def holder(argv: list[str]) -> int:
    name, state = argv[0], machine.read()
    if state.module is None:
        return fail(NO_DRIVER)
    machine.add_holder(name, _spawn(name, [gpu.minor for gpu in driver_gpus(state)], UNITS.get(name, "")))
    return 0


def fabric_manager(argv: list[str]) -> int:
    """The package's own version comes first in `argv`."""
    version, state = argv[0], machine.read()
    if problem := _fabric_problem(version):
        return fail(problem)
    _spawn(FABRIC_MANAGER, [gpu.minor for gpu in driver_gpus(state)], "")
    machine.set_fabric_manager(fault("fabric-stuck") is None)
    print("Successfully configured all the available NVSwitches to route GPU NVLink traffic.")
    return 0


def stopped(argv: list[str]) -> int:
    """Runs after a unit's process has ended, however it ended."""
    with machine.change() as state:
        ended = {int(marker.name) for marker in BACKED.glob("*") if not Path("/proc", marker.name, "fd/0").exists()}
        state.clients = [client for client in state.clients if client.pid not in ended]
        units = {(BACKED / str(pid)).read_text() for pid in ended}
        for pid in ended:
            (BACKED / str(pid)).unlink()
        if argv == [FABRIC_MANAGER]:
            set_fabric_manager(state, False)
        if argv == [PERSISTENCED] and UNITS[PERSISTENCED] in units:  # One that never ran has changed nothing.
            for gpu in state.gpus:
                gpu.persistence = False
    return 0


def adopt(argv: list[str]) -> int:
    """Put a process behind the client that the GPU layer made up with this PID."""
    with machine.change() as state:
        client = next(client for client in state.clients if client.pid == int(argv[0]))
        client.pid = _spawn(client.name, client.minors, argv[1])
    return 0


def follow_clients(_: list[str]) -> int:
    """Start and stop processes until they match the GPU layer's clients."""
    every_gpu = [gpu.minor for gpu in driver_gpus(machine.read())]
    clients = {client.pid: client for client in machine.read().clients if client.name != KERNEL_HOLDER}
    backed = {int(marker.name): marker.read_text() for marker in BACKED.glob("*")}
    for pid, unit in backed.items():
        if unit and pid not in clients:
            subprocess.run(["systemctl", "stop", unit], check=True)
    for pid, client in clients.items():
        if pid in backed:
            continue
        holds_all = not client.is_job and client.minors == every_gpu and client.instance_id is None
        known_unit = UNITS.get(client.name) if holds_all else None
        if known_unit and Path("/usr/lib/systemd/system", known_unit).exists():
            with machine.change() as state:
                state.clients = [other for other in state.clients if other.pid != pid]
            subprocess.run(["systemctl", "start", known_unit], check=True)
        else:
            unit = f"work-{os.getpid()}-{pid}.service"
            properties = ["-pType=forking", "-pExecStopPost=/usr/lib/gpusim/bin/stopped", "--slice=user.slice"]
            command = ["/usr/lib/gpusim/bin/adopt", str(pid), unit]
            subprocess.run(["systemd-run", "--quiet", "--collect", f"--unit={unit}", *properties, *command], check=True)
    return 0


def _fabric_problem(version: str) -> str | None:
    state = machine.read()
    # From 620 the daemon has a version of its own, and its library is what must match.
    if version.startswith("2."):
        for link in (Path(folder, "libnvidia-fmdrv.so.1") for folder in (DEB_LIBRARIES, RPM_LIBRARIES)):
            version = link.readlink().name.removeprefix("libnvidia-fmdrv.so.") if link.exists() else version
    slow = fault("fm-slow")
    if state.module is None:
        return "request to query NVSwitch device information from NVSwitch driver failed with error:Failed to load"
    if not has_switches(state):
        return (
            "request to query NVSwitch device information from NVSwitch driver failed with error:"
            "WARNING Nothing to do [NV_WARN_NOTHING_TO_DO]"
        )
    if not (state.nvswitches or Path("/opt/nvidia/nvlsm/sbin/nvlsm").exists()):
        return '"/opt/nvidia/nvlsm/sbin/nvlsm" does not exist'
    if version != state.module:
        return (
            f"fabric manager NVIDIA GPU driver interface version {version} don't match with driver version "
            f"{state.module}. Please update with matching NVIDIA driver package."
        )
    if slow and time.time() - (RUN / "booted").stat().st_mtime < float(slow["seconds"]):
        return (
            "[ERROR] not all local fabric manager instances finished their configuration\n"
            "[ERROR] failed to configure all the available GPUs or NVSwitches"
        )
    return None


def _spawn(name: str, minors: list[int], unit: str) -> int:
    """Leave `sleep` running under this name, with the GPUs open."""
    program = RUN / "bin" / os.path.basename(name)
    for folder in (program.parent, BACKED):
        folder.mkdir(parents=True, exist_ok=True)
    if not program.exists():
        program.symlink_to("/usr/bin/sleep")
    devices = [os.open(f"/dev/nvidia{suffix}", os.O_RDWR) for suffix in ("ctl", *minors)]
    command = [os.path.join("/usr/bin", name), "infinity"]
    null = subprocess.DEVNULL
    process = subprocess.Popen(command, executable=program, pass_fds=devices, stdin=null, stdout=null, stderr=null)
    (BACKED / str(process.pid)).write_text(unit)
    return process.pid
