"""What the actions share that take one host through a playbook. Private to this collection."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterable
from dataclasses import asdict

from ansible import context

from ..module_utils._host.model.deadline import parse_deadline
from ..module_utils._host.model.errors import GpufleetError, Refused
from ..module_utils._host.model.status import Status
from ..module_utils._variables import value_of
from ._action import CoreAction
from ._clock_times import clock_times
from ._declared import as_written, chosen_tags, near_misses, without_effect
from ._link import Reply
from ._report.outcomes import notices
from ._rollout.census import at_scheduler
from ._rollout.roster import Member
from ._site import has_other_plays

# A hold must not wait long for a driver that hangs, nor a failed host for the one that it failed on.
_FACTS_TIMEOUT = 30


class PlaybookAction(CoreAction):
    def chosen_tags(self) -> list[str]:
        """Empty if the run is for other plays. The playbook then has no members, and its later plays no hosts."""
        run, skipped = self.variables["ansible_run_tags"], self.variables["ansible_skip_tags"]
        return chosen_tags(run, skipped, self._task.tags, has_other_plays=has_other_plays())

    def stay_out(self) -> Reply:
        self.ledger.write(True, "left_out")
        return {"skipped": True, "msg": "The tags of this run leave it out."}

    def read_playbook_variables(self) -> None:
        if "gpu_hosts" in self.variables and not self.ledger.read("hosts_chosen"):
            raise Refused(
                "gpu_hosts is set for this host, and Ansible chooses a play's hosts before it reads their variables. "
                "Give it with -e, or under the `vars` of the import."
            )
        self.read_variables()
        value_of(self.declared, "fail_on")
        self._refuse_clock_time()

    def _refuse_clock_time(self) -> None:
        """YAML reads 18:00 as 1080, which would pass for seconds."""
        if not isinstance(seconds := self.declared.get("deadline"), int):
            return
        if (found := self.ledger.read("clock_times")) is None:
            sources = (*self.variables.get("ansible_inventory_sources", ()), *context.CLIARGS.get("args", ()))
            self.ledger.write(found := clock_times(sources, context.CLIARGS.get("extra_vars", ())), "clock_times")
        if text := found.get(str(seconds)):
            parse_deadline(text, "gpu_deadline")

    def completed(self, found: Reply) -> Reply:
        """A host's plan, with what only the controller knows of its variables."""
        found = self.with_notes(found)
        if found.get("new_hold"):
            found["batch_size"] = value_of(self.declared, "batch_size")
            found["hold_as_written"] = as_written("hold", self.variables)
        found["variable_warnings"] = list(without_effect(self.declared)) if found["status"] != Status.REFUSED else []
        return found

    def with_warnings(self, found: Reply, more: Iterable[str] = ()) -> Reply:
        """With all of them as findings, also for a host that has no plan."""
        own = [*near_misses(self.variables), *found.get("variable_warnings", ()), *more]
        warnings = [*own, *found.get("warnings", ())]
        findings = [*found.get("findings", ()), *notices(warnings)]
        return {**found, "variable_warnings": own, "warnings": warnings, "findings": findings}

    def enrol(self, status: str, hostname: str = "") -> Reply:
        """Returns the task's result. A host that was not reached is not `ok`, and fails only with the report."""
        member = Member(status != Status.UNREACHABLE, bool(self.declared.keys() & {"tasks_before", "tasks_after"}))
        with contextlib.suppress(Refused):  # The report says what is wrong with them.
            member.fail_on = value_of(self.declared, "fail_on") or []
        member.scheduler = at_scheduler(self.name, self.declared, hostname)
        for name in ("report_dir", "export_dir"):
            with contextlib.suppress(Refused):
                member.folders.update({key: str(text).strip() for key, text in self.read([name]).items()})
        if "gpu_result" in self.variables:
            with contextlib.suppress(Refused):
                self.ledger.write({"gpu_result": self.evaluate_plainly("gpu_result")}, "earlier", self.name)
        if not self.ledger.has("roster"):
            words = re.findall(r"\w+", str(self._task.when))
            self.ledger.write([word for word in words if word in self.variables], "read_by_when")
            self.ledger.write(list(self.variables["ansible_play_hosts_all"]), "roster")
        self.ledger.write(asdict(member), "member", self.name)
        return {} if member.reached else {"skipped": True, "msg": "It cannot be reached."}

    def note_facts(self, facts: str | None) -> None:
        self.ledger.write(facts, "facts", self.name)

    def complete_facts(self, status: str) -> None:
        """For a host that was not looked at, or not since it was last changed."""
        if status not in (Status.UNREACHABLE, Status.REFUSED) and not self.ledger.read("facts", self.name):
            with contextlib.suppress(GpufleetError):
                self.declared = {**self.declared, "timeout": min(value_of(self.declared, "timeout"), _FACTS_TIMEOUT)}
                self.call("facts")
