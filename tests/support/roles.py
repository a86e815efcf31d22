"""Runs roles in an operator's own play."""

import base64
import json
import re

from support.modules import run_playbook


def run_roles(fleet, *roles, options=(), **variables):
    """What the last of them has registered, by host, also if it failed. A role may come with variables of its own."""
    named = [role if isinstance(role, tuple) else (role, {}) for role in roles]
    tasks = [{"ansible.builtin.include_role": {"name": f"gpufleet.nvidia.{name}"}, "vars": own} for name, own in named]
    shown = f"RESULT {{{{ inventory_hostname }}}} {{{{ {named[-1][0]}_result | to_json | b64encode }}}}"
    block = {"block": tasks, "always": [{"ansible.builtin.debug": {"msg": shown}}]}
    playbook = fleet.folder / "roles.yml"
    playbook.write_text(json.dumps([{"hosts": "all", "become": True, "gather_facts": False, "tasks": [block]}]))
    run = run_playbook(fleet, *options, playbook=playbook, **variables)
    found = re.findall(r"RESULT (\S+)\s+([\w+/=]+)", run.output)
    assert found, run.output
    return {name: json.loads(base64.b64decode(text)) for name, text in found}


def start_agent(host, name):
    """A light host then shows a process of that name."""
    (host.root / "proc/77/fd").mkdir(parents=True)
    (host.root / "proc/77/comm").write_text(f"{name}\n")
