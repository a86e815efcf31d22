"""Makes text fit for people: like GPUs and like hosts share their words, and no line is wider than the terminal."""

from __future__ import annotations

import re
import shutil
import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from ...module_utils._host.model.gpu import each_of, named

_GPU = re.compile(r"\bGPU \d+\b(?![:.,-]\w| MIG \d)")
_LIST = re.compile(r"\bGPU \d+(?:, GPU \d+)+\b(?![:.]\w| MIG \d)")
_CLAUSES = re.compile(r"\bGPU \d+( [^;]{1,500}?)(?:; GPU \d+\1)+(?=;|\.(?: |$)|$)")
_NARROWEST = 60
_MOST_NAMED = 8
# Ansible imports this in its main process. From 2.19 on, its workers have no terminal to ask.
_TERMINAL = shutil.get_terminal_size((120, 0))


def terminal_width() -> int:
    return max(shutil.get_terminal_size(_TERMINAL).columns, _NARROWEST)


def printable(text: str) -> str:
    """Text from a host must not move the cursor or start a line of its own."""
    return "".join(character if character.isprintable() else " " for character in text).rstrip()


def wrapped(text: str, indent: str = "", width: int | None = None) -> list[str]:
    """`indent` is for the lines after the first."""
    return textwrap.wrap(
        printable(text), width or terminal_width(), subsequent_indent=indent, break_on_hyphens=False
    ) or [""]


def fold_gpus(text: str) -> str:
    """Sentences, clauses and lists that differ only in the GPU become one."""
    text = _LIST.sub(lambda found: named(found[0].split(", ")), text)
    text = _CLAUSES.sub(
        lambda found: each_of(_GPU.findall(found[0]), starts_sentence=found.start() == 0) + found[1], text
    )
    sentences = [{"text": each} for each in re.split(r"(?<=\.) (?=[A-Z]|gpu_)", text)]
    return " ".join(each["text"] for each in fold(sentences, "text"))


def fold(rows: Iterable[Mapping[str, Any]], *keys: str) -> list[dict[str, Any]]:
    """Rows become one where their texts under `keys` differ only in the one GPU that each is about."""
    alike: defaultdict[object, list[tuple[str, Mapping[str, Any]]]] = defaultdict(list)
    for position, row in enumerate(rows):
        own = {label for key in keys for label in _GPU.findall(str(row[key]))}
        blanked = {key: _GPU.sub("", str(value)) if key in keys else value for key, value in row.items()}
        alike[repr(blanked) if len(own) == 1 else position].append((min(own, default=""), row))
    folded = []
    for group in alike.values():
        labels, row = list(dict.fromkeys(label for label, _row in group)), group[0][1]
        if len(labels) == 1:
            folded += [dict(each) for _label, each in group]
        else:
            folded.append({**row, **{key: _GPU.sub(_plural(labels), str(row[key])) for key in keys}})
    return folded


def fold_steps(steps: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """GPUs share a resource's lines only if they share all of them, or its steps would stand out of order."""
    courses = defaultdict(list)
    for step in steps:
        courses[step["resource"], step["target"]].append(step["summary"])
    return fold(({**step, "course": courses[step["resource"], step["target"]]} for step in steps), "target")


def name_hosts(names: Sequence[str]) -> str:
    """Three or more that are numbered in a row become a range, as in an inventory: gpu-[01:08]."""
    return ", ".join(_range(run) if len(run) > 2 else ", ".join(run) for run in _runs(names))


def name_some(names: Iterable[str]) -> str:
    """As `name_hosts`, and short however many there are."""
    runs = _runs(sorted(names, key=natural))
    parts = [part for run in runs for part in ([run] if len(run) > 2 else [[name] for name in run])]
    shown = name_hosts([name for part in parts[:_MOST_NAMED] for name in part])
    rest = sum(map(len, parts[_MOST_NAMED:]))
    return shown + f" and {rest:,} more" * bool(rest)


def natural(name: str) -> str:
    """Puts gpu2 before gpu10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name)


def _runs(names: Sequence[str]) -> list[list[str]]:
    runs: list[list[str]] = []
    for name in names:
        if runs and name == _following(runs[-1][-1]):
            runs[-1].append(name)
        else:
            runs.append([name])
    return runs


def _plural(labels: Sequence[str]) -> Callable[[re.Match[str]], str]:
    def replace(found: re.Match[str]) -> str:
        stands_alone = found.start() == 0 and (found.string[found.end() :][:1] in ("", ":") or found.string[-1] != ".")
        return named(labels) if stands_alone else each_of(labels, starts_sentence=found.start() == 0)

    return replace


def _parts(name: str) -> tuple[str, str, str]:
    found = re.fullmatch(r"(.*?)(\d{1,9})(\D*)", name, re.ASCII)
    return (found[1], found[2], found[3]) if found else (name, "", "")


def _following(name: str) -> str | None:
    head, number, tail = _parts(name)
    return f"{head}{int(number) + 1:0{len(number)}}{tail}" if number else None


def _range(run: Sequence[str]) -> str:
    head, first, tail = _parts(run[0])
    return f"{head}[{first}:{_parts(run[-1])[1]}]{tail}"
