"""The last lines of a run: how the fleet stands, and what to run next."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...module_utils._host.model.status import Status
from .causes import faults_of
from .commands import Command
from .outcomes import MET, Entries, count_statuses
from .prose import name_some, printable, wrapped
from .service import BROKEN, is_unfit, takes_jobs
from .timeline import rollout_of


def render_totals(outcomes: Entries, commands: Sequence[Command]) -> Iterator[str]:
    """A command is never wrapped, so that it can be pasted."""
    counts = ", ".join(f"{count:,} {status}" for status, count in count_statuses(outcomes).items())
    rollout = rollout_of(outcomes)
    sentences = [f"{len(outcomes):,} host{'s' * (len(outcomes) != 1)}: {counts or 'none'}."]
    sentences += [*what_stands_out(outcomes), *([rollout.cost] if rollout else ())]
    yield from (line for sentence in sentences for line in wrapped(sentence, "  "))
    for number, each in enumerate(commands):
        yield from wrapped(f"{'Then' if number else 'Next'}: {each['why']}", "      ")
        yield from [f"  {printable(each['command'])}"] * bool(each["command"])


def what_stands_out(outcomes: Entries) -> Iterator[str]:
    """What the count of each status does not show."""
    unfit = [name for name, outcome in outcomes.items() if is_unfit(outcome)]
    broken = [name for name, each in outcomes.items() if each["status"] in BROKEN and not is_unfit(each)]
    fit = {name: each for name, each in outcomes.items() if each["status"] in MET and not is_unfit(each)}
    groups = {
        "Sick, and still taking jobs": [name for name in unfit if takes_jobs(outcomes[name])],
        "Sick, and perhaps still taking jobs": [name for name in unfit if takes_jobs(outcomes[name]) is None],
        "Failed or unreachable, and still taking jobs": [name for name in broken if takes_jobs(outcomes[name])],
        "Out of service": [name for name, outcome in outcomes.items() if takes_jobs(outcome) is False],
        "With warnings": [name for name, each in fit.items() if each["status"] != Status.HELD and faults_of(each)],
    }
    return (f"{title}: {name_some(names)}." for title, names in groups.items() if names)
