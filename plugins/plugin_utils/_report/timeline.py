"""When each host of a rollout waited, was out and came back, and what that cost."""

from __future__ import annotations

from dataclasses import dataclass
from typing import cast

from .outcomes import Entries, Entry, gpus_of
from .prose import natural

# The phase that each moment begins. Nothing is drawn for a host that is simply at work again.
_PHASES = {"queued": "waiting", "draining": "draining", "out": "out", "back": None, "soaking": "soaking", "ended": None}
_UNITS = ((86_400, "d"), (3600, "h"), (60, "min"), (1, "s"))


@dataclass(frozen=True)
class Span:
    phase: str
    start: float
    end: float


@dataclass(frozen=True)
class Lane:
    name: str
    gpus: int
    spans: tuple[Span, ...]
    back: float | None
    stays_out: bool
    was_out: bool

    def seconds(self, phase: str) -> float:
        return sum(span.end - span.start for span in self.spans if span.phase == phase)

    def gpu_hours(self, phase: str) -> float:
        return 0 if self.was_out else self.gpus * self.seconds(phase) / 3600


@dataclass(frozen=True)
class Rollout:
    start: float
    end: float
    # In the order in which they left service.
    lanes: tuple[Lane, ...]

    def gpu_hours(self, phase: str) -> float:
        return sum(lane.gpu_hours(phase) for lane in self.lanes)

    def percent(self, seconds: float) -> float:
        return round(100 * seconds / (self.end - self.start or 1), 2)

    @property
    def cost(self) -> str:
        """A host that drains still has some of its GPUs at work, so that time is only a bound."""
        out, draining = (hours(self.gpu_hours(phase)) for phase in ("out", "draining"))
        more = f", and up to {draining} more while hosts drained" * (draining != hours(0))
        return f"The rollout took {duration(self.end - self.start)}. It cost {out} GPU-hours{more}."


def rollout_of(outcomes: Entries) -> Rollout | None:
    """None if no host has left service."""
    moments = {name: found for name, outcome in outcomes.items() if (found := _moments(outcome))}
    if not any(each.keys() & {"draining", "out"} for each in moments.values()):
        return None
    times = [time for each in moments.values() for time in each.values()]
    start, end = min(times), max(times)
    order = sorted(
        moments, key=lambda name: (moments[name].get("draining", moments[name].get("out", end)), natural(name))
    )
    return Rollout(start, end, tuple(_lane(name, outcomes[name], moments[name], end) for name in order))


def duration(seconds: float) -> str:
    """Its two largest units."""
    left = round(seconds)
    parts: list[tuple[int, str]] = []
    for size, unit in _UNITS:
        count, left = divmod(left, size)
        parts += [(count, unit)] * bool(count or parts)
    return " ".join(f"{count} {unit}" for count, unit in parts[:2] if count) or "0 s"


def hours(value: float) -> str:
    return f"{value:,.{0 if value >= 100 else 1 if value >= 1 else 2}f}"


def _moments(outcome: Entry) -> dict[str, float]:
    given = cast("dict[str, object]", outcome["timeline"] or {})
    return {key: time for key in _PHASES if isinstance(time := given.get(key), (int, float))}


def _lane(name: str, outcome: Entry, moments: dict[str, float], end: float) -> Lane:
    stays_out = "back" not in moments and bool(moments.keys() & {"draining", "out"})
    # Such a host goes on costing after its own turn has ended.
    begun = [(key, time) for key, time in moments.items() if not (stays_out and key == "ended")]
    ends = [*(time for _key, time in begun[1:]), end]
    spans = (Span(phase, time, max(time, until)) for (key, time), until in zip(begun, ends) if (phase := _PHASES[key]))
    was_out = bool((outcome["timeline"] or {}).get("was_out"))
    return Lane(name, len(gpus_of(outcome)), tuple(spans), moments.get("back"), stays_out, was_out)
