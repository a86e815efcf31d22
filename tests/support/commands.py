"""Runs Ansible's commands as a user would, with none of the developer's settings or cloud credentials."""

import json
import os
import subprocess

from support.modules import BIN, PROJECT, WIDE


def clean_environment(folder=BIN):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("ANSIBLE", "AWS", "LAMBDA"))}
    return inherited | WIDE | {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}", "ANSIBLE_NOCOLOR": "1"}


def run(program, *arguments, folder=BIN, cwd=PROJECT, environment=None, text=""):
    return subprocess.run(
        [folder / program, *arguments],
        cwd=cwd,
        env=clean_environment(folder) | (environment or {}),
        input=text,
        capture_output=True,
        text=True,
        check=False,
    )


def output_of(program, *arguments, **options):
    done = run(program, *arguments, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def list_inventory(source, *arguments, environment, **options):
    """The host variables, and each group's hosts. A source that cannot be read is an error."""
    strict = environment | {"ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED": "true"}
    listing = json.loads(
        output_of("ansible-inventory", "-i", source, "--list", *arguments, environment=strict, **options),
        object_hook=lambda found: found.get("__ansible_unsafe", found),
    )
    hosts = listing.pop("_meta")["hostvars"]
    return hosts, {name: sorted(group["hosts"]) for name, group in listing.items() if "hosts" in group}
