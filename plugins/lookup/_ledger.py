# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: _ledger
short_description: Read what an earlier task of this collection's playbooks has left for later ones
description: Private to this collection.
author: gpufleet.nvidia contributors (!UNKNOWN)
options:
  _terms:
    description: The key of one entry. An entry that is not there is an empty mapping.
    required: true
"""

from typing import Any

from ansible import constants
from ansible.plugins.lookup import LookupBase

from ..plugin_utils._rollout.ledger import Ledger


class LookupModule(LookupBase):  # type: ignore[misc]
    def run(self, terms: list[str], variables: Any = None, **options: Any) -> list[Any]:
        return [Ledger(constants.DEFAULT_LOCAL_TMP).read(*map(str, terms)) or {}]
