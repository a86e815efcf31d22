#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _core
short_description: Perform one operation of the core
description: Private to this collection. It runs the host's own copy of the core, if that is the controller's.
author: gpufleet.nvidia contributors (!UNKNOWN)
options:
  request:
    description: The operation and the host's variables, as JSON. It is one value, so that hiding it hides nothing else.
    type: str
    required: true
  digests:
    description: Those of the controller's core and nvidia-ml-py, by file name.
    type: dict
    required: true
  contents:
    description: The files themselves, for a host that may lack them.
    type: dict
"""

EXAMPLES = r"""
# Use the playbooks and roles.
"""

import gc
import json

from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.core_copy import Runtime, read_copy, unpacked
from ansible_collections.gpufleet.nvidia.plugins.module_utils._module import open_module


def main() -> None:
    gc.set_threshold(50_000)  # Imports make many objects and no garbage.
    module = open_module(
        {
            "request": {"type": "str", "required": True, "no_log": True},
            "digests": {"type": "dict", "required": True},
            "contents": {"type": "dict", "no_log": True},
        }
    )
    digests, contents = module.params["digests"], module.params["contents"]
    files = read_copy(digests) or unpacked(contents or {})
    if not files:
        module.exit_json(lacks_core=True)
        return
    runtime, request = Runtime(digests, files), json.loads(module.params["request"])
    operations = runtime.import_module(request.pop("part"))
    reply = operations.perform(**request, shipped=runtime, check_mode=module.check_mode)
    gc.freeze()  # Spares a last collection as Python ends.
    # As one text, which costs Ansible far less to carry and to search for secrets than its thousands of values.
    module.exit_json(reply=json.dumps(reply), lacks_core=bool(contents) and read_copy(digests) is None)


if __name__ == "__main__":
    main()
