"""2,000 hosts with random jobs go through the shipped window, minute by minute. The limits are counted here anew."""

import random
from collections import Counter

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._drain.model.node import Standing
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._rollout.capacity import Fleet
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._rollout.queue import arrange
from support.rollout_plans import DRIVER, NOW, held, work
from support.sweeps import further

HOSTS, BATCH, MOST, IN_A_RACK, SOAK = 2000, 180, 200, 3, 30


class Rollout:
    """It has Ansible's part: a host gets a worker in the window's order, and keeps it until its turn has ended."""

    def __init__(self, seed, forks):
        self.dice, self.forks, self.minute = random.Random(seed), forks, 0
        # The inventory is sorted by rack, and the racks differ in size.
        racks = (rack for rack in range(HOSTS) for _host in range(self.dice.randint(12, 40)))
        self.rack = {f"gpu-{number:04}": next(racks) for number in range(HOSTS)}
        self.canary, *unwell = self.dice.sample(list(self.rack), 21)
        self.held, self.theirs = set(unwell[:8]), set(unwell[8:])
        limits = {
            "max_unavailable": f"{MOST * 100 // HOSTS}%",
            "domain_batch_size": IN_A_RACK,
            "soak_seconds": SOAK * 60,
        }
        plans = {
            name: (held if name in self.held else work)(
                batch_size=str(BATCH), failure_domain=rack, canary=name == self.canary, **limits
            )
            for name, rack in self.rack.items()
        }
        self.window, verdicts = arrange(plans, forks, now=NOW, fleet=Fleet(self.census(self.theirs)))
        self.given_up, self.unbegun = set(verdicts), list(self.window.places)[::-1]
        self.waiting, self.ends, self.soaked_at, self.done = set(), {}, None, set()
        self.bound = Counter()

    def census(self, names):
        return [Standing(name, is_out=name in self.theirs) for name in names]

    def limit_on(self, name, out, racks):
        if name != self.canary and self.canary not in self.done:
            return "canary"
        if len(self.ends) + len(self.held) >= BATCH:
            return "batch"
        if name in out:
            return None
        return "fleet" if len(out) >= MOST else "rack" if racks[self.rack[name]] >= IN_A_RACK else None

    def counts(self):
        out = {*self.held, *self.theirs, *self.ends}
        return out, Counter(self.rack[name] for name in out)

    def run(self):
        while self.window.places:
            assert self.minute < 20_000, "The rollout is stuck."
            self.end_turns()
            self.let_others_drain()
            self.start_turns()
            self.minute += 1
        return self

    def end_turns(self):
        for name in [name for name, minute in self.ends.items() if minute <= self.minute]:
            del self.ends[name]
            if name == self.canary:
                self.window.begin_soak(name, self.window.kinds_to_soak(name, [DRIVER]), None)
                self.soaked_at = self.minute + SOAK
            else:
                self.end(name)
        if self.soaked_at == self.minute:
            self.end(self.canary)

    def end(self, name):
        self.window.end(name, proved=[DRIVER], halts=False)
        self.done.add(name)

    def let_others_drain(self):
        """Now and then many at once, so that each limit has its time."""
        resumed = {name for name in sorted(self.theirs) if self.dice.random() < 0.02}
        drained = self.dice.sample(list(self.rack), 40 if self.minute % 200 == 100 else self.dice.random() < 0.2)
        self.theirs = self.theirs - resumed | set(drained) - {self.canary}
        self.window.capacity.note(self.census({*resumed, *drained}), claimed=self.window.left_out)

    def start_turns(self):
        while self.unbegun and len(self.window.places) - len(self.unbegun) < self.forks:
            self.waiting.add(name := self.unbegun.pop())
            self.window.ask(name, "change", [DRIVER], busy=False)
        out, racks = self.counts()
        for name in self.window.admitted():
            assert self.limit_on(name, out, racks) is None
            self.window.grant(name)
            self.waiting.remove(name)
            self.ends[name] = self.minute + int(self.dice.expovariate(1 / 25)) + self.dice.randint(8, 15)
            racks[self.rack[name]] += name not in out
            out.add(name)
        limits = Counter(self.limit_on(name, out, racks) for name in self.waiting)
        assert None not in limits
        self.bound.update(limits.keys())


@pytest.mark.parametrize("seed", [1, *map(further, (2, 3))])
def test_no_limit_is_passed_and_no_host_waits_without_one(seed):
    rollout = Rollout(seed, forks=HOSTS).run()
    assert (len(rollout.done), rollout.given_up) == (HOSTS - len(rollout.held), set())
    assert set(rollout.bound) == {"canary", "batch", "fleet", "rack"}


@pytest.mark.parametrize("forks", [50, further(5)])
def test_few_workers_are_not_used_up_by_one_rack(forks):
    rollout = Rollout(1, forks).run()
    assert len(rollout.done) == HOSTS - len(rollout.held)
    # A turn takes 36 minutes on average, so this is nine tenths of what the workers could do at best.
    assert rollout.minute < HOSTS * 36 / forks / 0.9 + 300
