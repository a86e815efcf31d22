"""A testinfra host for a simulated host. It looks with the host's own tools, never with the collection's."""

import functools
import json
import os
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import testinfra.host
from testinfra.backend.ansible import AnsibleBackend
from testinfra.backend.base import CommandResult
from testinfra.utils.ansible_runner import AnsibleRunner

from gpusim.errors import SimulatorError
from gpusim.fleet import Fleet
from gpusim.isolated.root import is_isolated

# Packages that carry the driver's version. The container toolkit and the kernel's flavour do not.
DRIVER_PACKAGE = re.compile(r"(?!.*(container|pinning))(kmod-|lib)?nvidia|cuda-drivers|libcuda1")
# On a light host these would find nothing, and so pass every test that something is absent.
NEED_A_BOOTED_HOST = ("package", "service", "process", "socket", "interface", "mount_point", "sysctl", "iptables")


class _Runner(AnsibleRunner):
    """Its variables are those of all the scenario's inventories. testinfra's own reads one."""

    def __init__(self, inventory: Path, sources: Sequence[str]) -> None:
        super().__init__(str(inventory))
        self._sources = sources or [str(inventory)]

    @functools.cached_property
    def inventory(self) -> dict[str, Any]:
        command = ["ansible-inventory", "--list", *(f"--inventory={source}" for source in self._sources)]
        environment = os.environ | {"ANSIBLE_VERBOSITY": "0"}
        listing = subprocess.check_output(command, stdin=subprocess.DEVNULL, env=environment)
        return dict(json.loads(listing, object_hook=lambda found: found.get("__ansible_unsafe", found)))


class _Backend(AnsibleBackend):
    """Commands go straight to the host. Only `host.ansible` takes Ansible's time."""

    NAME = "gpusim"

    def __init__(self, fleet: Fleet, name: str, runner: AnsibleRunner) -> None:
        super().__init__(name)
        self._fleet, self._runner = fleet, runner

    @property
    def ansible_runner(self) -> AnsibleRunner:
        return self._runner

    def run(self, command: str, *args: str, **kwargs: Any) -> CommandResult:
        command = self.get_command(command, *args)
        argv, environment = self._fleet.command_line(self.host, ["/bin/sh", "-c", command])
        done = subprocess.run(argv, env=environment, stdin=subprocess.DEVNULL, capture_output=True)
        return self.result(done.returncode, self.encode(command), done.stdout, done.stderr)


class InspectedHost(testinfra.host.Host):
    def __init__(self, folder: Path, name: str, inventory: Path | None = None, sources: Sequence[str] = ()) -> None:
        self._fleet = Fleet(folder)
        self.name, self.booted = name, self._fleet.is_booted(name)
        super().__init__(_Backend(self._fleet, name, _Runner(inventory or self._fleet.inventory, sources)))
        self.backend.set_host(self)

    def __getattr__(self, name: str) -> Any:
        if name in NEED_A_BOOTED_HOST and not self.booted:
            raise SimulatorError(f"host.{name} needs a booted host; set gpusim_boot: true for {self.name}")
        if name == "file" and not (self.booted or is_isolated(self._fleet.folder / self.name)):
            raise SimulatorError(f"host.file would read this machine's files; start {self.name} with --isolated")
        return super().__getattr__(name)

    def inject(self, fault: str, **options: object) -> None:
        self._fleet.inject(self.name, fault, {key: str(value) for key, value in options.items()})

    def finish_booting(self) -> None:
        """SSH answers before the MIG layout is restored."""
        if self.booted:
            self.run("timeout 300 systemctl is-system-running --wait")

    def writes(self, kind: str | None = None) -> list[dict[str, object]]:
        """What the simulator saw the host receive."""
        return [entry for entry in self._fleet.machine(self.name).log() if kind in (None, entry["kind"])]

    def query(self, field: str) -> list[str]:
        """A field of `nvidia-smi --query-gpu`, for each GPU."""
        return self.check_output("nvidia-smi --query-gpu=%s --format=csv,noheader", field).splitlines()

    def mig_devices(self) -> list[list[str]]:
        """Each GPU's MIG devices, largest first."""
        gpus = re.split(r"^GPU \d+:", self.check_output("nvidia-smi -L"), flags=re.M)[1:]
        return [sorted(re.findall(r"^ +MIG (\S+)", gpu, re.M), reverse=True) for gpu in gpus]

    def driver_packages(self) -> dict[str, str]:
        """The upstream version of each installed package of the driver, by name. A light host has none."""
        if not self.booted:
            return {}
        if self.exists("dpkg-query"):
            listing = self.check_output(
                r"dpkg-query -W -f '${db:Status-Status} ${Package} ${source:Upstream-Version}\n'"
            )
        else:
            listing = self.check_output(r"rpm -qa --qf 'installed %{NAME} %{VERSION}\n'")
        rows = (line.split() for line in listing.splitlines() if line.startswith("installed "))
        return {name: version for _status, name, version in rows if DRIVER_PACKAGE.match(name)}

    def driver_versions(self) -> set[str]:
        """Those of the loaded module and of every package. A sound host has one."""
        return {*self.query("driver_version"), *self.driver_packages().values()}

    def fabric_manager_version(self) -> str:
        (version,) = {version for name, version in self.driver_packages().items() if "fabric" in name}
        return version

    def is_active(self, service: str) -> bool:
        if not self.booted:
            raise SimulatorError(f"services need a booted host; set gpusim_boot: true for {self.name}")
        return self.run("systemctl is-active --quiet %s", service).succeeded
