"""Start, enter, reboot and stop booted hosts."""

import secrets
import subprocess
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from gpusim.create import create_machine
from gpusim.errors import SimulatorError
from gpusim.host import access, cgroups, images
from gpusim.host.commands import SYSTEM_PATH
from gpusim.host.guest.paths import CODE, REPOSITORIES, TOOLS
from gpusim.host.packages.model import Files
from gpusim.host.packages.repositories import repositories
from gpusim.host.recipe import Recipe, recipe_for
from gpusim.host.record import Host
from gpusim.host.system_layer import layers_for
from gpusim.host.tree import write_tree
from gpusim.spec import HostSpec

BOOT_SECONDS = 180
SYSTEMCTL = f"{TOOLS}/real/systemctl"


def up(fleet: Path, specs: Sequence[HostSpec]) -> dict[str, dict[str, str]]:
    """Return each host's inventory variables. After a failure, the caller stops them."""
    fleet = fleet.resolve()
    hosts = []
    recipes = [recipe_for(spec, create_machine(fleet, spec, booted=True).read()) for spec in specs]
    for spec, recipe, layers in zip(specs, recipes, _build(recipes), strict=True):
        hosts.append(_create(fleet, spec, recipe, layers))
        _start(hosts[-1])
    for host in hosts:
        _wait_for_boot(host)
    return {host.name: access.inventory_variables(host) for host in hosts}


def down(fleet: Path, name: str) -> None:
    host = Host.load(fleet, name)
    cgroups.remove(host.cgroup)
    host.run.unlink(missing_ok=True)


def is_running(fleet: Path, name: str) -> bool:
    return bool(cgroups.processes(Host.load(fleet, name).cgroup))


def command_line(fleet: Path, name: str, argv: Sequence[str]) -> list[str]:
    return inside(Host.load(fleet, name), argv)


def reboot(fleet: Path, name: str) -> None:
    host = Host.load(fleet, name)
    before = _init_pid(host)
    subprocess.run(inside(host, [SYSTEMCTL, "reboot"]), capture_output=True)  # it may be killed by the reboot
    _wait_for_boot(host, earlier_init=before)


def inside(host: Host, argv: Sequence[str]) -> list[str]:
    """The command line that runs `argv` in the host."""
    if (init := _init_pid(host)) is None:
        raise SimulatorError(f"host '{host.name}' is not running")
    return _enter(init, argv)


def _enter(init: int, argv: Sequence[str]) -> list[str]:
    environment = (f"PATH={SYSTEM_PATH}", "HOME=/root", "LANG=C.UTF-8", "DEBIAN_FRONTEND=noninteractive")
    # A shutdown stops every process for a moment. nsenter would stop with its child for good, so a shell forks instead.
    fork = ("/bin/sh", "-c", '"$@"; exit', "sh")
    return ["nsenter", f"--target={init}", "--all", "--no-fork", *fork, "env", "-i", *environment, *argv]


def _build(recipes: list[Recipe]) -> list[list[Path]]:
    with ThreadPoolExecutor() as pool:
        # The repositories need no root filesystem, so a cold cache builds both at once.
        builds = [pool.submit(repositories, recipe.distro) for recipe in recipes]
        stacks = list(pool.map(layers_for, recipes))
        for build in builds:
            build.result()
    return stacks


def _create(fleet: Path, spec: HostSpec, recipe: Recipe, layers: list[Path]) -> Host:
    binds = {CODE: str(images.code()), REPOSITORIES: str(repositories(recipe.distro))}
    if shared := spec.options.get("share"):
        binds[f"/opt/{Path(shared).name}"] = str(Path(shared).resolve())
    host = Host(str(fleet), spec.name, secrets.token_hex(4), spec.os, recipe.login, list(map(str, layers)), binds)
    for folder in ("faults", "firmware"):
        (host.shared / folder).mkdir(parents=True)
    files: Files = {
        "/etc/hostname": f"{host.name}\n",
        "/etc/hosts": f"127.0.0.1 localhost\n127.0.1.1 {host.name}\n",
        "/etc/machine-id": f"{secrets.token_hex(16)}\n",
        f"/etc/ssh/authorized_keys/{host.login}": access.prepare_ssh(host),
    }
    write_tree(host.folder / "files", {**files, **spec.model.files})
    host.save()
    return host


def _start(host: Host) -> None:
    detached = ["setsid", "--fork", "unshare", "--mount", "--net"]
    with (host.folder / "console.log").open("w") as log:
        subprocess.run(
            [*detached, sys.executable, "-m", "gpusim.host.supervisor", host.fleet, host.name],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd="/",
            env={"PATH": SYSTEM_PATH, "PYTHONPATH": str(Path(__file__).parents[2])},
            preexec_fn=lambda: cgroups.join(f"{host.cgroup}/supervisor"),
            check=True,
        )


def _init_pid(host: Host) -> int | None:
    """The host's systemd, once it runs. Until then nspawn's child still has this machine's root."""
    for pid in cgroups.processes(f"{host.cgroup}/boot"):
        try:
            status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
        except OSError:
            continue
        if status["Name"].strip() == "systemd" and status["NSpid"].split()[1:] == ["1"]:
            return pid
    return None


def _wait_for_boot(host: Host, earlier_init: int | None = None) -> None:
    deadline = time.monotonic() + BOOT_SECONDS
    while time.monotonic() < deadline and cgroups.processes(host.cgroup):
        init = _init_pid(host)
        if init is not None and init != earlier_init:
            wait = ["timeout", str(BOOT_SECONDS), SYSTEMCTL, "is-system-running", "--wait"]
            if subprocess.run(_enter(init, wait), capture_output=True).stdout in (b"running\n", b"degraded\n"):
                return
        time.sleep(0.1)
    raise SimulatorError(f"host '{host.name}' did not boot:\n{(host.folder / 'console.log').read_text()[-2000:]}")
