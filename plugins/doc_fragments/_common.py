# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Documentation that the modules share. Private to this collection."""

from __future__ import annotations

import json

from ..plugin_utils._options import NESTED, PLAN_OPTIONS


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  backend:
    description:
      - How to reach the GPUs. Both ways give the same facts and effects.
      - V(auto) uses NVML where the host has a usable nvidia-ml-py, and C(nvidia-smi) otherwise.
    type: str
    choices: [auto, nvml, nvidia-smi]
    default: auto
  timeout:
    description: Seconds after which one call to the driver is abandoned, from 1 to 3600.
    type: int
    default: 120
requirements:
  - Python 3.9 or later
"""

    EXPECTS = r"""
options:
  expected_gpus:
    description:
      - How many GPUs the host should have, in place of what its platform or its record says.
      - A module that needs GPUs fails on a host that should have some and has none.
    type: int
  platform:
    description: The platform, in place of the one that is detected.
    type: str
    choices: [lambda, aws, xe9680, generic]
  instance_type:
    description: The instance type of a host that cannot tell its own, as on Lambda.
    type: str
"""

    CONSENT = r"""
options:
  allow_reboot:
    description:
      - Says that the caller will reboot the host if RV(reboot_required) is true. The module itself never reboots.
      - Without it, a change that would leave a GPU unusable until a reboot is refused.
    type: raw
    default: false
  allow_reload:
    description: Allows an idle GPU to be reset, and the kernel module of an idle host to be reloaded.
    type: raw
    default: false
  stop_services:
    description:
      - Services that may be stopped when they block a change by holding a GPU open, such as V(nvidia-dcgm).
      - They are started again afterwards, also when the change fails.
    type: raw
    default: []
"""

    INTERRUPTS = r"""
options:
  allow_interrupt:
    description:
      - Whether a step may interrupt the work of a scheduler's node. The module itself never drains the node.
      - Unset allows that where no scheduler's agent runs, and where Slurm, asked on the host, shows the node drained
        and without a job.
      - V(true) says that the node is drained, or may stay in service. V(false) refuses every such step, and the result
        then has C(needs_drain).
      - A job on a GPU is never interrupted, whatever this says.
    type: raw
"""

    READS = r"""
options: {}
attributes:
  check_mode:
    description: Can run in check mode.
    support: full
    details: The module changes nothing.
"""

    CHANGES = r"""
options: {}
attributes:
  check_mode:
    description: Returns the plan without changing anything.
    support: full
  diff_mode:
    description: Shows each target before and after.
    support: full
notes:
  - Needs root, except in check mode.
  - A change to the GPUs, the driver or the container runtimes is refused on a host that an operator holds, or whose
    maintenance is unfinished. Files that name devices, and the record for boot, may always be written.
"""

    LAYOUT = r"""
options:
  layout:
    description:
      - A list of entries. For each GPU the first entry that selects it wins, and a GPU that none selects is left alone.
      - C(gpus) is V(all) (the default), an index, a range such as V(0-3), a UUID or its unique prefix, a PCI address,
        V(model:H100), or a list of these. C(device_ids) narrows it to those PCI IDs. An index, UUID or address that
        matches nothing is refused, unless C(optional) is true.
      - C(profiles) maps a profile to the number of devices per GPU, or to V(max). A profile is the driver's name
        (V(3g.40gb), V(1g.10gb+me)), a compute instance (V(1c.3g.40gb)), or a size alone (V(4g)).
      - C(instances) lists instances at explicit positions, each with C(profile), C(start) and optionally
        C(compute_slices).
      - C(enabled) turns MIG on or off. Alone, V(true) leaves the instances as they are.
    type: raw
"""

    SETTINGS = r"""
options:
  settings:
    description:
      - A list of entries. For each GPU and setting, the first entry that selects the GPU and has the setting wins.
      - C(gpus) and C(device_ids) select GPUs as in the layout of M(gpufleet.nvidia.mig).
      - C(persistence_mode) is true or false.
      - C(power_limit) is watts, or V(default).
      - C(locked_clocks) is one graphics clock in MHz, a mapping with C(min) and C(max), or V(default) to unlock.
      - C(application_clocks) is a mapping with C(memory) and C(graphics) in MHz, or V(recommended) for AWS's.
        GPUs without them are passed over.
      - C(compute_mode) is V(default), V(exclusive_process) or V(prohibited).
    type: raw
"""

    RUNTIME = r"""
options:
  runtime:
    description: Set by the action plugin, to the digests of the files that hosts keep for boot.
    type: dict
  runtime_contents:
    description: Set by the action plugin, to those files.
    type: dict
"""

    REQUEST: str


# Sanity's yamllint takes only literal text inside the class.
ModuleDocFragment.REQUEST = json.dumps(
    {
        "options": {
            name: {"description": text, "type": "dict" if name in NESTED else "raw"}
            for name, text in {
                **{row.name: f"As for the variable C(gpu_{row.name})." for row in PLAN_OPTIONS},
                **{name: f"The C(gpu_{name}_*) variables, without that prefix." for name in NESTED},
                "handover": "The variables of the roles that hand the GPUs to workloads, without C(gpu_).",
                "rollback": "Want the host's state from before its last change, in place of the one that is given.",
            }.items()
            if name not in ("backend", "timeout")
        }
    }
)
