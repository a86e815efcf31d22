"""A run's outcome as one HTML page that needs nothing else."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import jinja2

from ...module_utils._benchmark.rules.figures import figure
from ...module_utils._host.model.status import Status
from ...module_utils._host.model.values import moment
from . import plots
from .causes import Cause, causes_of, marked_gpus, unsaid_faults
from .commands import Command
from .outcomes import (
    CHANGES,
    MET,
    NOTICE,
    PROBLEMS,
    SECTIONS,
    STATUSES,
    Entries,
    Entry,
    concerns,
    count_statuses,
    gpu_model,
    gpus_of,
    name_gpus,
    section_of,
    steps_title,
    summary,
    trouble_first,
)
from .prose import fold, fold_gpus, fold_steps
from .service import describe_service, takes_jobs
from .speed import NOTABLE, describe_change
from .timeline import duration, hours, rollout_of
from .totals import what_stands_out

# Series plots are most of a page's weight. This is 50 hosts of eight GPUs with three metrics.
# With it, `scripts/report_screenshot.py --hosts 1000` makes a page of about 3 MB, beside 14 MB of JSON.
MOST_PLOTTED = 1200
_MOST_CAUSES = 30
_SMALL_FLEET = 4


@dataclass
class Row:
    # Anchors are numbered, so that no host's name is ever part of an address.
    number: int
    name: str
    outcome: Entry
    section: int
    concerns: list[dict[str, Any]]
    causes: list[Cause]
    metrics: list[plots.Metric]
    plotted: bool = False
    unfolded: bool = False


def render_page(
    outcomes: Entries, *, title: str, check_mode: bool, created: datetime, commands: Sequence[Command] = ()
) -> str:
    numbers = {name: number for number, name in enumerate(outcomes)}
    rows = [
        Row(
            numbers[name],
            name,
            each,
            section_of(each),
            concerns(each),
            causes_of(each),
            plots.metrics_of(each["benchmark"]),
        )
        for name, each in trouble_first(outcomes).items()
    ]
    _choose_plots(rows)
    # Any more would push the rest of the table out of sight.
    for row in rows if len(rows) <= _SMALL_FLEET else [row for row in rows if row.concerns or row.metrics][:1]:
        row.unfolded = True
    sections: dict[str, list[Row]] = {name: [] for name in SECTIONS}
    first_of_status: dict[str, Row] = {}
    for row in rows:
        sections[SECTIONS[row.section]].append(row)
        first_of_status.setdefault(row.outcome["status"], row)
    template = _environment().get_template("page.html.j2")
    return template.render(
        title=title,
        check_mode=check_mode,
        created=created,
        rows={row.name: row for row in rows},
        sections=sections,
        counts=count_statuses(outcomes),
        first_of_status=first_of_status,
        gpu_count=sum(len(gpus_of(outcome)) for outcome in outcomes.values()),
        stands_out=list(what_stands_out(outcomes)),
        commands=commands,
        causes=_hosts_by_cause(rows),
        rollout=rollout_of(outcomes),
        limit=next((each["limit"] for each in outcomes.values() if each["limit"]), ""),
        changes=_hosts_by_change(rows),
        paired=[row for row in rows if (row.outcome["acceptance"] or {}).get("pairs")],
        histograms=plots.histograms((row.name, row.metrics) for row in rows),
    )


@functools.cache
def _environment() -> jinja2.Environment:
    """Jinja2's own and not Ansible's, which would evaluate what it finds in a value."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: "" if value is None else value,
    )
    helpers = (
        describe_service,
        duration,
        hours,
        marked_gpus,
        takes_jobs,
        fold,
        fold_steps,
        gpu_model,
        gpus_of,
        name_gpus,
        steps_title,
        headline,
        marks,
        moment,
        plots.plot,
        alike,
        figure,
        percent,
        tone,
    )
    environment.filters.update({helper.__name__: helper for helper in helpers})
    environment.globals.update(MOST_CAUSES=_MOST_CAUSES, NOTABLE=NOTABLE, HEIGHT=plots.HEIGHT, SLOT=plots.SLOT)
    return environment


def _choose_plots(rows: list[Row]) -> None:
    """Hosts with a problem first, then those that lost the most speed."""

    def urgency(row: Row) -> tuple[int, float]:
        changes = (device.change or 0 for metric in row.metrics for device in metric.devices)
        return min(row.section, 1), min(changes, default=0)

    drawn = 0
    for row in sorted(rows, key=urgency):
        row.plotted = drawn < MOST_PLOTTED
        drawn += sum(len(metric.devices) for metric in row.metrics)


def _hosts_by_cause(rows: list[Row]) -> list[tuple[Cause, list[Row]]]:
    """Hosts share a row only where the words are true of each."""
    found: dict[tuple[str, ...], tuple[Cause, dict[int, Row]]] = {}
    for row in rows:
        for cause in row.causes:
            key = tuple(cause.get(each, "") for each in ("status", "check", "message", "advice"))
            found.setdefault(key, (cause, {}))[1][row.number] = row
    causes = [(cause, list(hosts.values())) for cause, hosts in found.values()]
    return sorted(causes, key=lambda each: (each[0]["status"] != "failure", each[0]["check"] == NOTICE, -len(each[1])))


def _hosts_by_change(rows: list[Row]) -> dict[str, list[Row]]:
    hosts = defaultdict(list)
    for row in rows:
        hosts[describe_change(row.outcome["benchmark"])].append(row)
    return {words: those for words, those in hosts.items() if words}


def headline(row: Row) -> str:
    """The one thing to know about a host."""
    outcome, steps = row.outcome, row.outcome["steps"]
    if outcome["msg"] != describe_change(outcome["benchmark"]):
        faults = unsaid_faults(outcome)[:1] if outcome["status"] in MET else []
        return " ".join((*(cause["message"] for cause in faults), fold_gpus(outcome["msg"])))
    # At most the words on speed, which must not displace a warning.
    if row.causes:
        return fold_gpus(f"{row.causes[0]['message']} {outcome['msg']}".strip())
    if len(steps) == 1 and not outcome["msg"]:
        return f"{steps[0]['resource']}: {steps[0]['summary']}"
    return summary(outcome)


def marks(results: list[dict[str, Any]]) -> dict[str, str]:
    """The titles of the figures that these results were held against, by key."""
    titles = {"floor": "Its floor", "fleet_median": "Fleet's median"}
    return {key: title for key, title in titles.items() if any(each.get(key) for each in results)}


def alike(gpus: list[dict[str, Any]], *keys: str) -> list[list[dict[str, Any]]]:
    """The GPUs, grouped where they agree in `keys`."""
    groups = defaultdict(list)
    for gpu in gpus:
        groups[repr([gpu.get(key) for key in keys])].append(gpu)
    return list(groups.values())


def percent(value: float | None) -> str:
    return "" if value is None else f"{value:+.1f}%" if round(value, 1) else "0.0%"


def tone(status: str) -> str:
    """The class that colours the status of a host or a finding."""
    if status in ("warning", "partial", Status.DEFERRED, Status.REBOOT_REQUIRED, Status.HELD):
        return "warn"
    if status in CHANGES:
        return "new"
    if status in (Status.OK, "pass"):
        return "good"
    return "idle" if status in (*STATUSES, "not_run") and status not in PROBLEMS else "bad"
