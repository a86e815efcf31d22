"""Walks every state that the pure model of a node's life cycle can reach, and holds it to the promises of the manual.

Nothing here reads the model's table. `model` has the names of claims.py and gates.py, perhaps with a rule taken out.
"""

import itertools
from collections import defaultdict
from typing import NamedTuple

from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.verb import Verb

PLAYBOOKS = (Verb.SETUP, Verb.ROLLBACK, Verb.MAINTAIN, Verb.REPAIR)
VERBS = (*PLAYBOOKS, Verb.ALONE, Verb.RESUME, Verb.ACCEPT, Verb.BENCHMARK)
WORK_OF = {Verb.SETUP: "CHANGE", Verb.ROLLBACK: "CHANGE", Verb.MAINTAIN: "MAINTENANCE"}
WORK = frozenset(WORK_OF.values())
THEIRS = frozenset({"OTHERS_DRAIN"})


class Node(NamedTuple):
    claims: frozenset = frozenset()
    is_fit: bool = True
    # Our drain is on it.
    is_out: bool = False


class Command(NamedTuple):
    verb: Verb
    releases: bool = False
    waives: bool = False
    # Without steps, a run makes no claim of its own.
    has_steps: bool = True


COMMANDS = [Command(verb) for verb in VERBS] + [Command(verb, waives=True) for verb in VERBS]
COMMANDS += [Command(verb, *word) for verb in PLAYBOOKS for word in ((True, False), (True, True))]
COMMANDS += [command._replace(has_steps=False) for command in COMMANDS if command.verb in WORK_OF]


def harm(command, claims):
    """The claim that must keep a command away, if there is one."""
    verb, releases = command.verb, command.releases
    finishes = WORK_OF.get(verb) in claims
    reasons = {
        # Somebody may have the lid off. Measuring it is how a held host is proved.
        "HOLD": verb in (*PLAYBOOKS, Verb.ALONE) and not releases,
        # Firmware may be half written. A repair may still mend the GPUs, and the role only ends its own drain.
        "MAINTENANCE": verb not in (Verb.MAINTAIN, Verb.ROLLBACK, Verb.REPAIR, Verb.RESUME),
        # A maintenance would prove and return a host whose change is half made.
        "CHANGE": verb is Verb.MAINTAIN,
        # Routine work would wipe the evidence.
        "SICKNESS": verb in (Verb.SETUP, Verb.MAINTAIN) and not (releases or finishes),
    }
    return next((kind for kind, holds in reasons.items() if holds and kind in claims), None)


def due_to_end(command, node):
    """The claims that a command ends by doing all of its work."""
    verb, waives = command.verb, command.waives and command.verb in PLAYBOOKS
    is_rejected = "REJECTION" in node.claims and not waives
    ends = {
        "CHANGE": verb is Verb.ROLLBACK or (verb is Verb.SETUP and node.is_fit),
        "MAINTENANCE": verb is Verb.ROLLBACK or (verb is Verb.MAINTAIN and node.is_fit),
        "SICKNESS": verb in PLAYBOOKS and node.is_fit,
        "REJECTION": (verb is Verb.ACCEPT or waives) and node.is_fit,
        "HOLD": command.releases and node.is_fit and not is_rejected,
        "OPERATORS_DRAIN": verb is Verb.RESUME,
    }
    return {kind for kind in node.claims if ends.get(kind)}


