"""A preview's summary, to be posted on a pull request.

All that comes from a host or an inventory is in a code block, where it can be neither markup nor a mention.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from ...module_utils._host.model.status import Status
from .outcomes import Entries, Entry, concerns, count_statuses
from .prose import fold_gpus, fold_steps, name_hosts, natural, wrapped

SUMMARY = "summary.md"
_WIDTH = 110
# For each section. With all of them full, a summary is still shorter than the longest comment that GitHub takes.
_ROOM = 12_000
_MOST_LINES, _LONGEST_NAMES = 40, 300
_STRAY = "has a snapshot, and is not in the inventory"
# The steps that the headline names: the resource, the target if it matters, and how the summary starts.
_REBOOT, _DESTROY = ("reboot", None, ""), ("mig", None, "destroy ")
_DRIVER, _HOLD = ("driver", "packages", ""), ("hold", None, "hold ")
_UNSURE = "provisional: the host has the last word"


@dataclass
class Grounds:
    """What the plans rest on."""

    # The number of hosts, by "snapshot", "instance type" and "variables".
    bases: Counter[str] = field(default_factory=Counter)
    # The day of each host's snapshot, where the folder says.
    taken: dict[str, date | None] = field(default_factory=dict)
    # The secret variables that could not be evaluated.
    unchecked: set[str] = field(default_factory=set)
    # The hosts that have a snapshot, and are not in the inventory.
    strays: list[str] = field(default_factory=list)


def headline(outcomes: Entries) -> str:
    """Such as "Reboots 37 hosts, destroys 12 instances on 3, does not fit on 2." """
    changing = [each for each in outcomes.values() if each["status"] == Status.WOULD_CHANGE]
    refused = [each for each in outcomes.values() if each["status"] == Status.REFUSED]

    def steps(*kind: Any) -> list[int]:
        """How many each host has, of those that have any."""
        return list(filter(None, (_count(each, *kind) for each in changing)))

    def having(test: Callable[[Entry], object]) -> int:
        return sum(bool(test(each)) for each in outcomes.values())

    destroyed, misfits = steps(*_DESTROY), sum("cannot fit" in each["msg"] for each in refused)
    others = [each for each in changing if not any(_count(each, *kind) for kind in (_REBOOT, _DESTROY, _DRIVER, _HOLD))]
    clauses = {
        "reboots": len(steps(*_REBOOT)),
        f"destroys {_many(sum(destroyed), 'instance')} on": len(destroyed),
        "changes the driver on": len(steps(*_DRIVER)),
        "puts a hold on": len(steps(*_HOLD)),
        "makes other changes on" if len(others) < len(changing) else "changes": len(others),
        "leaves a reboot owed on": having(
            lambda each: each["status"] == Status.REBOOT_REQUIRED or "A reboot is needed" in each["msg"]
        ),
        "does not fit on": misfits,
        "is refused on": len(refused) - misfits,
        "cannot go ahead on": having(
            lambda each: each["status"] in (Status.NOT_STARTED, Status.DEFERRED, Status.FAILED)
        ),
        "cannot be judged on": having(lambda each: each["status"] == Status.SKIPPED and each["provisional"]),
    }
    said = [(words, count) for words, count in clauses.items() if count]
    if not said:
        return "Changes nothing."
    text = ", ".join((f"{said[0][0]} {_many(said[0][1], 'host')}", *(f"{words} {count}" for words, count in said[1:])))
    return f"{text[0].upper()}{text[1:]}."


def describe_grounds(grounds: Grounds, today: date) -> str:
    days = sorted(filter(None, grounds.taken.values()))
    sentences = [] if grounds.taken else ["No host was planned from a snapshot."]
    if days and days[0] == days[-1]:
        sentences.append(f"The snapshots were taken {_age(days[0], today)}.")
    elif days:
        sentences.append(
            f"The oldest snapshot was taken {_age(days[0], today)}, and the newest {_age(days[-1], today)}."
        )
    if undated := len(grounds.taken) - len(days):
        sentences.append(f"The age of {_many(undated, 'snapshot')} is not known.")
    if presumed := grounds.bases["instance type"]:
        sentences.append(f"The instance type stands in for the snapshot of {_many(presumed, 'host')}.")
    if unplanned := grounds.bases["variables"]:
        sentences.append(f"Of {_many(unplanned, 'host')}, only the variables were checked.")
    if grounds.strays:
        sentences.append(f"The inventory lacks {_many(len(grounds.strays), 'host')} of the snapshots.")
    if grounds.unchecked:
        sentences.append(
            f"These secrets are not at hand, and were not checked: {', '.join(sorted(grounds.unchecked))}."
        )
    return " ".join(sentences)


def render_summary(outcomes: Entries, failing: Mapping[str, str], grounds: Grounds, today: date) -> str:
    counts = ", ".join(f"{count} `{status}`" for status, count in count_statuses(outcomes).items())
    verdict = f"It fails on {_many(len(failing), 'host')}." if failing else "It passes."
    parts = [
        "## Preview of the GPU hosts",
        f"**{headline(outcomes)}**",
        f"{verdict} Of {_many(len(outcomes), 'host')}: {counts}.",
        describe_grounds(grounds, today),
    ]
    sections: dict[str, dict[tuple[str, ...], list[str]]] = {
        title: defaultdict(list) for title in ("Failing", "Changes", "Not judged", "Notes")
    }
    for name, outcome in outcomes.items():
        if title := _section_of(outcome, fails=name in failing):
            sections[title][_account(outcome, failing.get(name))].append(name)
    if grounds.strays:
        sections["Notes"][(_STRAY,)] = grounds.strays
    for title, alike in sections.items():
        parts += [f"### {title}", *_section(alike)] if alike else []
    return "\n\n".join(parts) + "\n"


def _count(outcome: Entry, resource: str, target: str | None, start: str) -> int:
    return sum(
        step["resource"] == resource and target in (None, step["target"]) and step["summary"].startswith(start)
        for step in outcome["steps"]
    )


def _section_of(outcome: Entry, *, fails: bool) -> str | None:
    if fails:
        return "Failing"
    if outcome["status"] in (Status.WOULD_CHANGE, Status.REBOOT_REQUIRED):
        return "Changes"
    if outcome["provisional"]:
        return "Not judged"
    return "Notes" if concerns(outcome) or outcome["status"] == Status.HELD else None


def _account(outcome: Entry, why_failing: str | None) -> tuple[str, ...]:
    """Its first line follows the hosts' names."""
    status, steps = outcome["status"], outcome["steps"] if outcome["status"] == Status.WOULD_CHANGE else []
    remarks = [why_failing] * (why_failing not in (None, status)) + [_UNSURE] * outcome["provisional"]
    return (
        status + "".join(f" ({remark})" for remark in remarks),
        *filter(None, [fold_gpus(outcome["msg"])]),
        *(f"{step['resource']}: {step['target']}: {step['summary']}" for step in fold_steps(steps)),
        *(f"warning: {each['message']}" for each in concerns(outcome)),
    )


