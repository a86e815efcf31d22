#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _accept
short_description: Perform one step of an acceptance
description: Private to this collection. It stands apart, so that other runs do not carry its code to every host.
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

from ansible_collections.gpufleet.nvidia.plugins.module_utils._accept.operations import OPERATIONS
from ansible_collections.gpufleet.nvidia.plugins.module_utils._ansible import open_module
from ansible_collections.gpufleet.nvidia.plugins.module_utils._operations import in_session


def main() -> None:
    module = open_module({"request": {"type": "str", "required": True, "no_log": True}})
    request = json.loads(module.params["request"])
    module.exit_json(reply=in_session(OPERATIONS[request.pop("operation")], **request, check_mode=module.check_mode))


if __name__ == "__main__":
    main()
