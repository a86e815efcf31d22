"""A world in which a test makes the moves itself, on one node, before the same judge."""

from collections import Counter

from support.lifecycle.world import World


class Stage:
    def __init__(self, folder, site):
        self.world = World(folder, site, Counter())
        self.node = self.world.nodes["n2"]
        self.at_slurm = self.world.at_slurm(self.node)
        self.run("setup")

    def start(self, kind, variables=None):
        return self.world.start(kind, variables, limit=[self.node.name])

    def finish(self, run):
        outcome = self.world.advance(run).outcomes[self.node.name]
        assert not self.world.judge.violations, "\n".join(self.world.story)
        return outcome

    def run(self, kind, variables=None):
        return self.finish(self.start(kind, variables))
