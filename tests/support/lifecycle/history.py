"""One history. The numbers that it is given decide all of it."""

import contextlib
import random
import shutil
import tempfile
from pathlib import Path

from support.lifecycle.ending import end_history
from support.lifecycle.moves import make_move
from support.lifecycle.moves.hosts import slice_by_hand
from support.lifecycle.site import Site
from support.lifecycle.world import World


class History:
    """The first number chooses the site, and each further one a move."""

    def __init__(self, counts):
        self.numbers, self.world, self._counts = [], None, counts

    def __enter__(self):
        return self

    def __exit__(self, *_error):
        if self.world:
            self.world.close()
            shutil.rmtree(self.world.folder)

    def step(self, number):
        self.numbers.append(number)
        with self._telling():
            self._step(random.Random(number))

    def check(self):
        if self.violations:
            raise AssertionError(f"{self.violations[0]}\n\n{self}")

    def end(self):
        if self.world:
            with self._telling():
                end_history(self.world)
            self.check()

    @contextlib.contextmanager
    def _telling(self):
        try:
            yield
        except Exception as error:
            error.add_note(str(self))
            raise

    def _step(self, dice):
        if not self.world:
            self.world = World(Path(tempfile.mkdtemp(prefix="history-")), Site.chosen_by(dice), self._counts)
            self.world.advance(self.world.start("setup"))
            for node in (node for node in self.world.gpu_nodes if dice.random() < 0.2):
                slice_by_hand(self.world, node, 0)
            self._counts["histories"] += 1
        else:
            self._counts[make_move(self.world, dice)] += 1
            self._counts["steps"] += 1
            self._counts["two runs at once"] += len(self.world.active) > 1

    @property
    def violations(self):
        return self.world.judge.violations if self.world else []

    def __str__(self):
        numbers = ",".join(map(str, self.numbers))
        return "\n".join((*(self.world.story if self.world else ()), f"GPUFLEET_EXPLORE_HISTORY={numbers}"))
