"""What one stage of a drain hands to the next. They run on two machines, so it travels through the controller."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from .._host.model.plan import HarmlessStep

# One execution waits this long at most, so that no connection sits silent, and nothing goes on without its controller.
POLL_SECONDS = 15


@dataclass
class DrainProgress:
    next: str | None = None
    # What the node may be called, until the scheduler has said which it is.
    names: list[str] = field(default_factory=list)
    node: str | None = None
    recorded: bool = False
    is_operators: bool = False
    drained_by: str | None = None
    # Somebody else had drained the node when it was inspected.
    was_theirs: bool = False
    # By the clock of the machine that talks to the scheduler.
    deadline: float = 0
    # When each wait of a resume began, by the same clock.
    waits: dict[str, float] = field(default_factory=dict)
    agents_restarted: bool = False
    # The label of a hold that the scheduler showed before the host's claims were last read.
    ended_hold: str = ""
    # The most executions that a stage which waits can take.
    polls: int = 1
    # What ran on the node when it was inspected. After `confirm`, all that is in the way.
    jobs: list[str] = field(default_factory=list)
    # `confirm` saw the node drained, with nothing in the way.
    is_clear: bool = False
    waiting_for: list[str] = field(default_factory=list)
    evicting: list[str] = field(default_factory=list)
    frees_gpus: bool = False
    # The label of a hold. Such a drain waits for no job.
    hold: str | None = None
    # The fields of `Devices`, and what tells the host's MIG devices from others.
    devices: dict[str, Any] = field(default_factory=dict)
    mig_devices: list[str] = field(default_factory=list)
    # The fields of `Notes` that are set. The host's record keeps them for the scheduler's side.
    notes: dict[str, Any] = field(default_factory=dict)
    # Why the drain did not take. It is raised once the host's record is gone.
    refusal: str | None = None
    steps: list[dict[str, str]] = field(default_factory=list)
    msg: str = ""

    def add_step(self, summary: str) -> None:
        self.steps.append(HarmlessStep("drain", self.node or "host", summary).describe())
