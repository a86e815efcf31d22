#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: health_info
short_description: Check whether a host's NVIDIA GPUs are fit for work
description:
  - Gives each check a pass, a warning or a failure, with what to do next. Only what makes the host unfit for work is a
    failure.
  - A sick host does not fail the task. Test RV(healthy), or use the C(gpu_health) role.
  - Safe beside running jobs. CUDA is initialised in a child process, which makes no context on any GPU.
author: gpufleet.nvidia contributors (!UNKNOWN)
extends_documentation_fragment:
  - gpufleet.nvidia._common
  - gpufleet.nvidia._common.expects
  - gpufleet.nvidia._common.reads
notes:
  - Most hosts let only root read the kernel's log. Without root, the C(xid) check is then a warning.
"""

EXAMPLES = r"""
- name: Check the GPUs
  gpufleet.nvidia.health_info:
  register: health

- name: Show what needs attention
  ansible.builtin.debug:
    msg: "{{ health.findings | rejectattr('status', 'eq', 'pass') }}"
"""

RETURN = r"""
healthy:
  description: Whether no check failed. Warnings do not count.
  returned: success
  type: bool
msg:
  description: The failures and what to do about them, or else the number of warnings.
  returned: always
  type: str
findings:
  description: For each check, a finding for every problem, or else one pass.
  returned: success
  type: list
  elements: dict
  contains:
    check:
      description:
        - One of V(gpu_count), V(driver), V(fabric), V(cuda), V(mig), V(recovery), V(fabric_health), V(nvlink), V(pcie),
          V(ecc), V(sram), V(row_remapping), V(retired_pages), V(repairs), V(inforom), V(slowdown), V(license),
          V(xid), V(sxid), V(rdma), V(gpudirect), V(acs) and V(iommu).
        - A host without GPUs for its own work gets only the first.
      type: str
    target: {description: "V(host), a GPU such as V(GPU 3), or an NVSwitch.", type: str}
    status: {description: "V(pass), V(warning) or V(failure).", type: str}
    message: {description: What was found., type: str}
    advice: {description: What to do next. Empty for a pass., type: str}
    remedy:
      description:
        - The least that can cure it, for a program to act on.
        - V(none), V(reset), V(reboot), V(power_cycle), V(replace) or V(configure).
      type: str
"""

from ansible_collections.gpufleet.nvidia.plugins.module_utils._ansible import Options, run_module
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.check import check_health
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.model.finding import explained, failures
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.session import Session


def examine(session: Session, _options: Options) -> dict[str, object]:
    findings = check_health(session, session.observe())
    failed = failures(findings)
    warnings = sum(finding.status == "warning" for finding in findings)
    return {
        "healthy": not failed,
        "msg": explained(failed) or f"Healthy, with {warnings or 'no'} warning{'s' * (warnings != 1)}.",
        "findings": [finding.describe() for finding in findings],
    }


def main() -> None:
    run_module({}, examine, changes_host=False, needs_gpus=False)


if __name__ == "__main__":
    main()
