"""Writes the roles' metadata and READMEs, and the page of variables, from the tables and the plugins' documentation."""

from __future__ import annotations

import importlib
import json
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import yaml

PROJECT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(PROJECT / "collections"))
COLLECTION = "gpufleet.nvidia"
VARIABLES = importlib.import_module(f"ansible_collections.{COLLECTION}.plugins.module_utils._variables").VARIABLES
ROLES = importlib.import_module(f"ansible_collections.{COLLECTION}.plugins.plugin_utils._roles").ROLES
GENERATED = "scripts/reference.py writes this file."
INTRODUCTION = """\
# Variables, roles and plugins

`scripts/reference.py` writes this page. An unset variable with no default leaves the host alone.

A variable means the same in a YAML or INI inventory, in `-e key=value` and in an AWX survey. A switch takes `true`,
`yes`, `on`, `enabled` or one of their opposites. As text, a list may be `"0, 1"` or JSON, and a mapping must be JSON.
A relative path on the controller starts in the folder where you run `ansible-playbook`.

## Variables"""
NAMES = """
## Roles and plugins

Each role has a README in `roles/`. `ansible-doc --type TYPE gpufleet.nvidia.NAME` shows any of these in full.

| Name | Type | Purpose |
|---|---|---|"""
PLUGIN_TYPES = ("module", "filter", "inventory", "callback")


def default_of(row: Any) -> str:
    return "" if row.default is None else f"`{str(row.default).lower()}`"


def meaning_of(row: Any) -> str:
    choices = f"One of {', '.join(f'`{each}`' for each in row.kind.choices)}." if row.kind.choices else ""
    needs = f"It needs `gpu_{row.needs}`." if row.needs else ""
    return " ".join(filter(None, (row.help, choices, needs, "It is kept out of logs." * row.secret)))


def variables(names: Iterable[str]) -> Iterator[str]:
    yield "\n| Variable | Takes | Default | Meaning |\n|---|---|---|---|"
    for row in map(VARIABLES.get, names):
        yield f"| `gpu_{row.name}` | {row.kind.title} | {default_of(row)} | {meaning_of(row)} |"


def marked_up(text: str) -> str:
    return re.sub(r"`([^`]*)`", r"C(\1)", text)


def option(row: Any) -> dict[str, object]:
    sentences = [meaning_of(row), "A switch, such as `true`, `off` or `Disabled`." * (row.kind.title == "switch")]
    sentences += [f"Unset means {default_of(row)}."] * (row.default is not None)
    spec = {"description": [marked_up(each) for each in sentences if each], "type": row.kind.spec_type}
    return (
        spec | ({"elements": "raw"} if row.kind.spec_type == "list" else {}) | ({"no_log": True} if row.secret else {})
    )


class Indented(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)


def role_files(name: str, role: Any) -> dict[Path, str]:
    options = {f"gpu_{each}": option(VARIABLES[each]) for each in role.variables}
    spec = {"short_description": role.summary, "description": marked_up(role.description), "options": options}
    about = {"author": "gpufleet.nvidia contributors", "description": role.summary, "license": "GPL-3.0-or-later"}
    documents = {
        "argument_specs.yml": {"argument_specs": {"main": spec}},
        "main.yml": {"galaxy_info": about | {"min_ansible_version": "2.15"}},
    }
    readme = (f"# {COLLECTION}.{name}\n\n<!-- {GENERATED} -->\n\n{role.summary}. {role.description}",)
    return {
        PROJECT / "roles" / name / "README.md": "\n".join((*readme, *variables(role.variables))) + "\n",
        **{
            PROJECT / "roles" / name / "meta" / file: f"---\n# {GENERATED}\n"
            + yaml.dump(document, Dumper=Indented, sort_keys=False, width=110)
            for file, document in documents.items()
        },
    }


def ansible_doc(kind: str, *arguments: str) -> Any:
    command = [str(Path(sys.executable).with_name("ansible-doc")), "--json", "--type", kind, *arguments]
    return json.loads(
        subprocess.run(command, cwd=PROJECT, check=True, capture_output=True, stdin=subprocess.DEVNULL).stdout
    )


def purposes() -> Iterator[tuple[str, str, str]]:
    yield from ((name, "role", role.summary) for name, role in ROLES.items())
    for kind in PLUGIN_TYPES:
        for name, purpose in sorted(ansible_doc(kind, "--list", COLLECTION).items()):
            if "._" not in name:
                yield name.removeprefix(f"{COLLECTION}."), kind, purpose


def render() -> str:
    rows = (f"| `{name}` | {kind} | {purpose}. |" for name, kind, purpose in purposes())
    return "\n".join((INTRODUCTION, *variables(sorted(VARIABLES)), NAMES, *rows)) + "\n"


if __name__ == "__main__":
    files = {path: text for name, role in ROLES.items() for path, text in role_files(name, role).items()}
    files[PROJECT / "docs/reference/variables.md"] = render()
    stale = [path for path, text in files.items() if not path.exists() or path.read_text() != text]
    if stale and sys.argv[1:] == ["--check"]:
        sys.exit(
            f"Out of date: {', '.join(str(path.relative_to(PROJECT)) for path in stale)}. Run scripts/reference.py."
        )
    for path in stale:
        path.write_text(files[path])
