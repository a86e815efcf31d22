# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: _tags
short_description: Give the tags of the first task of this collection's playbooks
description:
  - Private to this collection.
  - It is C(always), unless the run is for other plays.
  - Ansible then evaluates nothing for the task, unless a tag on the import chooses it.
author: gpufleet.nvidia contributors (!UNKNOWN)
"""

from typing import Any

from ansible.plugins.lookup import LookupBase

from ..plugin_utils._site import is_for_other_plays


class LookupModule(LookupBase):  # type: ignore[misc]
    def run(self, terms: list[str], variables: Any = None, **options: Any) -> list[str]:
        return [] if is_for_other_plays(variables) else ["always"]
