"""The benchmark that is asked for, checked before the host is looked at."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..._host.model.errors import Refused
from ..._host.model.secrecy import require_sent
from ..._host.model.selector import Selector, parse_selector
from ..._host.model.values import choice, is_unset, items, shown, structure, switch, whole_number

BENCHMARK_OPTIONS: dict[str, dict[str, Any]] = {
    name: {"type": "raw"}
    for name in (
        *("gpus", "baseline", "tolerance", "unsteadiness", "samples", "warmup", "floors"),
        *("command", "metric", "unit", "higher_is_better", "command_timeout"),
    )
}
BASELINE_MODES = ("auto", "compare", "record", "ignore")
DEFAULTS = {"baseline": "auto", "tolerance": 10, "unsteadiness": 20, "samples": 20, "warmup": 0}
DEFAULTS.update(higher_is_better=True, command_timeout=1800, floors=True)
# Raise the number with any change that moves the built-in workload's figures, so that old baselines are passed over.
_BUILT_IN = "built-in 1"
_LONGEST_METRIC = 1000
RECORDED = "Recorded a baseline."


@dataclass(frozen=True)
class Command:
    argv: tuple[str, ...]
    metric: re.Pattern[str]
    unit: str
    higher_is_better: bool
    timeout: int


@dataclass(frozen=True)
class Benchmark:
    gpus: Selector
    baseline: str
    # Both in percent.
    tolerance: float
    unsteadiness: float
    # Of each built-in metric.
    samples: int
    # Samples that are dropped from the start of each series.
    warmup: int
    floors: bool
    # None for the built-in workload.
    command: Command | None

    @property
    def workload(self) -> str:
        """Equal for runs that may be compared. A digest, since a command can hold a secret."""
        if self.command is None:
            return _BUILT_IN
        require_sent(self.command.argv)
        what = json.dumps([self.command.argv, self.command.metric.pattern])
        return f"command {hashlib.sha256(what.encode()).hexdigest()[:16]}"


def parse_benchmark(options: Mapping[str, Any], prefix: str = "") -> Benchmark:
    """`prefix` goes before each option's name in messages, as in "gpu_benchmark_"."""
    given = {**DEFAULTS, **{name: value for name, value in options.items() if not is_unset(value)}}
    return Benchmark(
        gpus=parse_selector(options.get("gpus"), f"{prefix}gpus"),
        baseline=choice(given["baseline"], f"{prefix}baseline", BASELINE_MODES),
        tolerance=percent(given["tolerance"], f"{prefix}tolerance"),
        unsteadiness=percent(given["unsteadiness"], f"{prefix}unsteadiness"),
        samples=whole_number(given["samples"], f"{prefix}samples", 5, 1000),
        warmup=whole_number(given["warmup"], f"{prefix}warmup", 0, 1000),
        floors=bool(switch(given["floors"], f"{prefix}floors")),
        command=_command(given, prefix),
    )


def percent(value: object, name: str) -> float:
    found = re.fullmatch(r"([0-9]{1,3}(?:\.[0-9]{1,9})?) ?%?", str(value).strip())
    # 0.1 would be a tenth to some people, and nothing passes at a tenth of a percent.
    if not found or not 1 <= float(found[1]) <= 100:
        raise Refused(f"{name} is {shown(value)}. Use a percentage from 1 to 100, such as 10.")
    return float(found[1])


def _command(given: Mapping[str, Any], prefix: str) -> Command | None:
    argv = _arguments(given.get("command", []), f"{prefix}command")
    if bool(argv) != ("metric" in given):
        raise Refused(
            f"{prefix}command and {prefix}metric go together: the metric is a regular expression that finds the "
            "samples in the command's output. Leave both out for the built-in workload."
        )
    higher_is_better = switch(given["higher_is_better"], f"{prefix}higher_is_better")
    timeout = whole_number(given["command_timeout"], f"{prefix}command_timeout", 1, 86_400)
    if not argv:
        return None
    metric = _metric(given["metric"], f"{prefix}metric")
    return Command(argv, metric, str(given.get("unit", "")).strip(), bool(higher_is_better), timeout)


def _arguments(value: object, name: str) -> tuple[str, ...]:
    value = structure(value, name)
    if not isinstance(value, (list, tuple)):
        raise Refused(f'{name} is not a list. No shell reads it, so give each argument: ["python3", "train.py"].')
    arguments = items(value, name)
    for number, argument in enumerate(arguments, start=1):
        if isinstance(argument, bool) or not isinstance(argument, (str, int)) or "\0" in str(argument):
            raise Refused(f"Argument {number} of {name} is {shown(argument)}, which is not plain text. Quote it.")
    return tuple(map(str, arguments))


def _metric(value: object, name: str) -> re.Pattern[str]:
    if not isinstance(value, str) or len(value) > _LONGEST_METRIC:
        raise Refused(f"{name} is {shown(value)}. Use a regular expression of up to {_LONGEST_METRIC} characters.")
    try:
        pattern = re.compile(value.rstrip("\r\n"))  # A YAML block ends in a newline, which no line of output has.
    except (re.error, OverflowError, RecursionError) as error:
        raise Refused(f"{name} is {shown(value)}, which is not a regular expression: {error}.") from None
    if pattern.groups > 1:
        raise Refused(f"{name} has {pattern.groups} groups. Keep the one around the number, and make others (?:...).")
    return pattern
