"""All that can happen next in a history."""

from support.lifecycle.moves import hosts, operator, scheduler
from support.lifecycle.moves.choosing import MOVES, make_move

__all__ = ["MOVES", "hosts", "make_move", "operator", "scheduler"]
