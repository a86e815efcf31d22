"""A run's outcome as text for a terminal."""

from __future__ import annotations

from collections.abc import Iterator

from ...module_utils._benchmark.plan.figures import figure
from .outcomes import NOTICE, Outcome, Outcomes, concerns, steps_title, summary
from .plots import metrics_of

_INTERRUPTS = {"device": "  [needs the device idle]", "host": "  [interrupts the host]"}


def render_details(outcomes: Outcomes, *, with_differences: bool) -> Iterator[str]:
    for name, outcome in outcomes.items():
        yield from map(printable, _steps(name, outcome, with_differences))
        yield from map(printable, _stages(name, outcome))
        yield from map(printable, _figures(name, outcome))
        yield from map(printable, _findings(name, outcome))


def render_table(outcomes: Outcomes) -> Iterator[tuple[str | None, str]]:
    """Each line, with the status that it is about."""
    width = max(map(len, ["HOST", *outcomes]))
    yield None, f"{'HOST':<{width}}  {'STATUS':<15}  DETAIL"
    for name, outcome in outcomes.items():
        yield outcome["status"], printable(f"{name:<{width}}  {outcome['status']:<15}  {_detail(outcome)}")


def _steps(name: str, outcome: Outcome, with_differences: bool) -> Iterator[str]:
    title = steps_title(outcome)
    if not title:
        return
    yield f"{name}: {title}"
    for step in outcome["steps"]:
        yield f"  {step['resource']:<12} {step['target']}: {step['summary']}{_INTERRUPTS.get(step['interrupts'], '')}"
    for difference in outcome["differences"] if with_differences else []:
        yield f"  - {difference['target']}: {difference['before']}"
        yield f"  + {difference['target']}: {difference['after']}"
    yield ""


def _stages(name: str, outcome: Outcome) -> Iterator[str]:
    if outcome["acceptance"]:
        yield f"{name}: stages"
        for stage in outcome["acceptance"]["stages"]:
            said = "See the findings." if stage["status"] == "failure" else stage["message"]
            yield f"  {stage['status'].replace('_', ' '):<12} {stage['name']}: {said}"
        yield ""


def _figures(name: str, outcome: Outcome) -> Iterator[str]:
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
    if not rows:
        return
    titles = ("metric", "before", "median", "slowest", "floor", "fleet", "baseline", "slowest is")
    columns = [column for column in zip(titles, *rows) if any(column[1:])]
    widths = [max(map(len, column)) for column in columns]
    yield f"{name}: figures"
    for first, *figures, last in zip(*columns):
        yield "  ".join(("", first.ljust(widths[0]), *map(str.rjust, figures, widths[1:]), last))
    yield ""


def _findings(name: str, outcome: Outcome) -> Iterator[str]:
    found = [finding for finding in concerns(outcome) if finding["check"] != NOTICE]  # Those are in the table.
    if not found:
        return
    yield f"{name}: findings"
    for finding, following in zip(found, [*found[1:], {}]):
        yield f"  {finding['status']:<12} {finding['check']}: {finding['message']}"
        # Eight GPUs with one fault get its advice once.
        if finding.get("advice") and finding["advice"] != following.get("advice"):
            yield f"  {'':<12} {finding['advice']}"
    yield ""


def _detail(outcome: Outcome) -> str:
    said = [finding["message"] for finding in outcome["findings"] if finding["check"] == NOTICE]
    warnings = sum(finding["status"] == "warning" for finding in outcome["findings"]) - len(said)
    notes = ["[rolled back]"] * outcome["rolled_back"] + [f"[{text}]" for text in said]
    notes += [f"[{warnings} warning{'s' * (warnings > 1)}]"] * bool(warnings)
    return " ".join(filter(None, (summary(outcome), *notes)))


def printable(text: str) -> str:
    """Text from a host must not move the cursor or start a line of its own."""
    return "".join(character if character.isprintable() else " " for character in text).rstrip()
