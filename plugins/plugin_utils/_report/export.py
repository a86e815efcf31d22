"""Writes what an audit found as an inventory file.

Its groups name their hosts. Variables for `all` would also reach the hosts that the audit did not see.
"""

from __future__ import annotations

import json
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from ...module_utils._host.model.errors import Refused
from .folders import made

FILE = "gpufleet.yml"
_HEADER = "---\n# What gpu_audit found on these hosts. The file is yours to edit.\n"
_GROUP = "gpufleet"


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)


def _quote_numbers(dumper: yaml.SafeDumper, text: str) -> yaml.ScalarNode:
    """So that a version stays text when somebody edits it."""
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, '"' if re.fullmatch(r"[\d., -]+", text) else None)


_Dumper.add_representer(str, _quote_numbers)
_Dumper.add_representer(type(None), lambda dumper, _none: dumper.represent_scalar("tag:yaml.org,2002:null", ""))


def export(folder: Path, found: Mapping[str, Mapping[str, Any]], models: Mapping[str, str], *, check_mode: bool) -> str:
    """`found` has each host's variables. Returns a line for the terminal."""
    if not found:
        raise Refused("No host could be exported, so nothing was written.")
    if strange := [name for name, variables in found.items() if not _is_plain(variables)]:
        raise Refused(f"{strange[0]} gave a value that Ansible would take for a template, so nothing was exported.")
    path = folder / FILE
    # Through JSON to shed Ansible's own string types, and the point of 500.0.
    inventory = json.loads(
        json.dumps(_inventory(found, models)), parse_float=lambda text: json.loads(text.removesuffix(".0"))
    )
    text = _HEADER + yaml.dump(inventory, Dumper=_Dumper, sort_keys=False, width=120)
    try:
        if path.exists() and path.read_bytes() == text.encode():
            return f"{path} already has what was found."
        if path.exists() or path.is_symlink():
            raise FileExistsError
        if not check_mode:
            with made(folder) as place, (place / FILE).open("x", encoding="utf-8") as file:
                file.write(text)
    except OSError as error:
        cause = "It exists, and is never overwritten" if path.exists() else error.strerror
        raise Refused(
            f"Cannot export to {path}. {cause}. Move it away, or set gpu_export_dir to another folder."
        ) from None
    return f"{'Would write' if check_mode else 'Wrote'} {path}"


def _inventory(found: Mapping[str, Mapping[str, Any]], models: Mapping[str, str]) -> dict[str, Any]:
    first = next(iter(found.values()))
    shared = {key: value for key, value in first.items() if all(each.get(key) == value for each in found.values())}
    alike = defaultdict(list)
    for name, variables in found.items():
        alike[models[name], repr(variables)].append(name)
    children, uses = {}, Counter[str]()
    for (model, _variables), names in sorted(alike.items(), key=lambda item: -len(item[1])):
        word = re.sub(r"\W", "", (re.findall(r"\w*\d\w*", model, re.ASCII) or ["gpu"])[0].lower())
        uses[word] += 1
        own = {key: value for key, value in found[names[0]].items() if key not in shared}
        group = {"hosts": dict.fromkeys(names), **({"vars": own} if own else {})}
        children[f"{_GROUP}_{word}" + f"_{uses[word]}" * (uses[word] > 1)] = group
    return {_GROUP: {**({"vars": shared} if shared else {}), "children": children}}


def _is_plain(value: object) -> bool:
    if isinstance(value, Mapping):
        return all(map(_is_plain, (*value, *value.values())))
    if isinstance(value, list):
        return all(map(_is_plain, value))
    return re.fullmatch(r"[\w.,:+ -]*", str(value), re.ASCII) is not None
