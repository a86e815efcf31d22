"""Runs the collection's modules and playbooks against simulated hosts."""

import base64
import hashlib
import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import yaml
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._runtime import runtime_files
from support.forked import MODULES, run_forked
from support.pythons import PROJECT

BIN = Path(sys.executable).parent
BACKENDS = ("nvml", "nvidia-smi")


def run_module(host, name, *, check=False, diff=False, user=None, **arguments):
    """A module's result. It runs as its own process on the host, without Ansible's controller, which is quick."""
    arguments |= {"_ansible_check_mode": check, "_ansible_diff": diff, "_ansible_no_log": True}
    if name in ("plan_info", "boot_restore", "host_change"):
        arguments["runtime"] = {file: hashlib.sha256(data).hexdigest() for file, data in runtime_files().items()}
    if name in ("boot_restore", "host_change"):
        arguments["runtime_contents"] = {
            file: base64.b64encode(data).decode() for file, data in runtime_files().items()
        }
    request = json.dumps({"ANSIBLE_MODULE_ARGS": arguments})
    if host.light and not user:
        done = run_forked(host, f"{MODULES}.{name}", request)
    else:
        as_user = ("setpriv", f"--reuid={user}") if user else ()
        done = host.run(*as_user, "env", f"--chdir={host.code}", host.python, "-m", f"{MODULES}.{name}", input=request)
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


@dataclass
class Run:
    rc: int
    output: str

    @property
    def table(self):
        """Each host's status and detail, from the report."""
        rows = re.search(r"^HOST +STATUS +DETAIL\n(.*?)\n(?:ok: |\n)", self.output, re.M | re.S)
        assert rows, self.output
        return {row[0]: (row[1], "".join(row[2:])) for row in (line.split(None, 2) for line in rows[1].splitlines())}

    @property
    def statuses(self):
        return {name: status for name, (status, _detail) in self.table.items()}

    def modules_run_on(self, name):
        """Needs -vvv."""
        return len(re.findall(rf"^<{re.escape(name)}> .*EXEC .*(?:python|AnsiballZ)", self.output, re.M))


def run_playbook(fleet, *options, playbook="gpu_setup.yml", hosts=None, environment=None, **variables):
    """`variables` become inventory variables of all hosts, and `hosts` has those of single hosts by name."""
    wanted = fleet.folder / "wanted.yml"
    wanted.write_text(yaml.safe_dump({"all": {"vars": variables, "hosts": hosts or {}}}))
    done = subprocess.run(
        [BIN / "ansible-playbook", "-i", fleet.inventory, "-i", wanted, playbook, *options],
        cwd=PROJECT,
        env=os.environ | {"ANSIBLE_INJECT_FACT_VARS": "false", "ANSIBLE_NOCOLOR": "1"} | (environment or {}),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    return Run(done.returncode, done.stdout)
