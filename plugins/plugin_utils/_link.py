"""The way from the controller to one host's core. Private to this collection."""

from __future__ import annotations

import json
import time
from typing import Any

from ..module_utils._drain.model.onward import Onward
from ..module_utils._drain.model.wanted import ON_HOST, parse_drain
from ..module_utils._host.model.errors import GpufleetError
from ..module_utils._host.model.status import Status
from ..module_utils._variables import Declared, prefixed
from ._recipients import FIRST_LOOKS, OF_THE_SCHEDULER, secrets_used_by, withholding
from ._runtime import DIGESTS, packed_runtime

Reply = dict[str, Any]
# How long a host that was not going to reboot may take to answer again.
RECONNECT = 120
_MOST_DROPS = 5


class Lost(GpufleetError):
    """No answer came. The work may have been done, or may still be going on."""

    status = Status.UNREACHABLE


class NeedsOtherMachine(Exception):
    """The next step belongs on the other machine, and only a task of its own can go there."""


class Link:
    """Ansible's connection is behind `run_core` and `read_boot_id`."""

    name: str
    declared: Declared
    # This task is delegated to the machine that talks to the scheduler.
    delegated = False
    _lacks_core = False
    # Names the main process of this ansible-playbook, for a host to keep.
    controller = ""
    # The module of the core that has this link's operations.
    part = "_operations"

    def run_core(self, arguments: Reply, *, become: bool) -> Reply:
        """The result of the module `_core`."""
        raise NotImplementedError

    def lacks_core(self) -> bool:
        """Whether this task's machine is expected to have no copy."""
        return self._lacks_core

    def note_lack_of_core(self, *, lacks: bool) -> None:
        self._lacks_core = lacks

    def read_boot_id(self) -> str | None:
        """Over a new connection. None if the host does not answer."""
        raise NotImplementedError

    def say(self, line: str) -> None:
        raise NotImplementedError

    def is_running(self, controller: str) -> bool:
        """Whether that run's main process is seen to be alive. One on another machine is not seen."""
        return False

    def require_controller(self) -> None:
        """Raises ControllerGone once this run's own has died. Its workers outlive it, and must begin nothing."""

    def note_facts(self, facts: str | None) -> None:
        """Gets `ansible_facts.nvidia` as JSON whenever the host was looked at, and None when that may be outdated."""

    def execute(self, request: str, *, become: bool) -> Reply:
        """The core travels only to a machine that is expected to lack it, or says so."""
        arguments = {"request": request, "digests": DIGESTS}
        if self.lacks_core() or "reply" not in (result := self.run_core(arguments, become=become)):
            self.require_controller()
            result = self.run_core({**arguments, "contents": packed_runtime()}, become=become)
        self.note_lack_of_core(lacks=result["lacks_core"])
        return dict(json.loads(result["reply"]))

    def call(
        self, operation: str, *, at_scheduler: bool = False, onward: Onward | None = None, **details: Any
    ) -> Reply:
        """The stages of `onward` may follow in the same execution. The reply then has theirs, under that name."""
        without_secrets = withholding(self.declared, but=())
        drain = parse_drain(prefixed(without_secrets, "drain_")) if at_scheduler else None
        if bool(drain and drain.delegate) != self.delegated:
            raise NeedsOtherMachine(drain.delegate if drain else "")

        def send(declared: Declared) -> Reply:
            self.require_controller()
            request = {"part": self.part, "operation": operation, "declared": declared, "details": details}
            if onward and (stages := {stage for each in onward.values() for stage in each}):
                theirs = withholding(self.declared, but=() if stages <= {*ON_HOST} else OF_THE_SCHEDULER)
                request["onward"] = {"stages": onward, "declared": theirs, "inventory_name": self.name}
            reply = self.execute(json.dumps(request), become=drain.become if drain else True)
            if facts := reply.pop("facts", None):
                self.note_facts(facts)
            return reply

        if operation == "change" and details.get("then") != "finish":
            self.note_facts(None)
        if operation in FIRST_LOOKS and not (reply := send(without_secrets)).get("needs_secrets"):
            return reply
        runs_scheduler = operation == "drain" and details["stage"] not in ON_HOST
        return send(withholding(self.declared, but=OF_THE_SCHEDULER if runs_scheduler else secrets_used_by(operation)))

    def call_reconnecting(self, patience: float, operation: str, **details: Any) -> Reply:
        """For an operation that goes on where it was when it is called again."""
        for _drop in range(_MOST_DROPS):
            try:
                return self.call(operation, **details)
            except Lost as lost:
                self.say("has lost its connection, and is waited for")
                if not self._answers(patience, None):
                    raise Lost(
                        f"The connection dropped, and the host did not answer for {patience:g} s. {lost}"
                    ) from None
        return self.call(operation, **details)

    def await_reboot(self, boot_id: str, timeout: float) -> None:
        if not self._answers(timeout, boot_id):
            raise GpufleetError(f"Timed out waiting for the host to come back from its reboot, after {timeout:g} s.")

    def _answers(self, timeout: float, old_boot_id: str | None) -> bool:
        started = time.monotonic()
        while self.read_boot_id() in (None, old_boot_id):
            if (waited := time.monotonic() - started) >= timeout:
                return False
            time.sleep(min(1 + waited / 20, 10))
            self.require_controller()
        return True