def _section(alike: Mapping[tuple[str, ...], list[str]]) -> Iterator[str]:
    blocks, room, left_out = [], _ROOM, 0
    for account, names in sorted(alike.items(), key=lambda item: -len(item[1])):
        if room > 0 and (room := room - len(block := _block(names, account))) > 0:
            blocks.append(block)
        else:
            left_out += len(names)
    text = "\n\n".join(blocks)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    yield f"{fence}text\n{text}\n{fence}"
    if left_out:
        yield f"The report has {_many(left_out, 'more host')}."


def _block(names: Sequence[str], account: Sequence[str]) -> str:
    hosts = name_hosts(sorted(names, key=natural))
    if len(hosts) > _LONGEST_NAMES:
        hosts = f"{hosts[:_LONGEST_NAMES].rpartition(', ')[0]}, ..."
    lines = wrapped(f"{hosts}{f' ({len(names)} hosts)' * (len(names) > 2)}: {account[0]}", "    ", _WIDTH)
    lines += [f"  {part}" for line in account[1:] for part in wrapped(line, "    ", _WIDTH)]
    return "\n".join(lines if len(lines) <= _MOST_LINES else [*lines[:_MOST_LINES], "  ... The report has the rest."])


def _age(day: date, today: date) -> str:
    days = (today - day).days
    return f"{_many(days, 'day') + ' ago' if days > 0 else 'today'} ({day})"


def _many(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
