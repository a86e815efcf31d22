"""A run's outcome as text for a terminal. Hosts of which the same is to be said share it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from itertools import zip_longest
from typing import TypeVar

from ...module_utils._benchmark.rules.figures import figure
from .causes import faults_of, unsaid_faults
from .outcomes import (
    MET,
    NOTICE,
    SICK,
    Entries,
    Entry,
    counted_steps,
    steps_title,
    summary,
    trouble_first,
    unsaid_claims,
)
from .peers import describe_host, describe_kernel
from .plots import metrics_of
from .prose import fold, fold_gpus, fold_steps, name_hosts, natural, terminal_width, wrapped
from .service import describe_service, is_unfit

T = TypeVar("T", bound=Hashable)
# A title, and its lines.
Block = tuple[str, tuple[str, ...]]
_INTERRUPTS = {"device": "  [needs the device idle]", "host": "  [interrupts the host]"}
_INDENT = " " * 15
# In a row of the table. The findings above it have them all.
_MOST_FAULTS = 2


def render_details(outcomes: Entries, *, with_differences: bool) -> Iterator[str]:
    outcomes = trouble_first(outcomes)
    for describe in (lambda outcome: _steps(outcome, with_differences), _stages, _figures, _findings):
        for (title, lines), names in _alike(outcomes, describe):
            if lines:
                yield from wrapped(f"{names}: {title}", "  ")
                yield from (part for line in lines for part in wrapped(line, _INDENT))
                yield ""


def render_table(outcomes: Entries, *, with_hardware: bool = False) -> Iterator[tuple[str | None, str]]:
    """Each line, with the status that is to colour it."""
    rows = _alike(trouble_first(outcomes), lambda each: (each["status"], _detail(each, with_hardware), _colour(each)))
    lists = ["HOST", *(names for _said, names in rows)]
    # A long list of healthy hosts must not squeeze what is said of the sick ones.
    widest = terminal_width() // 3
    fitting = [names for names in lists if _longest_name(names) <= widest]
    left = min(max(map(len, fitting)), max(terminal_width() // 6, *map(_longest_name, fitting)))
    middle = max(len(status) for status in ("STATUS", *(said[0] for said, _names in rows)))
    yield None, f"{'HOST':<{left}}  {'STATUS':<{middle}}  DETAIL"
    for (status, detail, colour), names in rows:
        # A name that is cut in two can neither be copied nor searched for, so long ones stand above their row.
        stands_above = _longest_name(names) > widest
        yield from ((colour, line) for line in wrapped(names) if stands_above)
        columns = (
            [] if stands_above else wrapped(names, width=left),
            wrapped(status),
            [line for part in detail for line in wrapped(part, width=max(terminal_width() - left - middle - 4, 10))],
        )
        for cells in zip_longest(*columns, fillvalue=""):
            yield colour, f"{cells[0]:<{left}}  {cells[1]:<{middle}}  {cells[2]}".rstrip()


def _longest_name(names: str) -> int:
    return max(map(len, names.split(" ")))


def _alike(outcomes: Entries, describe: Callable[[Entry], T]) -> list[tuple[T, str]]:
    hosts = defaultdict(list)
    for name, outcome in outcomes.items():
        hosts[describe(outcome)].append(name)
    return [(said, name_hosts(sorted(names, key=natural))) for said, names in hosts.items()]


def _steps(outcome: Entry, with_differences: bool) -> Block:
    if not (title := steps_title(outcome)):
        return "", ()
    lines = [
        f"  {step['resource']:<12} {step['target']}: {fold_gpus(step['summary'])}"
        + _INTERRUPTS.get(step["interrupts"], "")
        for step in fold_steps(outcome["steps"])
    ]
    for difference in fold(outcome["differences"], "target") if with_differences else []:
        lines += [
            f"  - {difference['target']}: {difference['before']}",
            f"  + {difference['target']}: {difference['after']}",
        ]
    return title, tuple(lines)


def _stages(outcome: Entry) -> Block:
    names = defaultdict(list)
    for stage in (outcome["acceptance"] or {}).get("stages", ()):
        said = "See the findings." if stage["status"] == "failure" else stage["message"]
        names[stage["status"].replace("_", " "), said].append(stage["name"])
    return "stages", tuple(f"  {status:<12} {', '.join(those)}: {said}" for (status, said), those in names.items())


def _figures(outcome: Entry) -> Block:
    rows = [
        (
            f"{metric.name}, {metric.unit}".rstrip(", "),
            *(figure(each) for each in (metric.middle("before"), metric.middle("after"), slowest.after["median"])),
            *(figure(slowest.after.get(key)) for key in ("floor", "fleet_median", "baseline")),
            slowest.label,
        )
        for metric in metrics_of(outcome["benchmark"])
        if (slowest := metric.slowest)
    ]
    titles = ("metric", "before", "median", "slowest", "floor", "fleet", "baseline", "slowest is")
    columns = [column for column in zip(titles, *rows) if any(column[1:])]
    widths = [max(map(len, column)) for column in columns]
    lines = (
        "  ".join(("", first.ljust(widths[0]), *map(str.rjust, figures, widths[1:]), last))
        for first, *figures, last in zip(*columns)
    )
    return "figures", tuple(lines)


def _findings(outcome: Entry) -> Block:
    found, lines = faults_of(outcome), []  # The notices are in the table.
    for cause, following in zip(found, [*found[1:], {}]):
        lines.append(f"  {cause['status']:<12} {cause['check']}: {cause['message']}")
        if cause.get("advice") and cause["advice"] != following.get("advice"):
            lines.append(f"{_INDENT}{cause['advice']}")
    return "findings", tuple(lines)


def _colour(outcome: Entry) -> str:
    if outcome["status"] in MET and (is_unfit(outcome) or faults_of(outcome)):
        return "failure" if is_unfit(outcome) else "warning"
    return outcome["status"]


def _detail(outcome: Entry, is_audit: bool) -> tuple[str, ...]:
    """Its paragraphs."""
    faults = [cause["message"] for cause in unsaid_faults(outcome)]
    if more := len(faults[_MOST_FAULTS:]):
        faults[_MOST_FAULTS:] = [f"[{more} more finding{'s' * (more > 1)} above]"]
    if not is_audit:
        texts = [_ended(fold_gpus(summary(outcome)), bool(faults)), *faults]
    else:
        steps = counted_steps(outcome["steps"] if steps_title(outcome) else ())
        drift, message = f"To change: {steps}." * bool(steps), _ended(fold_gpus(outcome["msg"]), True)
        texts = [*faults, drift, message] if outcome["status"] in MET else [message, *faults, drift]
    notes = [*[SICK] * outcome["sick"], *["rolled back"] * outcome["rolled_back"], *unsaid_claims(outcome)]
    notes += [describe_service(outcome), *(each["message"] for each in outcome["findings"] if each["check"] == NOTICE)]
    host = describe_host(outcome) if is_audit else describe_kernel(outcome) * is_unfit(outcome)
    parts = [" ".join(filter(None, texts)), " ".join(f"[{fold_gpus(note)}]" for note in notes if note), host]
    return tuple(filter(None, parts)) if is_audit else (" ".join(filter(None, parts)),)


def _ended(text: str, is_followed: bool) -> str:
    return f"{text}." if is_followed and text and not text.endswith(".") else text
