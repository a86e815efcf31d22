# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: _hosts
short_description: Name the hosts of a play of this collection's playbooks
description: Private to this collection. With no plan it names all, so that the play's first task can say so.
author: gpufleet.nvidia contributors (!UNKNOWN)
options:
  _terms:
    description: V(queued) or V(unmet).
    required: true
"""

from typing import Any

from ansible import constants
from ansible.plugins.lookup import LookupBase

from ..plugin_utils._rollout.ledger import Ledger


class LookupModule(LookupBase):  # type: ignore[misc]
    def run(self, terms: list[str], variables: Any = None, **options: Any) -> list[str]:
        ledger = Ledger(constants.DEFAULT_LOCAL_TMP)
        hosts = ledger.read("unmet") if terms == ["unmet"] else (ledger.read("window") or {}).get("places")
        return ["all"] if hosts is None else list(hosts) or ["!all"]
