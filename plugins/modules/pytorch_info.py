#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: pytorch_info
short_description: Tell whether a PyTorch installation can run on each NVIDIA GPU
description:
  - Compares the build's architectures with each GPU's compute capability, by CUDA's rules for binaries and PTX, and its
    CUDA version with the driver. If it cannot run, gives the C(pip install) line of a build that can.
  - Imports C(torch) in that environment, within O(timeout), and opens no GPU. Its code never runs as root. An
    environment in a user's folder runs as that user, and any other as C(nobody). One that this user cannot read is
    refused.
  - A build that cannot run is a result, not a failure. C(cuda-compat) packages are not taken into account.
author: gpufleet.nvidia contributors (!UNKNOWN)
extends_documentation_fragment:
  - gpufleet.nvidia._common
  - gpufleet.nvidia._common.expects
  - gpufleet.nvidia._common.reads
options:
  path:
    description: A Python interpreter, or the folder of a virtual or conda environment.
    type: path
    required: true
"""

EXAMPLES = r"""
- name: Check the training environment
  gpufleet.nvidia.pytorch_info:
    path: /opt/venvs/train
  register: pytorch
  failed_when: not pytorch.can_run | default(false)
"""

RETURN = r"""
can_run:
  description: Whether the host has GPUs, and the build is known to run on all of them.
  returned: success
  type: bool
msg:
  description: The finding and the remedy, in words.
  returned: always
  type: str
pip_install:
  description: The command that installs a fitting build. Null if none is needed, or none is known.
  returned: success
  type: str
interpreter:
  description: The interpreter that was asked.
  returned: success
  type: str
python_version:
  description: Its version.
  returned: success
  type: str
torch:
  description: The build's C(version), C(cuda), C(rocm) and C(architectures). Null if it cannot be imported.
  returned: success
  type: dict
gpus:
  description: Each GPU's C(index), C(uuid), C(name) and C(compute_capability), with the finding for it.
  returned: success
  type: list
  elements: dict
  contains:
    can_run: {description: Null if it cannot be told., type: bool}
    cause:
      description: Null, or V(not_importable), V(no_cuda), V(architecture), V(no_driver), V(old_driver) or V(unknown).
      type: str
    reason: {description: The finding in words., type: str}
"""

from ansible_collections.gpufleet.nvidia.plugins.module_utils._ansible import Options, run_module
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.session import Session
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.workloads.model.wanted import parse_path
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.workloads.planning.pytorch import (
    describe_pytorch,
)


def check(session: Session, options: Options) -> dict[str, object]:
    return describe_pytorch(session, parse_path(options["path"], "path"))


def main() -> None:
    run_module({"path": {"type": "path", "required": True}}, check, changes_host=False)


if __name__ == "__main__":
    main()
