"""Runs the collection's modules and playbooks against simulated hosts."""

import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import yaml
from ansible.plugins.inventory import expand_hostname_range
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._link import Link
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._options import as_variables, ask_for_plan, ask_for_stage
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._runtime import with_runtime
from support.forked import MODULES, run_forked
from support.pythons import PROJECT
from support.reuse import spare_packing

BIN = Path(sys.executable).parent
BACKENDS = ("nvml", "nvidia-smi")
# Tests look for whole sentences in the output. Those that are about its width set their own.
WIDE = {"COLUMNS": "10000"}


class HostLink(Link):
    """The controller's way to a simulated host, without Ansible."""

    def __init__(self, host, declared, **how):
        self.host, self.name, self.declared, self._how = host, host.name, declared, how

    def run_core(self, arguments, *, become):
        result = execute(self.host, "_core", arguments, **self._how)
        assert "lacks_core" in result, result
        return result


def run_module(host, name, *, check=False, diff=False, user=None, **arguments):
    """A module's result. It runs as its own process on the host, without Ansible's controller, which is quick."""
    how = {"check": check, "diff": diff, "user": user}
    if name == "boot_restore":
        arguments = with_runtime(arguments, check_mode=check)
    if name not in ("plan_info", "drain"):
        return execute(host, name, arguments, **how)
    link = HostLink(host, as_variables(arguments), **how)
    result = (
        ask_for_stage(link, arguments) if name == "drain" else ask_for_plan(link, rollback=arguments.get("rollback"))
    )
    return {"failed": False, **result}


def start(host, module, arguments, *, check=False, diff=False, user=None):
    arguments = arguments | {"_ansible_check_mode": check, "_ansible_diff": diff, "_ansible_no_log": True}
    request = json.dumps({"ANSIBLE_MODULE_ARGS": arguments})
    if not user:
        return run_forked(host, module, request) if host.light else host.forks.run(module, request)
    return host.run(
        "setpriv", f"--reuid={user}", "env", f"--chdir={host.code}", host.python, "-m", module, input=request
    )


def execute(host, name, arguments, **how):
    done = start(host, "support.watched.imported" if name == "_core" else f"{MODULES}.{name}", arguments, **how)
    assert done.stdout.strip().startswith("{"), done.stdout + done.stderr
    result = json.loads(done.stdout)
    result.pop("invocation", None)
    result["warnings"] = [
        each["event"]["msg"] if isinstance(each, dict) else each for each in result.get("warnings", [])
    ]
    return {"failed": False, **result}


def facts(host, **arguments):
    result = run_module(host, "gpu_facts", **arguments)
    assert not result["failed"], result
    return result["ansible_facts"]["nvidia"]


def _expanded(names):
    return [name for each in names.split(", ") for name in (expand_hostname_range(each) if "[" in each else [each])]


@dataclass
class Run:
    rc: int
    output: str

    @property
    def table(self):
        """Each host's status and detail, from the report."""
        found = re.search(r"^(HOST +)(STATUS +)DETAIL\n(.*?)\n(?:ok: |\n)", self.output, re.M | re.S)
        assert found, self.output
        left, middle, rows = len(found[1]), len(found[1] + found[2]), []
        for line in found[3].splitlines():
            cells = (line[:left].strip(), line[left:middle].strip(), line[middle:])
            rows += [("", "", "")] * bool(cells[1])
            rows[-1] = tuple(f"{begun} {cell}".strip() for begun, cell in zip(rows[-1], cells, strict=True))
        return {name: (status, detail) for names, status, detail in rows for name in _expanded(names)}

    @property
    def statuses(self):
        return {name: status for name, (status, _detail) in self.table.items()}

    def modules_run_on(self, name):
        """Needs -vvv."""
        return len(re.findall(rf"^<{re.escape(name)}> .*EXEC .*(?:python|AnsiballZ)", self.output, re.M))


def run_playbook(fleet, *options, playbook="gpu_setup.yml", hosts=None, environment=None, core=None, **variables):
    """`variables` become inventory variables of all hosts, and `hosts` has those of single hosts by name."""
    wanted = fleet.folder / "wanted.yml"
    wanted.write_text(yaml.safe_dump({"all": {"vars": variables, "hosts": hosts or {}}}))
    settings = {"ANSIBLE_INJECT_FACT_VARS": "false", "ANSIBLE_NOCOLOR": "1"} | WIDE
    # A test with settings of its own may have another copy of the collection in mind.
    settings |= environment or spare_packing(core or BIN)
    done = subprocess.run(
        [(core or BIN) / "ansible-playbook", "-i", fleet.inventory, "-i", wanted, playbook, *options],
        cwd=PROJECT,
        env=os.environ | settings,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    return Run(done.returncode, done.stdout)