class Walk:
    def __init__(self, model):
        self.model, self.transitions = model, 0

    def kinds(self, names):
        return frozenset(self.model.Kind[name] for name in names)

    def obstacle(self, command, claims, **seen):
        word = self.model.Word(command.releases, command.waives)
        found = self.model.obstacle_to_act(self.model.Situation(command.verb, self.kinds(claims), word, **seen))
        return found and found.name

    def events(self, node):
        yield node._replace(is_fit=not node.is_fit)
        yield node._replace(claims=node.claims ^ THEIRS)
        yield node._replace(is_out=False)  # An administrator resumes it.
        for kind in ("HOLD", "OPERATORS_DRAIN", *["SICKNESS"] * (not node.is_fit)):
            yield node._replace(claims=node.claims | {kind}, is_out=True)

    def run(self, command, node):
        """Each state in which the command can leave the node, the one after a whole run last."""
        model, verb = self.model, command.verb
        obstacle, reason = self.obstacle(command, node.claims), harm(command, node.claims)
        assert bool(obstacle) == bool(reason), f"{command} on {node} meets {obstacle}, and should meet {reason}"
        waits = verb in PLAYBOOKS and reason in ("HOLD", "SICKNESS")
        assert obstacle in (None, "WAITS_FOR_CLAIM" if waits else "REFUSED_BY_CLAIM"), (command, node, obstacle)
        self._check_mid_turn(command, node, obstacle)
        if obstacle:
            return
        if verb in WORK_OF and (command.has_steps or node.claims & WORK):
            self._check_takeover(command, node)
            node = node._replace(claims=node.claims | (node.claims & WORK or {WORK_OF[verb]}), is_out=True)
            yield node  # It is cut off, or fails.
        word = model.Word(command.releases, command.waives)
        left = model.after_verdict(verb, self.kinds(node.claims), word, is_fit=node.is_fit)
        names = frozenset(kind.name for kind in left)
        assert node.claims - names == due_to_end(command, node), f"{command} leaves {names} of {node}"
        if verb in (Verb.ALONE, Verb.BENCHMARK):  # These judge nothing.
            return
        found = set() if node.is_fit else {"REJECTION"} if "HOLD" in node.claims else set()
        found = found if verb is Verb.ACCEPT or node.is_fit else {"SICKNESS"}
        assert names - node.claims == found - node.claims, f"{command} adds to {node}: {names}"
        is_attended = "HOLD" in names and not command.releases
        assert model.is_unattended(left, word) == bool(names & {"SICKNESS", "REJECTION"} and not is_attended)
        for is_fit in {node.is_fit, False}:  # A host whose driver waits for a reboot is unfit, and has no claim for it.
            assert model.may_return(left, is_fit=is_fit) == (is_fit and names <= THEIRS), (left, is_fit)
        returns = verb is not Verb.ACCEPT and model.may_return(left, is_fit=node.is_fit)
        yield Node(names, node.is_fit, (node.is_out or bool(names - THEIRS)) and not returns)

    def _check_takeover(self, command, node):
        """The record holds one piece of work, so the one that a verb goes on with must be one that it would end."""
        model = self.model
        left = model.after_verdict(command.verb, self.kinds(node.claims), is_fit=True)
        assert not left & self.kinds(WORK), f"{command} takes the work of {node}"

    def _check_mid_turn(self, command, node, obstacle):
        """A claim that comes in the middle stops what needs the node, and lets the rest be finished."""
        assert self.obstacle(command, node.claims, has_begun=True) is None
        for need in ("interrupts", "wants_drain"):
            assert self.obstacle(command, node.claims, has_begun=True, **{need: True}) == obstacle

    def states(self):
        """Returns how many there are. From each, the documented commands must return a node that is well."""
        # Only a file that was edited by hand has a rejection without its hold.
        todo, before = [Node(), Node(frozenset({"REJECTION"}), is_out=True)], defaultdict(set)
        seen = set(todo)
        while todo:
            node = todo.pop()
            reached = list(self.events(node))
            for command in COMMANDS:
                ends = list(self.run(command, node))
                reached += ends
                if ends and node.is_fit:
                    before[ends[-1]].add(node)
            self.transitions += len(reached)
            todo += set(reached) - seen
            seen.update(reached)
        returning = {node for node in seen if node.is_fit and not node.is_out and node.claims <= THEIRS}
        while more := {earlier for node in returning for earlier in before[node]} - returning:
            returning |= more
        assert {node for node in seen if node.is_fit} <= returning, "There is a dead end."
        return len(seen)

    def circumstances(self):
        """The gate is open for an act if, and only if, the act can do no harm. Returns how many cases there are."""
        names = ("interrupts", "wants_drain", "has_scheduler", "is_clear", "has_controller", "is_busy")
        names += ("is_approved", "has_other_run", "has_begun")
        cases = list(itertools.product(self.model.DrainSetting, *[(False, True)] * len(names)))
        for draining, *values in cases:
            now = dict(zip(names, values, strict=True))
            in_service = not now["is_clear"] and draining.name != "NONE"
            harms = (
                now["interrupts"] and in_service and (now["has_scheduler"] or draining.name == "DECLARED"),
                now["wants_drain"] and in_service and draining.name == "DECLARED",
                now["interrupts"] and not now["has_controller"],
                now["is_busy"] or now["has_other_run"] or not now["is_approved"],
            )
            obstacle = self.obstacle(Command(Verb.SETUP), (), draining=draining, **now)
            assert bool(obstacle) == any(harms), (draining, now, obstacle)
            assert obstacle != "NO_DRAIN_METHOD" or draining.name == "UNSET"
        return len(cases)
