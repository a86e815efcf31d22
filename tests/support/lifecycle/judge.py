"""Hears of each event. It asks the invariants, and then brings the ghost up to date."""

from dataclasses import dataclass

from support.lifecycle.invariants import INVARIANTS, Scene, acts, limits, outcomes, secrecy, service


@dataclass(frozen=True)
class Violation:
    invariant: int
    what: str
    where: str

    def __str__(self):
        return f"Invariant {self.invariant} is broken: {self.what} ({self.where}). {INVARIANTS[self.invariant]}"


class Judge:
    def __init__(self, world):
        self._world, self._ghost = world, world.ghost
        self.violations = []

    def report(self, invariant, what, run=None, node=None):
        violation = Violation(invariant, what, " on ".join(each.name for each in (run, node) if each))
        if violation not in self.violations:
            self.violations.append(violation)
            self._world.tell(f"!!! {invariant}: {what} ({violation.where})")

    def execution_began(self, run, machine, node, request):
        self._ask(secrecy.at_request, run, node, machine, request)
        is_engine, is_census = (text in request for text in ('\\"operation\\": \\"change\\"', '\\"census\\"'))
        self._ghost.execution_began(run, machine, node, is_engine=is_engine, is_census=is_census)

    def stored(self, run, node, path, *, is_removed):
        self._ask(acts.at_write, run, node)
        self._ghost.stored(run, node, path, is_removed=is_removed)

    def acted(self, run, node, action, gpu=None):
        if action == "load":
            self._ask(acts.at_load, run, node)
        else:
            self._ask(acts.at_act, run, node, action, gpu)
            self._ghost.acted(run, node, action, gpu)

    def told_slurm(self, run, node, before):
        after = self._world.at_slurm(node)
        self._ask(acts.at_write, run, node)
        if after.is_out_for_us and not before.is_out_for_us:
            self._world.counts["drain"] += 1
            self._ask(acts.at_beginning, run, node, "a drain")
            if not (before.drain or before.down):
                self._ask(service.at_taking_out, run, node)
            self._ghost.took_out(run, node)
        elif before.is_out_for_us and not after.is_out_for_us:
            self._world.counts["return"] += 1
            self._ask(service.at_return, run, node)
        if before.drain and not after.drain:
            self._ask(service.at_end_of_drain, run, node)
        self._ghost.follow_slurm(node, run)

    def drain_ended_by_itself(self, node, how):
        self._ask(service.at_end_by_itself, None, node, how)
        self._ghost.follow_slurm(node)

    def host_ended(self, run, node, outcome):
        scene, outcome = Scene(self._world, run, node), {"msg": "", "findings": []} | outcome
        if node.gpus and scene.is_alone and not run.is_killed:
            self._ask(outcomes.at_outcome, run, node, outcome)
            self._ask(limits.at_outcome, run, node, outcome)
            scene.course.untruths += [(*each, run, node) for each in outcomes.if_it_exits_with_0(scene, outcome)]
        self._ghost.host_ended(run, node, outcome)

    def run_ended(self, run):
        for untruth in self._ghost.courses[run].untruths if run.has_finished and not run.failing else ():
            self.report(*untruth)
        for name in run.hosts:
            self._ask(secrecy.at_end_of_run, run, self._world.nodes[name])
        self._ghost.run_ended(run)

    def _ask(self, invariants, run, node, *details):
        for invariant, what in invariants(Scene(self._world, run, node), *details):
            self.report(invariant, what, run, node)
