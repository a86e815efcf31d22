# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: _hosts
short_description: Name the hosts of a play of this collection's playbooks
description:
  - Private to this collection.
  - With no plan it names all that were chosen, so that the play's first task can say so.
author: gpufleet.nvidia contributors (!UNKNOWN)
options:
  _terms:
    description:
      - V(chosen) begins a playbook.
      - Its later plays take V(planned), V(planned_and_all), V(reached), V(queued) or V(ending).
      - V(failing_preview) is the host through which a preview fails, if it does.
    required: true
"""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from ansible import constants
from ansible.errors import AnsibleError
from ansible.plugins.lookup import LookupBase

from ..module_utils._host.model.errors import Refused
from ..module_utils._host.model.values import is_unset
from ..plugin_utils._rollout.ledger import Ledger
from ..plugin_utils._rollout.patterns import NOBODY, chosen, exactly
from ..plugin_utils._rollout.roster import Roster
from ..plugin_utils._site import has_other_plays, is_for_other_plays


class LookupModule(LookupBase):  # type: ignore[misc]
    def run(self, terms: list[str], variables: Any = None, **options: Any) -> list[str]:
        self._variables, self._ledger = variables, Ledger(constants.DEFAULT_LOCAL_TMP)
        if terms == ["chosen"]:
            self._ledger.clear()  # The same command may have run another of our playbooks.
            self._ledger.write("gpu_hosts" in variables, "hosts_chosen")
            return self._chosen()
        if terms == ["failing_preview"]:
            return self._failing_preview()
        roster = Roster(self._ledger)
        if not roster.members:
            return NOBODY if self._ledger.has("left_out") or is_for_other_plays(variables) else self._chosen()
        if terms == ["planned"]:
            return exactly(roster.members_first)
        if terms == ["planned_and_all"]:  # For a `run_once` task, to which Ansible then shows all that it has dropped.
            return [*exactly(roster.members_first), "all"]
        if terms == ["reached"]:
            return exactly(roster.reached or list(roster.members)[:1])
        if terms == ["queued"]:
            names = list((self._ledger.read("window") or {}).get("places", ()))
            # Only in the operator's tasks can Ansible lose a host.
            return self._outlasted(names, roster, may_all_fail=any(roster.members[name].has_tasks for name in names))
        if ending := self._ledger.read("ending"):
            names = list(dict.fromkeys((ending["reporter"], *ending["failing"])))
            return self._outlasted(names, roster, may_all_fail=ending["reporter"] in ending["failing"])
        return exactly(roster.members)

    def _chosen(self) -> list[str]:
        names = ("gpu_override_hosts", "gpu_hosts")
        override, given = (self._templar.template(self._variables.get(name)) for name in names)
        try:
            return chosen(given if is_unset(override) else override, set(self._variables["groups"]["all"]))
        except Refused as refusal:
            raise AnsibleError(str(refusal)) from None

    def _failing_preview(self) -> list[str]:
        """Ansible passes a run that has no hosts, as after a change that breaks the inventory. A preview must not."""
        if preview := self._ledger.read("preview"):
            return exactly(preview["failing"])
        may_have_none = has_other_plays() and (self._variables["groups"]["all"] or is_for_other_plays(self._variables))
        return NOBODY if may_have_none else ["localhost"]

    def _outlasted(self, names: list[str], roster: Roster, *, may_all_fail: bool) -> list[str]:
        """Ansible runs no further play once all hosts of one have failed, so one that has no tasks stands by."""
        others, taken = chain(roster.members_first, self._outsiders()) if may_all_fail else (), set(names)
        bystanders = list(islice((name for name in others if name not in taken), 1))
        self._ledger.write(bystanders, "bystanders")
        return exactly((*names, *bystanders))

    def _outsiders(self) -> Iterator[str]:
        """Those within --limit that have all that the import's `when` reads, since it would fail any other."""
        needed = [name for name in self._ledger.read("read_by_when") if name not in self._variables]
        for host in self._variables.get("ansible_play_hosts_all", ()):
            if all(name != "ansible_facts" and name in self._variables["hostvars"][host] for name in needed):
                yield host
