"""What the collection's actions share: Ansible's variables and connection, as a Link. Private to this collection."""

from __future__ import annotations

import contextlib
import functools
import gc
import json
import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ansible import constants, errors
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..module_utils._host.model.core_names import CORE, RUNTIME_FOLDER
from ..module_utils._host.model.errors import GpufleetError, Refused
from ..module_utils._host.model.values import shown, structure
from ..module_utils._variables import GROUPS, VARIABLES, value_of
from . import _controller, _python
from ._declared import read_declared
from ._link import Link, Lost, Reply
from ._report.prose import fold_gpus, wrapped
from ._rollout.approval import fingerprints_in
from ._rollout.ledger import Ledger

PLAYBOOK_VARIABLES = [name for name, row in VARIABLES.items() if row not in GROUPS["roles"]]
# A plan for a thousand hosts must not travel to each of them.
_FOR_HOSTS = [name for name in PLAYBOOK_VARIABLES if name not in ("approved_plan", "hosts")]
_LOCAL = "Ansible cannot reboot a host over a local connection, so gpu_allow_reboot has no effect."
_OMITTED = getattr(errors, "AnsibleValueOmittedError", ())


class CoreAction(ActionBase, Link):  # type: ignore[misc]
    """A subclass does its work in `act`. An error of the collection's own becomes a failed result with a status."""

    _supports_async = False
    # Until a host has answered. Asking its shell costs far less than a miss does.
    looks_for_core_first = False

    @functools.cached_property
    def ledger(self) -> Ledger:
        return Ledger(constants.DEFAULT_LOCAL_TMP, self.require_controller)

    def act(self) -> Reply:
        raise NotImplementedError

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> Reply:
        self._result: Reply = super().run(tmp, task_vars)
        self.variables = task_vars or {}
        self.name, self.declared, self._note = str(self.variables["inventory_hostname"]), {}, ""
        self.controller = _controller.name_of(_controller.main_pid())
        try:
            self.require_controller()
            result = self.act()
        except _controller.ControllerGone as gone:
            result = {"failed": True, "msg": str(gone)}
        except Lost as lost:
            result = {"unreachable": True, "msg": str(lost)}
        except GpufleetError as error:
            result = {"failed": True, "msg": str(error), "status": error.status}
        if "status" in result:  # Ansible takes no enum.
            result["status"] = str(result["status"])
        if warnings := result.pop("warnings", None):
            result["warnings"] = list(dict.fromkeys(warnings))
        return {**self._result, **result}

    def cleanup(self, force: bool = False) -> None:
        with contextlib.suppress(errors.AnsibleConnectionFailure):  # The result says more than this would.
            super().cleanup(force)

    def is_running(self, controller: str) -> bool:
        return _controller.is_running(controller)

    def require_controller(self) -> None:
        if _controller.is_gone(self.controller):
            raise _controller.ControllerGone("ansible-playbook has ended, so nothing more is begun.")

    def read(self, names: Iterable[str]) -> dict[str, Any]:
        return read_declared(names, self.variables, self._evaluate, self._find_file)

    def read_variables(self, names: Iterable[str] = _FOR_HOSTS) -> None:
        self.declare(self.read(names))

    def evaluate_plainly(self, variable: str) -> Any:
        return _plain(self._evaluate(variable))

    def read_approval(self) -> Mapping[str, Any] | None:
        """The approved fingerprints by host, or None if no approval is asked for."""
        name = "gpu_approved_plan"
        given = self.read(["approved_plan"]).get("approved_plan")
        if isinstance(given := structure(given, name), str):
            report = Path(self._find_file("approved_plan", given.strip())).read_text(encoding="utf-8", errors="replace")
            return fingerprints_in(report, name)
        if not (given is None or isinstance(given, Mapping)):
            raise Refused(f"{name} is {shown(given)}. Use the path of a plan's report.json.")
        return given

    def declare(self, declared: dict[str, Any]) -> None:
        self.declared = _plain(declared)
        with contextlib.suppress(Refused):  # The core says what is wrong with it.
            if self.is_local() and not self.delegated and value_of(declared, "allow_reboot"):
                self.declared, self._note = {**self.declared, "allow_reboot": False}, _LOCAL

    def is_local(self) -> bool:
        return bool(self._connection.transport == "local")

    def with_notes(self, result: Reply) -> Reply:
        lacks_it = result.get("msg") and self._note not in result["msg"]
        return {**result, "msg": f"{result['msg']} {self._note}"} if lacks_it else result

    def run_module(self, name: str, arguments: Reply) -> Reply:
        self.require_controller()
        variables = self.variables
        if constants.config.get_config_value("INTERPRETER_PYTHON", variables=variables) == "auto":
            # Any Python from 3.9 on serves, so there is nothing to warn of.
            variables = self.variables = {**variables, "ansible_python_interpreter": "auto_silent"}
        # All hosts wait while this worker packs a module. By default, collecting garbage is a third of that time.
        gc.set_threshold(10_000)
        result: Reply = self._execute_module(f"gpufleet.nvidia.{name}", dict(arguments), task_vars=variables)
        if _python.has_not_run(result) and (newer := self._newer_python(result)):
            self.variables = {**variables, "ansible_python_interpreter": newer}
            result = self._execute_module(f"gpufleet.nvidia.{name}", arguments, task_vars=self.variables)
        return result

    def _newer_python(self, result: Reply) -> str | None:
        """In place of one that Ansible has discovered, and that is too old. The operator's own choice is refused."""
        delegate = self.variables.get("ansible_delegated_vars", {}).get(self._task.delegate_to)
        variables = delegate or self.variables
        used = str(self._templar.template(constants.config.get_config_value("INTERPRETER_PYTHON", variables=variables)))
        if is_discovered := used.startswith("auto"):
            facts = {**variables.get("ansible_facts", {}), **result.get("ansible_facts", {})}
            used = facts.get("discovered_interpreter_python", "/usr/bin/python3")
        pythons = _python.parse_probe(self._low_level_execute_command(_python.probe(used), sudoable=False)["stdout"])
        if not pythons.are_to_blame(is_discovered=is_discovered):
            return None
        if delegate or not (is_discovered and pythons.usable):
            raise GpufleetError(pythons.refusal())
        return pythons.usable

    def run_core(self, arguments: Reply, *, become: bool) -> Reply:
        usual = self._connection.become
        self._connection.set_become_plugin(usual if become else None)
        try:
            with _as_own_errors():
                result = self.run_module("_core", arguments)
        finally:
            self._connection.set_become_plugin(usual)
        if "ansible_facts" in result:  # The interpreter that Ansible has discovered.
            self._result["ansible_facts"] = result["ansible_facts"]
        if "lacks_core" in result:
            return result
        said = " ".join(str(result.get(key, "")).strip()[-500:] for key in ("msg", "module_stdout", "module_stderr"))
        # A host that goes down ends its processes with a signal.
        raise (GpufleetError if 0 <= result.get("rc", 0) < 128 else Lost)(said.strip())

    def lacks_core(self) -> bool:
        """A fleet's hosts are mostly alike, so one that has not answered yet is taken to be like the last that has."""
        for key in (("lacks_core", self._machine_name()), ("lacks_core",)):
            if (answer := self.ledger.read(*key)) is not None:
                return bool(answer)
        with _as_own_errors():
            return self.looks_for_core_first and not self._exists(f"{RUNTIME_FOLDER}/{CORE}", sudoable=False)

    def note_lack_of_core(self, *, lacks: bool) -> None:
        if not self.ledger.has("lacks_core", self._machine_name()):
            self.ledger.write(lacks, "lacks_core")
        self.ledger.write(lacks, "lacks_core", self._machine_name())

    def _machine_name(self) -> str:
        return str(self._task.delegate_to or self.name)

    def read_boot_id(self) -> str | None:
        with contextlib.suppress(errors.AnsibleError):
            self._connection.reset()
            done = self._low_level_execute_command("cat /proc/sys/kernel/random/boot_id", sudoable=False)
            if done["rc"] == 0 and done["stdout"].split():
                self.cleanup()  # The folder for modules may not have outlasted a reboot.
                return str(done["stdout"].split()[-1])
        return None

    def has_file(self, path: str) -> bool:
        """Asks the host's shell, and so needs no Python there."""
        with contextlib.suppress(errors.AnsibleError):
            return self._exists(path, sudoable=True)
        return False

    def _exists(self, path: str, *, sudoable: bool) -> bool:
        self.require_controller()
        command = f'test -e "$GPUFLEET_ROOT"{shlex.quote(path)}'
        return bool(self._low_level_execute_command(command, sudoable=sudoable)["rc"] == 0)

    def say(self, line: str, prefix: str = "") -> None:
        Display().display("\n".join(wrapped(f"{prefix}{self.name} {fold_gpus(line)}", "    ")))

    def _evaluate(self, variable: str) -> Any:
        """An Ellipsis for `omit`."""
        try:
            value = self._templar.template(self.variables[variable])
        except _OMITTED:
            return ...
        except errors.AnsibleError as error:
            row, why = VARIABLES.get(variable.removeprefix("gpu_").removeprefix("override_")), str(error)
            if row and row.secret:  # Ansible's message quotes the value.
                why = next(iter(re.findall(r"'\w+' is undefined", why)), "its template has an error.")
            raise Refused(f"{variable} cannot be evaluated: {why}") from None
        return ... if isinstance(value, str) and value == self.variables.get("omit") else value

    def _find_file(self, name: str, path: str) -> str:
        """The working directory comes first, since the playbooks live in the collection."""
        path, is_tasks = os.path.expanduser(path.strip()), name.startswith("tasks_")
        try:
            if not os.path.isfile(path):
                path = self._find_needle("tasks" if is_tasks else "files", path)
            if is_tasks and not isinstance(self._loader.load_from_file(os.path.abspath(path)), list):
                raise Refused(f"gpu_{name} is {path}, which does not hold a list of tasks.")
            return os.path.abspath(path) if is_tasks else str(self._loader.get_real_file(os.path.abspath(path)))
        except errors.AnsibleError as error:
            raise Refused(f"gpu_{name} cannot be read: {error}") from None


@contextlib.contextmanager
def _as_own_errors() -> Iterator[None]:
    try:
        yield
    except errors.AnsibleConnectionFailure as error:
        raise Lost(str(error).strip()) from None
    except errors.AnsibleError as error:
        raise GpufleetError(str(error)) from None


def _plain(value: object) -> Any:
    """Through JSON to shed Ansible's own types. A vaulted value is decrypted on the way."""
    return json.loads(json.dumps(value, default=str))
