"""Runs a site.yml of the user's own, with one of the collection's playbooks among its plays."""

import json
import re

import pytest
import yaml
from support.cores import core_bin
from support.modules import run_playbook
from support.sweeps import further

DEAD = {"ansible_connection": "ssh", "ansible_host": "127.0.0.1", "ansible_port": 1}
on_each_core = pytest.mark.parametrize("core", [further("oldest"), "newest"])


def play(*tasks, hosts="all", **keywords):
    return {"hosts": hosts, "gather_facts": False, "tasks": list(tasks), **keywords}


def ours(name="gpu_setup", **keywords):
    return {"ansible.builtin.import_playbook": f"gpufleet.nvidia.{name}", **keywords}


LATER = play({"ansible.builtin.debug": {"msg": "LATER {{ inventory_hostname }}."}})


def run_site(fleet, *plays, options=(), core="newest", **settings):
    site = fleet.folder / "site.yml"
    site.write_text(yaml.safe_dump(list(plays)))
    run = run_playbook(fleet, *options, playbook=site, core=core_bin(core), **settings)
    assert "DEPRECATION" not in run.output, run.output
    return run


def went_on(run):
    """The hosts that the play LATER ran on."""
    return set(re.findall(r"LATER (.*)\.", run.output))


def recap(run):
    rows = re.findall(r"^(.+?) +: (ok=.*)", run.output.rpartition("PLAY RECAP")[2], re.M)
    return {name: {key: int(count) for key, count in re.findall(r"(\w+)=(\d+)", counts)} for name, counts in rows}


class Witness:
    """A last play, which saves what Ansible then knows of every host."""

    def __init__(self, fleet):
        self._file = fleet.folder / "witnessed.json"
        known = "{'result': hostvars[name].gpu_result | default(none), 'facts': hostvars[name].ansible_facts.nvidia"
        known += " | default(none)}"
        lines = "{% for name in groups.all %}#{{ [name, " + known + "] | to_json }}\n{% endfor %}"
        self.play = play({"ansible.builtin.copy": {"content": lines, "dest": str(self._file)}}, hosts="localhost")

    def __getitem__(self, key):
        hosts = (json.loads(line[1:]) for line in self._file.read_text().splitlines())
        return {name: known[key] for name, known in hosts if known[key]}
