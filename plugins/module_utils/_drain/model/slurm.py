"""What scontrol shows of a node and of the cluster, and what follows from it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from .devices import Devices
from .node import HOLD_PREFIX, REASON, SOMEBODY, US, Standing

Config = Mapping[str, str]
WAS_DOWN, WAS_DRAINED, WAS_FAILING = "was down", "was drained", "was failing"
# It follows the reason of a node that drained itself, which may have had no room to record that.
SELF_CHECK = " [self-check]"
# What Slurm appends to any reason.
_REMARKS = r"(?: : (?:Not responding|Node unexpectedly rebooted|reboot (?:requested|issued|complete|timed out)))*"
_OUR_REASON = re.compile(
    rf"(?P<label>{re.escape(REASON)}|{re.escape(HOLD_PREFIX)}.*?)(?P<own>{re.escape(SELF_CHECK)})?"
    rf"(?:; (?P<earlier>(?:{WAS_DOWN}|{WAS_DRAINED}|{WAS_FAILING}): (?s:.*?)))?{_REMARKS}"
)
# From 23.02, Slurm puts these in place of any reason when a node registers with less than it should have.
_INVALID = re.compile(r"gres/|Could not unpack gres data|Low (RealMemory|CPUs|TmpDisk|socket\*core)")
_IN_SLURMS_WORDS = re.compile(
    r"(?:(?:gres/\S+ count [a-z ]+ \(\d+ [<>!=]+ \d+\)|gres/\S+ GRES [^(]* socket boundaries\. \([^)]*\)"
    r"|Low RealMemory \(reported:[^)]*\)|Low (?:CPUs|TmpDisk|socket\*core\S* count))(?:, )?)+" + _REMARKS
)
_REBOOT, _POWER_DOWN = "Slurm's reboot of the node", "Slurm's power-down of the node"
_ACTS = {
    "REBOOT_REQUESTED": _REBOOT,
    "REBOOT_ISSUED": _REBOOT,
    "POWER_DOWN": _POWER_DOWN,
    "POWERING_DOWN": _POWER_DOWN,
    "POWERING_UP": "Slurm's power-up of the node",
}
SLURMS_ACTS = frozenset(_ACTS.values())
# A node that is only powered down wakes for a job.
_TAKES_NO_JOB = ("DRAIN", "FAIL", "DOWN", "NOT_RESPONDING", "INVALID_REG", "REBOOT_ISSUED", "MAINTENANCE")
# Slurm works out BootTime from the node's uptime, by the controller's clock.
_CLOCKS_DIFFER = 10


@dataclass(frozen=True)
class OurReason:
    label: str
    # Somebody else's drain, or a state of DOWN, that lies under ours: "was drained: THEIR REASON".
    earlier: str = ""
    is_self_check: bool = False

    def __str__(self) -> str:
        return f"{self.label}{SELF_CHECK * self.is_self_check}" + f"; {self.earlier}" * bool(self.earlier)


@dataclass(frozen=True)
class Shown:
    name: str
    states: frozenset[str]
    reason: str = ""
    reason_by: str = ""
    gres: str = ""
    # The state after a reboot that has been requested.
    next_state: str = ""
    # In seconds. 0: the node has not registered.
    booted: int = 0
    slurmd_started: int = 0
    reason_since: int = 0

    @property
    def has_gpus(self) -> bool:
        return bool(re.search(r"(^|,)gpu\b", self.gres))

    @property
    def standing(self) -> Standing:
        if not (states := [state for state in _TAKES_NO_JOB if state in self.states]):
            return Standing(self.name, self.has_gpus)
        ours, since = self.our_reason, self.reason_since or None
        if ours and ours.earlier:
            return Standing(self.name, self.has_gpus, True, False, SOMEBODY, ours.earlier.partition(": ")[2])
        if ours:
            return Standing(self.name, self.has_gpus, True, True, US, ours.label, since)
        if self.reason and self.states & {"DRAIN", "FAIL", "DOWN"}:
            return Standing(self.name, self.has_gpus, True, False, self.reason_by or SOMEBODY, self.reason, since)
        return Standing(self.name, self.has_gpus, True, False, "Slurm", f"its state is {'+'.join(states)}")

    @property
    def is_drained(self) -> bool:
        return bool(self.states & {"DRAIN", "FAIL"})

    @property
    def our_reason(self) -> OurReason | None:
        """24.11 goes on showing the reason of a drain that has ended."""
        found = self.is_drained and _OUR_REASON.fullmatch(self.reason)
        return OurReason(found["label"], found["earlier"] or "", bool(found["own"])) if found else None

    @property
    def as_earlier(self) -> str:
        """What a drain of ours would cover."""
        words = {"FAIL": WAS_FAILING, "DRAIN": WAS_DRAINED, "DOWN": WAS_DOWN}
        return next((f"{was}: {self.reason or 'unknown'}" for state, was in words.items() if state in self.states), "")

    @property
    def slurms_acts(self) -> tuple[str, ...]:
        """What Slurm is doing to the host, or will do as soon as it is idle."""
        return tuple(dict.fromkeys(act for state, act in _ACTS.items() if state in self.states))

    @property
    def may_be_replaced(self) -> bool:
        return self.is_drained and bool(_INVALID.match(self.reason))


def parse_nodes(text: str) -> list[Shown]:
    """From `scontrol show node`, with times in seconds."""
    return [_parse_node(block) for block in re.split(r"^(?=NodeName=)", text, flags=re.M)[1:]]


def parse_config(text: str) -> Config:
    pairs = re.findall(r"^(\w+) *= (.*)$", text, re.M)
    return {name: value.strip() for name, value in pairs if value.strip() != "(null)"}


def as_label(reason: str) -> str:
    """A hold's own words must not read as a drain under ours."""
    return re.sub(r";(?= was )", ",", reason)


