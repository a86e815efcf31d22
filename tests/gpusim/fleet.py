"""A folder of simulated hosts, light or booted, and what can be done to them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import yaml

from gpusim import faults, unpackaged
from gpusim.errors import SimulatorError
from gpusim.light import LightHost, check_light_spec
from gpusim.machine import Machine
from gpusim.spec import HostSpec, checked_version


def host_layer() -> ModuleType:
    from gpusim import host  # light hosts never need it

    return host


class Fleet:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.inventory = self.folder / "inventory.yml"

    def names(self) -> list[str]:
        return sorted(path.parents[1].name for path in self.folder.glob("*/gpu/state.json"))

    def machine(self, name: str) -> Machine:
        if name not in self.names():
            raise SimulatorError(f"{self.folder} has no host '{name}'; it has: {', '.join(self.names()) or 'none'}")
        return Machine.of(self.folder, name)

    def is_booted(self, name: str) -> bool:
        return self.machine(name).read().booted

    def up(self, specs: list[HostSpec], *, light: bool) -> None:
        """Start hosts, and add them to the inventory."""
        names = [spec.name for spec in specs]
        for name in names:
            if names.count(name) > 1 or (self.folder / name).exists():
                raise SimulatorError(f"the name '{name}' is taken in {self.folder}")
        earlier = self._inventory_hosts()
        added = self._start_light(specs) if light else self._boot(specs)
        self.inventory.write_text(yaml.safe_dump({"all": {"hosts": earlier | added}}, sort_keys=False, width=1000))

    def _inventory_hosts(self) -> dict[str, object]:
        return yaml.safe_load(self.inventory.read_text())["all"]["hosts"] if self.inventory.exists() else {}

    def _start_light(self, specs: list[HostSpec]) -> dict[str, object]:
        for spec in specs:
            check_light_spec(spec)
        for spec in specs:
            LightHost(self.folder, spec.name).create(spec)
        return {spec.name: LightHost(self.folder, spec.name).inventory_variables for spec in specs}

    def _boot(self, specs: list[HostSpec]) -> dict[str, object]:
        if reason := host_layer().why_unbootable():
            raise SimulatorError(reason)
        self.folder.mkdir(parents=True, exist_ok=True)
        return dict(host_layer().up(self.folder, specs))

    def down(self) -> None:
        """Stop the hosts and remove their files. Anything else in the folder stays."""
        names = self.names()
        if any(self.is_booted(name) for name in names):
            host_layer().down(self.folder)
        for name in names:
            if (self.folder / name).exists():
                shutil.rmtree(self.folder / name)
        if names:
            self.inventory.unlink(missing_ok=True)

    def execute(self, name: str, argv: list[str]) -> int:
        if self.is_booted(name):
            return int(host_layer().exec_command(self.folder, name, argv))
        try:
            return subprocess.call(argv, env=os.environ | LightHost(self.folder, name).environment)
        except FileNotFoundError:
            print(f"{argv[0]}: command not found", file=sys.stderr)
            return 127

    def reboot(self, name: str) -> None:
        if self.is_booted(name):
            host_layer().reboot(self.folder, name)
        else:
            LightHost(self.folder, name).reboot()

    def inject(self, name: str, fault: str, options: dict[str, str]) -> None:
        booted = self.is_booted(name)
        host_faults = host_layer().FAULTS if booted else {}
        if fault in host_faults:
            host_layer().inject(self.folder, name, fault, options)
        elif fault in faults.FAULTS:
            faults.inject(self.machine(name), fault, options)
            if booted:
                host_layer().follow_clients(self.folder, name)
        elif fault in unpackaged.FAULTS:
            LightHost(self.folder, name).replace_driver(fault, options)
        elif fault == "mismatch":
            if options.keys() != {"library"}:
                raise SimulatorError("mismatch takes one option, library=VERSION")
            LightHost(self.folder, name).replace_library(checked_version(options["library"]))
        else:
            known = dict.fromkeys([*faults.FAULTS, "mismatch", *unpackaged.FAULTS, *host_faults])
            raise SimulatorError(f"unknown fault '{fault}'; choose from {', '.join(known)}")
