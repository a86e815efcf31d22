"""A folder of simulated hosts, light or booted, and what can be done to them."""

import fcntl
import os
import shutil
import subprocess
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import ModuleType

import yaml

from gpusim import faults, unpackaged
from gpusim.errors import SimulatorError
from gpusim.isolated.root import end_processes, is_isolated
from gpusim.light import LightHost, check_light_spec
from gpusim.machine import Machine
from gpusim.spec import HostSpec, checked_version

# In a host's folder until it is up. It tells the remains of a killed `up` from a host, and from a folder of the user's.
UNFINISHED = ".gpusim-unfinished"


def host_layer() -> ModuleType:
    from gpusim import host  # light hosts never need it

    return host


class Fleet:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.inventory = self.folder / "inventory.yml"

    def names(self) -> list[str]:
        made = {path.parents[1].name for path in self.folder.glob("*/gpu/state.json")}
        return sorted(made - self._unfinished())

    def _unfinished(self) -> set[str]:
        return {path.parent.name for path in self.folder.glob(f"*/{UNFINISHED}")}

    def machine(self, name: str) -> Machine:
        if name not in self.names():
            raise SimulatorError(f"{self.folder} has no host '{name}'; it has: {', '.join(self.names()) or 'none'}")
        return Machine.of(self.folder, name)

    def is_booted(self, name: str) -> bool:
        return self.machine(name).read().booted

    def is_running(self, name: str) -> bool:
        """A booted host does not outlast a restart of this machine."""
        return not self.is_booted(name) or bool(host_layer().is_running(self.folder, name))

    def up(self, specs: list[HostSpec], *, light: bool, isolated: bool = False) -> None:
        """Start all of the hosts or none, and add them to the inventory."""
        if light:
            for spec in specs:
                check_light_spec(spec)
        elif reason := host_layer().why_unbootable():
            raise SimulatorError(reason)
        os.umask(0o022)  # A host's other users must be able to read its files, and not to write them.
        made = [folder for folder in (self.folder, *self.folder.parents) if not folder.exists()]
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with self._locked():
                self._up(specs, light, isolated)
        except BaseException:
            with suppress(OSError):
                for folder in made:
                    folder.rmdir()
            raise

    def _up(self, specs: list[HostSpec], light: bool, isolated: bool) -> None:
        self._remove(self._unfinished())
        names, earlier = [spec.name for spec in specs], self.inventory_hosts()
        for name in names:
            if names.count(name) > 1 or (self.folder / name).exists() or name == self.inventory.name:
                raise SimulatorError(f"the name '{name}' is taken in {self.folder}")
        marks = [self.folder / name / UNFINISHED for name in names]
        try:
            for mark in marks:
                unpackaged.write_file(mark, "")
            added = self._start_light(specs, isolated) if light else host_layer().up(self.folder, specs)
            self._write_inventory(earlier | added)
            for mark in marks:
                mark.unlink()
        except BaseException:
            self._remove(names)
            raise

    @contextmanager
    def _locked(self) -> Iterator[None]:
        descriptor = os.open(self.folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            fcntl.flock(descriptor, fcntl.LOCK_UN)
            os.close(descriptor)

    def inventory_hosts(self) -> dict[str, dict[str, object]]:
        if not self.inventory.exists():
            return {}
        with suppress(KeyError, TypeError, ValueError, yaml.YAMLError):
            hosts = dict(yaml.safe_load(self.inventory.read_text())["all"]["hosts"])
            if self.names() or self._unfinished():
                return hosts
        raise SimulatorError(f"{self.inventory} is not gpusim's; choose another folder")

    def _write_inventory(self, hosts: dict[str, dict[str, object]]) -> None:
        self.inventory.write_text(yaml.safe_dump({"all": {"hosts": hosts}}, sort_keys=False, width=1000))

    def _start_light(self, specs: list[HostSpec], isolated: bool) -> dict[str, dict[str, object]]:
        hosts = [LightHost(self.folder, spec.name, isolated=isolated) for spec in specs]
        for host, spec in zip(hosts, specs, strict=True):
            host.create(spec)
        return {host.folder.name: host.inventory_variables for host in hosts}

    def down(self, names: Collection[str] | None = None) -> None:
        """Stop these hosts, or all, and remove their files. Anything else in the folder stays."""
        if self.folder.is_dir():
            with self._locked():
                self._remove({name for name in self.names() if names is None or name in names} | self._unfinished())

    def _remove(self, names: Collection[str]) -> None:
        if not names:
            return
        if staying := set(self.names()) - set(names):
            self._write_inventory({name: each for name, each in self.inventory_hosts().items() if name in staying})
        else:
            self.inventory.unlink(missing_ok=True)
        for name in names:
            if (self.folder / name / "host/record.json").exists():
                host_layer().down(self.folder, name)
            elif is_isolated(self.folder / name):
                end_processes(Path(Machine.of(self.folder, name).root))
            if (self.folder / name).exists():
                _remove_tree(self.folder / name)

    def command_line(self, name: str, argv: list[str]) -> tuple[list[str], dict[str, str]]:
        """What runs `argv` on the host, and the environment for that."""
        if self.is_booted(name):
            return host_layer().command_line(self.folder, name, argv), dict(os.environ)
        return LightHost(self.folder, name).command_line(argv)

    def execute(self, name: str, argv: list[str]) -> int:
        command, environment = self.command_line(name, argv)
        try:
            return subprocess.call(command, env=environment)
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


def _remove_tree(top: Path) -> None:
    """A role, as root of its host, may have made folders that their owner can neither enter nor empty."""
    if os.geteuid():
        for parent, folders, _ in os.walk(top):
            for folder in (Path(parent, name) for name in folders):
                if not folder.is_symlink():
                    folder.chmod(0o700)
    shutil.rmtree(top)
