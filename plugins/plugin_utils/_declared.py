"""Reads a host's gpu_* variables, and finds those that cannot mean what they seem to. Private to this collection."""

from __future__ import annotations

import difflib
import functools
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ..module_utils._host.model.errors import Refused
from ..module_utils._host.model.values import is_unset
from ..module_utils._variables import GPUS, TAGS, VARIABLES, Declared
from ._mig_parted import layout_of

_LIKENESS = 0.8
_RESULTS = ("result", "_facts", "_patience", "lambda_private_ip")


def read_declared(
    names: Iterable[str],
    task_vars: Mapping[str, Any],
    evaluate: Callable[[str], Any],
    find_file: Callable[[str, str], str],
) -> dict[str, Any]:
    """A survey's empty answer would mask the inventory, so surveys set gpu_override_NAME, which counts if it is set."""
    declared = {}
    for name in names:
        for variable in (f"gpu_override_{name}", f"gpu_{name}"):
            value = evaluate(variable) if variable in task_vars else ...
            if value is not ... and not is_unset(value):
                declared[name] = value
                break
            if value is not ... and variable == f"gpu_{name}" and VARIABLES[name].kind is GPUS:
                declared[name] = ""  # For its parser to refuse, since it could mean all or none.
    for name in declared.keys() & {"tasks_before", "tasks_after"}:
        declared[name] = find_file(name, str(declared[name]))
    if path := declared.get("mig_parted_file"):
        if declared.get("mig_layout"):
            raise Refused("Set gpu_mig_layout or gpu_mig_parted_file, not both.")
        text = Path(find_file("mig_parted_file", str(path))).read_text(encoding="utf-8", errors="replace")
        declared["mig_layout"] = layout_of(text, declared.get("mig_parted_label"))
    elif "mig_parted_label" in declared and not declared.get("mig_layout"):
        raise Refused("gpu_mig_parted_label is set, and gpu_mig_parted_file is not. Name the file that has the label.")
    return declared


def as_written(name: str, variables: Mapping[str, Any]) -> dict[str, str]:
    """The text of the variable that counts, or of both if the override is a template, which may come out empty."""
    found = {}
    for variable in (f"gpu_override_{name}", f"gpu_{name}"):
        if not is_unset(variables.get(variable)):
            found[variable] = text = str(variables[variable])
            if "{" not in text:
                break
    return found


def without_effect(declared: Declared) -> Iterator[str]:
    for name in declared:
        if (needs := VARIABLES[name].needs) and needs not in declared:
            yield f"gpu_{name} has no effect without gpu_{needs}."


def near_misses(variables: Iterable[str]) -> Iterator[str]:
    """People have gpu_* variables of their own, so only a close match or a stump is named, and it stops nothing."""
    return filter(None, map(_near_miss, sorted(name for name in variables if name.lower().startswith("gpu_"))))


@functools.cache  # A preview asks for every host.
def _near_miss(variable: str) -> str | None:
    head = "gpu_override_" if variable.startswith("gpu_override_") else "gpu_"
    name = variable[len(head) :]
    if (name in VARIABLES and variable.startswith(head)) or name.endswith(_RESULTS):
        return None
    stumps = [each for each in VARIABLES if each.startswith(f"{name}_") or each == f"allow_{name}"]
    stumps.sort(key=lambda each: bool(VARIABLES[each].needs))
    if not (meant := stumps or difflib.get_close_matches(name.lower(), VARIABLES, 1, _LIKENESS)):
        return None
    return f"{variable} is not a variable of gpufleet.nvidia, and is ignored. Is it {head}{meant[0]}?"


def chosen_tags(
    run: Collection[str], skipped: Collection[str], inherited: Collection[str], *, has_other_plays: bool = False
) -> list[str]:
    """`inherited` are the tags that the operator has put on the import of our playbook, which stand for all of it."""
    own = set(inherited) - {"always"}
    implied = set() if "never" in own else {"all", "tagged" if own else "untagged"}
    chosen = [tag for tag in TAGS if (tag in run or (own | implied) & set(run)) and tag not in skipped]
    if not (chosen or own or has_other_plays):
        raise Refused(f"The tags of this run select nothing of gpufleet.nvidia, whose tags are {', '.join(TAGS)}.")
    return chosen
