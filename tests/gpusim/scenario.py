"""The hosts of a molecule scenario. The playbooks gpusim_create and gpusim_destroy send it what the inventory says.

In molecule's ephemeral folder it keeps:

    fleet/                  the hosts, each with the request that it was made from
    inventory/gpusim.json   how Ansible reaches them, their groups, and the variables that lead to the bars
    gpusim-no-*             the bars, which take the place of ssh and kubectl
    gpusim-sources.json     the scenario's inventories, for the verifier
"""

import json
import os
import shlex
import sys
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from gpusim import guards
from gpusim.errors import SimulatorError
from gpusim.fleet import Fleet
from gpusim.spec import HostSpec, parse_options, parse_spec
from gpusim.unpackaged import write_file

BOOLEANS = {
    **dict.fromkeys(("true", "yes", "on", "1"), True),
    **dict.fromkeys(("false", "no", "off", "0", "none", ""), False),
}


@dataclass(frozen=True)
class Wanted:
    model: str
    boot: bool
    faults: list[str]

    @classmethod
    def parse(cls, name: str, given: Mapping[str, Any]) -> "Wanted":
        model, boot, faults = given["model"], str(given.get("boot")).lower(), given.get("faults") or []
        if not isinstance(model, str):
            raise SimulatorError(f"{name}: gpusim_model must be text, such as xe9680-h100 or aws-g4dn,os=rocky")
        if boot not in BOOLEANS:
            raise SimulatorError(f"{name}: gpusim_boot must be true or false")
        if not (isinstance(faults, list) and all(isinstance(fault, str) and fault.strip() for fault in faults)):
            raise SimulatorError(f'{name}: gpusim_faults must be a list of texts, such as ["busy gpu=0"]')
        return cls("".join(model.split()), BOOLEANS[boot], faults)

    def spec(self, name: str) -> HostSpec:
        try:
            return parse_spec(f"{name}={self.model}")
        except SimulatorError as error:
            raise SimulatorError(f"{name}: gpusim_model: {error}") from None


class Scenario:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.fleet = Fleet(self.folder / "fleet")
        self.inventory = self.folder / "inventory/gpusim.json"
        self._sources = self.folder / "gpusim-sources.json"

    def sources(self) -> list[str]:
        return list(json.loads(self._sources.read_text()))

    def groups(self) -> dict[str, list[str]]:
        return {name: list(group["hosts"]) for name, group in json.loads(self.inventory.read_text()).items()}

    def create(self, request: Mapping[str, Any]) -> list[str]:
        """Makes the fleet what is asked for, and returns what that took. A host that is as asked keeps its state."""
        wanted = {
            name: Wanted.parse(name, given)
            for name, given in request["hosts"].items()
            if given.get("model") not in (None, "") and name != "localhost"
        }
        if not wanted:
            raise SimulatorError(
                "no host of the scenario's inventory has gpusim_model, so there is nothing to test; "
                "set it, as in `gpusim_model: xe9680-h100`, and pass that inventory in molecule.yml"
            )
        specs = {name: each.spec(name) for name, each in wanted.items()}
        present = self.fleet.names()
        stale = [name for name in present if name not in wanted or not self._is_up(name, wanted[name])]
        new = [name for name in wanted if name in stale or name not in present]
        self.fleet.down(stale)
        try:
            for boot in (False, True):
                if chosen := [specs[name] for name in new if wanted[name].boot == boot]:
                    self.fleet.up(chosen, light=not boot, isolated=True)
            for name in new:
                self._inject(name, wanted[name].faults)
                self._record(name).write_text(json.dumps(asdict(wanted[name])))
        except BaseException:
            self.fleet.down(new)
            raise
        self._hand_over(request["groups"], request["sources"])
        return [*(f"stopped {name}" for name in stale), *(f"started {name}" for name in new)]

    def check(self, request: Mapping[str, Any]) -> None:
        """Fails if the inventory leads past the simulated hosts."""
        ours = json.loads(self.inventory.read_text())["all"]
        # A localhost that the inventory does not name is in no group, so only a play that names it runs there.
        named = set(request["groups"]["all"])
        for name, given in request["hosts"].items():
            if name in ours["hosts"]:
                guards.check_simulated(name, given, ours["hosts"][name])
            elif name in named:
                guards.check_other(name, given, ours["vars"])

    def destroy(self) -> list[str]:
        stopped = self.fleet.names()
        self.fleet.down()
        guards.take_down_bars(self.folder)
        for file in (self.inventory, self._sources):
            file.unlink(missing_ok=True)
        return [f"stopped {name}" for name in stopped]

    def _record(self, name: str) -> Path:
        return self.fleet.folder / name / "wanted.json"

    def _is_up(self, name: str, wanted: Wanted) -> bool:
        record = self._record(name)
        return record.exists() and json.loads(record.read_text()) == asdict(wanted) and self.fleet.is_running(name)

    def _inject(self, name: str, faults: list[str]) -> None:
        for text in faults:
            fault, *options = text.split()
            try:
                self.fleet.inject(name, fault, parse_options(options))
            except SimulatorError as error:
                raise SimulatorError(f"{name}: gpusim_faults: {error}") from None

    def _hand_over(self, groups: Mapping[str, list[str]], sources: list[str]) -> None:
        hosts = {name: self._variables(name, given) for name, given in self.fleet.inventory_hosts().items()}
        # Molecule shows testinfra this folder alone, and a group that it lacks would skip its tests.
        members = {
            group: {"hosts": dict.fromkeys(name for name in names if name in hosts)}
            for group, names in groups.items()
            if group not in ("all", "ungrouped")
        }
        everyone = {"hosts": hosts, "vars": guards.put_up_bars(self.folder)}
        write_file(self._sources, json.dumps(sources))
        write_file(self.inventory, json.dumps({"all": everyone, **members}, indent=2))

    def _variables(self, name: str, given: Mapping[str, object]) -> dict[str, object]:
        """The names with `ssh` in them outrank the usual ones, which a real inventory is likely to set."""
        inject = [os.path.abspath(sys.argv[0]), "inject", str(self.fleet.folder), name]
        variables = {
            **given,
            "ansible_connection": guards.SSH,
            "ansible_ssh_host": given["ansible_host"],
            "ansible_ssh_password": "",
            "gpusim_inject": shlex.join(inject),
        }
        if self.fleet.is_booted(name):
            variables |= {
                "ansible_ssh_executable": "ssh",
                "ansible_ssh_user": given["ansible_user"],
                "ansible_ssh_port": 22,
                "ansible_ssh_args": "-o ControlMaster=auto -o ControlPersist=60s",
                "ansible_ssh_extra_args": "",
            }
        return variables