def is_slurms_replacement(shown: Shown, config: Config) -> bool:
    """Whether Slurm itself has written over the reason. The reason stays when the registration is valid again."""
    user = config.get("SlurmUser", "").partition("(")[0]
    if not shown.may_be_replaced or shown.reason_by != user or not is_at_least_23(config):
        return False
    # Where Slurm runs as root, an administrator's reason has the same author.
    return user != "root" or bool(_IN_SLURMS_WORDS.fullmatch(shown.reason))


def is_at_least_23(config: Config) -> bool:
    return int(config.get("SLURM_VERSION", "0").partition(".")[0]) >= 23


def suspends_drained_nodes(config: Config) -> bool:
    return "SuspendProgram" in config and "DRAIN" not in config.get("SuspendExcStates", "").upper()


def suspend_ends_drain(config: Config) -> bool:
    return suspends_drained_nodes(config) and "idle_on_node_suspend" in config.get("SlurmctldParameters", "").lower()


def ends_drain_itself(shown: Shown, config: Config) -> bool:
    """Slurm would return the node, after a reboot or as it powers it down, whoever has drained it since."""
    return suspend_ends_drain(config) or bool(shown.next_state) or "POWER_DOWN" in shown.states


def why_unheard(shown: Shown, host: Devices) -> str | None:
    # The first is by the node's own clock, which may have been set since. The second is wrong in a container.
    is_of_this_boot = shown.slurmd_started >= host.booted_at or abs(shown.booted - host.booted_at) <= _CLOCKS_DIFFER
    if acts := shown.states & {"REBOOT_ISSUED", "POWERING_DOWN"}:
        return f"{_ACTS[min(acts)]} has not ended"
    if shown.slurmd_started < host.agent_missing_at:
        return "slurmd does not run on the host"
    if not (shown.slurmd_started and is_of_this_boot):
        return "its slurmd has not registered with Slurm since the host booted"
    return "its slurmd does not answer Slurm" if "NOT_RESPONDING" in shown.states else None


def _parse_node(block: str) -> Shown:
    def first(pattern: str) -> str:
        found = re.search(pattern, block, re.M)
        return found[1] if found else ""

    # The author follows the reason's first line, and any further lines are indented.
    reason = re.search(r"^ +Reason=(.*?)(?: \[([^\[\]]*)@([^\[\]]*)\])?$((?:\n {10}.*)*)", block, re.M)
    return Shown(
        name=first(r"^NodeName=(\S+)"),
        states=frozenset(re.findall(r"[A-Z_]+", first(r"^ +State=(\S+)"))),
        reason=reason[1] + reason[4].replace("\n" + " " * 10, "\n") if reason else "",
        reason_by=(reason and reason[2]) or "",
        reason_since=int(reason[3]) if reason and (reason[3] or "").isdecimal() else 0,
        gres=first(r"^ +Gres=(\S+)"),
        next_state=first(r"^ +NextState=(\S+)"),
        booted=int(first(r"^ +BootTime=(\d+)\s") or 0),
        slurmd_started=int(first(r" SlurmdStartTime=(\d+)\s") or 0),
    )
