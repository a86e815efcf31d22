#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _core
short_description: Perform one operation of the core
description: Private to this collection.
author: gpufleet.nvidia contributors (!UNKNOWN)
options:
  request:
    description: The operation and the host's variables, as JSON. It is one value, so that hiding it hides nothing else.
    type: str
    required: true
"""

EXAMPLES = r"""
# Use the playbooks and roles.
"""

import json

from ansible_collections.gpufleet.nvidia.plugins.module_utils._ansible import open_module
from ansible_collections.gpufleet.nvidia.plugins.module_utils._operations import perform


def main() -> None:
    module = open_module({"request": {"type": "str", "required": True, "no_log": True}})
    module.exit_json(reply=perform(**json.loads(module.params["request"]), check_mode=module.check_mode))


if __name__ == "__main__":
    main()
