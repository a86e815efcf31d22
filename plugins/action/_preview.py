# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Plans all hosts of the play on the controller, arranges them as a rollout would, and reports."""

from __future__ import annotations

import contextlib
import json
import time
from datetime import date, datetime, timezone
from itertools import chain
from pathlib import Path
from typing import Any, cast

from ansible.errors import AnsibleError
from ansible.utils.display import Display

from ..module_utils._engine.protocol import HostPlan
from ..module_utils._host.model.errors import GpufleetError, Refused
from ..module_utils._host.model.secrecy import WITHHELD
from ..module_utils._host.model.status import Status
from ..module_utils._host.model.verb import Verb
from ..module_utils._variables import VARIABLES, value_of
from ..plugin_utils._link import Reply
from ..plugin_utils._playbook import PlaybookAction
from ..plugin_utils._preview.files import file_name, list_snapshots, strays_among, write_files
from ..plugin_utils._preview.planning import preview_host
from ..plugin_utils._queueing import queue_hosts
from ..plugin_utils._report.markdown import SUMMARY, Grounds, describe_grounds, headline, render_summary
from ..plugin_utils._report.outcomes import Entries
from ..plugin_utils._report.prose import wrapped
from ..plugin_utils._report.publish import publish, show_totals
from ..plugin_utils._rollout.census import Censuses
from ..plugin_utils._rollout.ending import conclude
from ..plugin_utils._rollout.limits import limits_in
from ..plugin_utils._rollout.roster import Member, Roster

# By the title of the variable's type.
_STAND_INS = {"text": f"https://{WITHHELD}.invalid/", "list": [WITHHELD], "mapping": {}}
_LOCAL = ("local", "ansible.builtin.local", "ansible.legacy.local")
_OF_THE_PLAY = ("ansible_play_hosts", "ansible_play_hosts_all", "ansible_play_batch")


class ActionModule(PlaybookAction):
    _requires_connection = False

    def act(self) -> Reply:
        if not (tags := self.chosen_tags()):
            return self.stay_out()
        self._of_task, self._grounds = self.variables, Grounds()
        self._fail_on: dict[str, list[str]] = {}
        self._snapshots: dict[Path, dict[str, date | None]] = {}
        self._report_dir, self._began = "", time.time()
        plans = {name: self._plan(name, tags) for name in map(str, self._of_task["ansible_play_hosts"])}
        self._grounds.strays = strays_among(chain(*self._snapshots.values()), self._of_task["groups"]["all"])
        self._queue(plans)
        outcomes, failing = conclude(plans, Verb.SETUP, self._fail_on, check_mode=True)
        result = self._report(outcomes, failing)
        # The next play fails, since Ansible would print all of a result that did.
        why = f"The preview fails on {len(failing)} of {len(plans)} hosts; the table above says why."
        self.ledger.write({"failing": list(failing)[:1], "msg": why}, "preview")
        return {**result, "changed": Status.WOULD_CHANGE in result["counts"]}

    def _plan(self, name: str, tags: list[str]) -> HostPlan:
        self._turn_to(name)
        try:
            self._report_dir = self._report_dir or self._folder("report_dir")
            self.read_playbook_variables()
            self._fail_on[name] = value_of(self.declared, "fail_on") or []
            folder = (text := self._folder("snapshot_dir")) and Path(text).expanduser().absolute()
            if folder and folder not in self._snapshots:
                self._snapshots[folder] = list_snapshots(folder)
            previewed = preview_host(self.declared, tags, folder / file_name(name) if folder else None, self._lacking)
            if previewed.basis == "snapshot" and folder:
                self._grounds.taken[name] = self._snapshots[folder].get(file_name(name))
            self._grounds.bases.update(filter(None, [previewed.basis]))
            found = self.completed(dict(previewed.plan))
        except (GpufleetError, AnsibleError) as error:
            found = {"status": Status.REFUSED, "msg": str(error)}
        return cast("HostPlan", self.with_warnings({**found, **limits_in(self.declared, self._began)}))

    def _turn_to(self, name: str) -> None:
        """Gives the action the variables that a task of that host would have."""
        hostvars, manager = self._of_task["hostvars"], self._task.get_variable_manager()
        of_play = {**self._task.get_play().get_vars(), **{each: self._of_task[each] for each in _OF_THE_PLAY}}
        self.variables = {**hostvars.raw_get(name), **of_play, **manager.extra_vars, "hostvars": hostvars}
        self._templar.available_variables = self.variables
        self.name, self.declared, self._note = name, {}, ""
        self._lacking: set[str] = set()

    def is_local(self) -> bool:
        with contextlib.suppress(Refused):
            return "ansible_connection" in self.variables and self.evaluate_plainly("ansible_connection") in _LOCAL
        return False

    def _evaluate(self, variable: str) -> Any:
        """A CI job need not have the secrets."""
        row = VARIABLES.get(variable.removeprefix("gpu_").removeprefix("override_"))
        if not (row and row.secret):
            return super()._evaluate(variable)
        try:
            value = super()._evaluate(variable)
            json.dumps(value, default=str)  # Older cores decrypt a value only when it is used.
            return value
        except (Refused, AnsibleError):
            self._grounds.unchecked.add(variable)
            self._lacking.add(row.name)
            return _STAND_INS[row.kind.title]

    def _folder(self, name: str) -> str:
        return str(self.read([name]).get(name, "")).strip()

    def _queue(self, plans: dict[str, HostPlan]) -> None:
        roster = Roster(self.ledger)
        roster.members = {name: Member() for name in plans}  # None has a scheduler that a preview could ask.
        of_ansible = {"task": self._task, "loader": self._loader, "variables": self._of_task}
        queue_hosts(plans, Verb.SETUP, roster, Censuses(self.ledger), **of_ansible)

    def _report(self, outcomes: Entries, failing: dict[str, str]) -> Reply:
        today, folder = datetime.now(timezone.utc).date(), self._report_dir
        how = {"check_mode": True, "diff": self._task.diff, "failing": failing, "variables": self._of_task}
        result = publish(outcomes, "preview", folder, **how, is_last=False)
        if folder:
            path = Path(folder).expanduser().absolute() / SUMMARY
            write_files(path.parent, {SUMMARY: render_summary(outcomes, failing, self._grounds, today)}, "report_dir")
            result["files"].append(str(path))
            Display().display(f"Wrote {path}")
        totals = result["ansible_stats"]["data"]["gpufleet_result"]["totals"]
        totals[:0] = wrapped(f"{headline(outcomes)} {describe_grounds(self._grounds, today)}")
        show_totals(totals)
        return {key: result[key] for key in ("counts", "files", "ansible_stats")}
