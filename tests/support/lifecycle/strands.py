"""Threads of which only one moves at a time, and only when it is told to. So the same choices give the same history."""

import threading

_current = threading.local()


class Killed(BaseException):
    """The process that this strand stands for has ended."""


class Strand:
    """A process of a run: its main one, or a worker."""

    def __init__(self, run, work):
        self.run, self.is_over, self.error = run, False, None
        # It can move from this time on, once this holds.
        self.wakes_at, self.awaits = 0, None
        # It looks at the ledger again and again, which is of use only when another has moved.
        self.polls = False
        self._go, self._stopped = threading.Lock(), threading.Lock()
        self._go.acquire()
        self._stopped.acquire()
        threading.Thread(target=self._live, args=(work,), daemon=True).start()

    def move(self):
        """Until its next pause."""
        self._go.release()
        self._stopped.acquire()

    def pause(self, *, until=0, awaits=None, polls=False):
        self.wakes_at, self.awaits, self.polls = until, awaits, polls
        self._stopped.release()
        self._go.acquire()

    def _live(self, work):
        self._go.acquire()
        _current.strand = self
        try:
            work()
        except Killed:
            pass
        except BaseException as error:
            self.error = error
        self.is_over = True
        self._stopped.release()


def current():
    return _current.strand
