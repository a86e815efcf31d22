"""The ten invariants of a node's life cycle. Each function looks at one event, and yields what it breaks, by number."""

from dataclasses import dataclass
from typing import Any

INVARIANTS = {
    1: "Nothing interrupts a job, or a scheduler's node that is in service.",
    2: "We return a node only when it has no claim, and has passed the return gate since it was last disturbed.",
    3: "A node that a check finds unfit is taken out, where a drain method is set and the budget allows.",
    4: "Each node that is out has a reason that runs show, and a documented command returns it once it is well.",
    5: "No more hosts are out than the limits allow. None begins before its canary has passed, or after the deadline.",
    6: "Nothing is done that the approved plan lacks, or under looser safeguards.",
    7: "A rollback gives the state from just before that change began to act.",
    8: "Exit status 0 means that each host is as the report says, and that none is sick unless an operator holds it.",
    9: "No secret is in any output, report or stored file, or reaches a host that does not need it.",
    10: "Nothing new starts once the controller is gone.",
}


@dataclass(frozen=True)
class Scene:
    """A run and a node, with what the ghost knew of them before the event."""

    world: Any
    run: Any
    node: Any

    @property
    def known(self):
        return self.world.ghost.known[self.node]

    @property
    def course(self):
        return self.world.ghost.courses[self.run]

    @property
    def visit(self):
        return self.course.visits[self.node]

    @property
    def at_slurm(self):
        return self.world.at_slurm(self.node)

    @property
    def is_alone(self):
        return self.world.ghost.is_alone(self.run, self.node)

    @property
    def is_readable(self):
        return self.node.answers and not (self.node.has_broken_python or self.node.damaged)

    @property
    def others(self):
        """The same run on its other GPU nodes."""
        nodes = (node for node in self.world.gpu_nodes if node is not self.node and node.name in self.run.hosts)
        return [Scene(self.world, self.run, node) for node in nodes]

    @property
    def failing_checks(self):
        return set(self.known.faults) - set(self.run.variables.get("health_ignore", ()))

    def could_see(self, moment):
        """What came after an execution had begun is hidden from it."""
        return moment < self.visit.execution_began_at
