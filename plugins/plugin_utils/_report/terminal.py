"""A run's outcome as text for a terminal. Hosts of which the same is to be said share it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from itertools import zip_longest
from typing import TypeVar

from ...module_utils._benchmark.rules.figures import figure
from .outcomes import NOTICE, SICK, Entries, Entry, concerns, steps_title, summary, unsaid_claims
from .peers import describe_host
from .plots import metrics_of
from .prose import fold, fold_gpus, fold_steps, name_hosts, natural, terminal_width, wrapped

T = TypeVar("T", bound=Hashable)
# A title, and its lines.
Block = tuple[str, tuple[str, ...]]
_INTERRUPTS = {"device": "  [needs the device idle]", "host": "  [interrupts the host]"}
_INDENT = " " * 15


def render_details(outcomes: Entries, *, with_differences: bool) -> Iterator[str]:
    for describe in (lambda outcome: _steps(outcome, with_differences), _stages, _figures, _findings):
        for (title, lines), names in _alike(outcomes, describe):
            if lines:
                yield from wrapped(f"{names}: {title}", "  ")
                yield from (part for line in lines for part in wrapped(line, _INDENT))
                yield ""


def render_table(outcomes: Entries, *, with_hardware: bool = False) -> Iterator[tuple[str | None, str]]:
    """Each line, with the status that it is about."""
    rows = _alike(outcomes, lambda outcome: (outcome["status"], _detail(outcome, with_hardware)))
    left = min(max(len(names) for names in ("HOST", *(names for _said, names in rows))), terminal_width() // 3)
    middle = max(len(status) for status in ("STATUS", *(said[0] for said, _names in rows)))
    yield None, f"{'HOST':<{left}}  {'STATUS':<{middle}}  DETAIL"
    for (status, detail), names in rows:
        columns = (
            wrapped(names, width=left),
            wrapped(status),
            wrapped(detail, width=max(terminal_width() - left - middle - 4, 10)),
        )
        for cells in zip_longest(*columns, fillvalue=""):
            yield status, f"{cells[0]:<{left}}  {cells[1]:<{middle}}  {cells[2]}".rstrip()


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
    found = [finding for finding in concerns(outcome) if finding["check"] != NOTICE]  # Those are in the table.
    found, lines = fold(found, "target", "message"), []
    for finding, following in zip(found, [*found[1:], {}]):
        lines.append(f"  {finding['status']:<12} {finding['check']}: {fold_gpus(finding['message'])}")
        # Several findings of one fault get its advice once.
        if finding.get("advice") and finding["advice"] != following.get("advice"):
            lines.append(f"{_INDENT}{finding['advice']}")
    return "findings", tuple(lines)


def _detail(outcome: Entry, with_hardware: bool) -> str:
    said = [finding["message"] for finding in outcome["findings"] if finding["check"] == NOTICE]
    warnings = sum(finding["status"] == "warning" for finding in outcome["findings"]) - len(said)
    texts = [*[SICK] * outcome["sick"], *["rolled back"] * outcome["rolled_back"], *unsaid_claims(outcome), *said]
    notes = [f"[{fold_gpus(text)}]" for text in texts]
    notes += [f"[{warnings} warning{'s' * (warnings > 1)}]"] * bool(warnings)
    return " ".join(filter(None, (describe_host(outcome) * with_hardware, fold_gpus(summary(outcome)), *notes)))
