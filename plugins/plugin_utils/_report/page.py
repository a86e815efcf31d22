"""A run's outcome as one HTML page that needs nothing else."""

from __future__ import annotations

import functools
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import jinja2

from ...module_utils._benchmark.rules.figures import figure
from ...module_utils._host.model.status import Status
from ...module_utils._host.model.values import moment
from . import plots
from .outcomes import (
    CHANGES,
    PROBLEMS,
    STATUSES,
    Entries,
    Entry,
    concerns,
    count_statuses,
    gpu_model,
    gpus_of,
    name_gpus,
    rank,
    steps_title,
    summary,
)
from .prose import fold, fold_gpus, fold_steps, natural
from .speed import NOTABLE, describe_change

# Series plots are most of a page's weight. This is 50 hosts of eight GPUs with three metrics.
MOST_PLOTTED = 1200
_SMALL_FLEET = 4
_SECTIONS = ("Need attention", "Have warnings", "Not started", "With changes", "Nothing to do")


@dataclass
class Row:
    # Anchors are numbered, so that no host's name is ever part of an address.
    number: int
    name: str
    outcome: Entry
    concerns: list[dict[str, Any]]
    metrics: list[plots.Metric]
    plotted: bool = False
    unfolded: bool = False

    @property
    def section(self) -> int:
        status = self.outcome["status"]
        has_failure = any(finding["status"] == "failure" for finding in self.concerns)
        if rank(status) < len(PROBLEMS) or self.outcome["sick"] or has_failure:
            return 0
        if self.concerns or self.outcome["claims"] or status == Status.HELD:
            return 1
        return 2 if status == Status.NOT_STARTED else 3 if status in CHANGES else 4


def render_page(outcomes: Entries, *, title: str, check_mode: bool, created: datetime) -> str:
    rows = [
        Row(number, name, outcome, concerns(outcome), plots.metrics_of(outcome["benchmark"]))
        for number, (name, outcome) in enumerate(outcomes.items())
    ]
    rows.sort(key=lambda row: (row.section, rank(row.outcome["status"]), natural(row.name)))
    _choose_plots(rows)
    # Any more would push the rest of the table out of sight.
    for row in rows if len(rows) <= _SMALL_FLEET else [row for row in rows if row.concerns or row.metrics][:1]:
        row.unfolded = True
    sections: dict[str, list[Row]] = {name: [] for name in _SECTIONS}
    first_of_status: dict[str, Row] = {}
    for row in rows:
        sections[_SECTIONS[row.section]].append(row)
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
        checks=_hosts_by_check(rows),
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
    environment.globals.update(NOTABLE=NOTABLE, HEIGHT=plots.HEIGHT, SLOT=plots.SLOT)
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


def _hosts_by_check(rows: list[Row]) -> list[tuple[str, str, str, list[Row]]]:
    """Each check's status and name, one of its messages, and its hosts."""
    hosts: defaultdict[tuple[str, str], dict[int, Row]] = defaultdict(dict)
    examples: dict[tuple[str, str], str] = {}
    for row in rows:
        for finding in row.concerns:
            key = finding["status"], finding["check"]
            hosts[key][row.number] = row
            examples.setdefault(key, finding["message"])
    ordered = sorted(hosts, key=lambda key: (key[0] != "failure", -len(hosts[key])))
    return [(*key, examples[key], list(hosts[key].values())) for key in ordered]


def _hosts_by_change(rows: list[Row]) -> dict[str, list[Row]]:
    hosts = defaultdict(list)
    for row in rows:
        hosts[describe_change(row.outcome["benchmark"])].append(row)
    return {words: those for words, those in hosts.items() if words}


def headline(row: Row) -> str:
    """The one thing to know about a host."""
    outcome, steps = row.outcome, row.outcome["steps"]
    if outcome["msg"] != describe_change(outcome["benchmark"]):
        return fold_gpus(outcome["msg"])
    # At most the words on speed, which must not displace a warning.
    if row.concerns:
        return fold_gpus(f"{row.concerns[0]['message']} {outcome['msg']}".strip())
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
