"""Simulated hosts for tests, behind the `fleet` fixture."""

import functools
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from gpusim.fleet import Fleet, host_layer
from gpusim.host.fleet import inside
from gpusim.host.guest.paths import SHARED
from gpusim.host.record import Host as Record
from gpusim.isolated.root import why_not_isolated
from gpusim.light import LightHost
from gpusim.spec import parse_spec
from support.data import skip_or_fail
from support.reuse import place_code, spare_compiling
from support.reuse.forks import Forks

GPUSIM = Path(sys.executable).with_name("gpusim")


def require_bootable():
    if reason := host_layer().why_unbootable():
        skip_or_fail(reason)


def require_isolation():
    if reason := why_not_isolated():
        skip_or_fail(reason)


class Host:
    """`root` and `environment` belong to light hosts, and `shared` and `forks` to booted ones."""

    def __init__(self, fleet, name):
        self._fleet = fleet
        self.name = name
        self.inventory = fleet.inventory
        self.machine = fleet.machine(name)
        self.booted = fleet.is_booted(name)
        self.light = not self.booted
        if self.booted:
            self._record = Record.load(fleet.folder, name)
            self.shared, self.python = self._record.shared, "python3"
            self.forks = Forks(self._fork_server)
        else:
            light = LightHost(fleet.folder, name)
            self.root, self.python, self.environment = light.root, light.python, light.environment

    @functools.cached_property
    def code(self):
        """The folder, as a booted host sees it, from which its Python can import the collection's modules."""
        place_code(self.shared / "code")
        return Path(SHARED, "code")

    def _fork_server(self):
        return inside(self._record, ["env", f"--chdir={self.code}", str(self.python), "-m", "fork_server"])

    def run(self, *argv, check=False, **options):
        """Run a command on the host, and return the CompletedProcess with its output as text."""
        argv = [str(word) for word in argv]
        if self.booted:
            argv = inside(self._record, argv)
        else:
            options["env"] = os.environ | self.environment | options.get("env", {})
        return subprocess.run(argv, capture_output=True, text=True, check=check, **options)

    def inject(self, fault, **options):
        self._fleet.inject(self.name, fault, {key: str(value) for key, value in options.items()})

    def log(self):
        return self.machine.log()

    def calls(self):
        return self.machine.calls()

    def reboot(self):
        self._fleet.reboot(self.name)


class FleetFixture:
    def __init__(self, folder, *, precompiled=False):
        self._fleet, self._precompiled = Fleet(folder), precompiled
        self._booted = []
        self.folder = self._fleet.folder
        self.inventory = self._fleet.inventory

    def light(self, *specs):
        """Start light hosts from `NAME=MODEL,...`. Returns the host, or a list when given several."""
        return self._up(specs, light=True)

    def boot(self, *specs):
        """As `light`, with hosts that boot."""
        require_bootable()
        return self._up(specs, light=False)

    def _up(self, texts, light):
        specs = [parse_spec(text) for text in texts]
        self._fleet.up(specs, light=light)
        hosts = [Host(self._fleet, spec.name) for spec in specs]
        self._booted += [] if light else hosts
        if self._precompiled:
            for host in hosts:
                spare_compiling(host)
        return hosts[0] if len(hosts) == 1 else hosts

    def down(self):
        self._fleet.down()
        for host in self._booted:
            host.forks.close()


def open_fleet():
    """In a folder that others may enter, unlike pytest's own: a PyTorch environment never runs as root."""
    with tempfile.TemporaryDirectory(prefix="fleet-") as folder:
        Path(folder).chmod(0o755)
        hosts = FleetFixture(Path(folder), precompiled=True)
        yield hosts
        hosts.down()
