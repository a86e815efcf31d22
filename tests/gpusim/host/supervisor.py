"""Keeps one host running through its reboots: `python -m gpusim.host.supervisor FLEET NAME`.

It runs in mount and network namespaces of its own, so the host's root, its changes and its network vanish with it.
"""

import os
import subprocess
import sys
from pathlib import Path

from gpusim.host import cgroups
from gpusim.host.booting import boot_kernel
from gpusim.host.commands import run
from gpusim.host.guest.kernel_view import KernelView
from gpusim.host.guest.paths import MACHINE, SHARED
from gpusim.host.images import lower_dirs
from gpusim.host.record import Host
from gpusim.state import Interface

RUN = Path("/run/gpusim")
ROOT = RUN / "root"
REBOOTED = 133
# With --network-namespace-path, the host's /sys would show the supervisor's interfaces.
# A console that nobody reads fills up, and systemd then waits for ever.
NSPAWN = (
    "nsenter --net=/run/netns/host systemd-nspawn --quiet --boot --register=no --keep-unit --console=read-only "
    "--link-journal=no --resolv-conf=off --timezone=off --settings=no --machine=gpusim"
)


def supervise(host: Host) -> None:
    _mount_root(host)
    _make_network(host.machine.read().interfaces)
    (RUN / host.token).symlink_to("../netns/host")
    host.run.symlink_to(f"/proc/{os.getpid()}/root{RUN}")
    while _boot(host) == REBOOTED:
        host.machine.append_log("reboot", action="reboot")
        KernelView(host.machine).clear()
        host.machine.power_cycle()


def _mount_root(host: Host) -> None:
    run("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", "/run")
    for folder in (ROOT, RUN / "upper", RUN / "work"):
        folder.mkdir(parents=True)
    lower = lower_dirs([*map(Path, host.layers), host.folder / "files"])
    run("mount", "-t", "overlay", "-o", f"lowerdir={lower},upperdir={RUN}/upper,workdir={RUN}/work", "overlay", ROOT)


def _make_network(interfaces: list[Interface]) -> None:
    """Each cable ends in the supervisor's namespace, where nothing has an address."""
    outside, inside = ["netns add host"], ["link set lo up"]
    for port, interface in enumerate(interfaces):
        name = interface.name
        if name.startswith("docker"):
            inside.append(f"link add {name} type bridge")
        else:
            outside += [f"link add port{port} type veth peer name {name} netns host", f"link set port{port} up"]
        inside += [f"address add {interface.address} broadcast + dev {name}", f"link set {name} up"]
        if interface.gateway:
            inside.append(f"route add default via {interface.gateway} dev {name} metric 100")
    run("ip", "-batch", "-", stdin="\n".join(outside))
    run("ip", "-netns", "host", "-batch", "-", stdin="\n".join(inside))


def _boot(host: Host) -> int:
    kernel = boot_kernel(ROOT)
    with host.machine.change() as state:
        state.kernel = kernel
    (host.shared / "osrelease").write_text(f"{kernel}\n")
    (host.shared / "cmdline").write_text(f"BOOT_IMAGE=/boot/vmlinuz-{kernel} root=/dev/vda1 ro\n")
    options = [f"--directory={ROOT}", f"--hostname={host.name}"]
    options += [f"--bind={host.machine.folder}:{MACHINE}", f"--bind={host.shared}:{SHARED}"]
    options += [f"--bind-ro={source}:{target}" for target, source in host.binds.items()]
    cgroup = f"{host.cgroup}/boot"
    status = subprocess.run([*NSPAWN.split(), *options], preexec_fn=lambda: cgroups.join(cgroup)).returncode
    cgroups.remove(cgroup)
    return status


if __name__ == "__main__":
    supervise(Host.load(Path(sys.argv[1]), sys.argv[2]))
