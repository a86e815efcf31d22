#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: benchmark
short_description: Prove that NVIDIA GPUs are as fast as before, steady, and as fast as each other
description:
  - Runs a workload on all selected GPUs and their MIG devices at once. If one is busy, nothing runs, and the task fails
    with RV(status=deferred).
  - Judges each median against its floor and the host's baseline, the steadiness of each series, and each device against
    its siblings.
  - A benchmark that does not pass does not fail the task. Test RV(passed), or use the C(gpu_benchmark) role.
  - The built-in workload needs only the driver. It measures memory bandwidth, copies from the host, and a compute
    kernel whose result is checked.
author: gpufleet.nvidia contributors (!UNKNOWN)
extends_documentation_fragment:
  - gpufleet.nvidia._common
  - gpufleet.nvidia._common.expects
attributes:
  check_mode:
    description: Can run in check mode.
    support: partial
    details: Checks the options and that the devices are idle, and runs nothing.
options:
  gpus:
    description: The GPUs, selected as for M(gpufleet.nvidia.ecc). Unset means all.
    type: raw
  baseline:
    description:
      - V(auto), which unset means, compares with the baseline, and records one for each device that has none.
      - V(compare) never records. V(record) replaces the baseline without comparing. V(ignore) does neither.
      - Only a run that passes is recorded. V(auto) and V(record) need root.
    type: raw
  tolerance:
    description:
      - By how many percent a median may be slower than its baseline or its siblings, from 1 to 100. Unset means 10.
      - Copies from the host are allowed twice as much.
    type: raw
  unsteadiness:
    description:
      - By how many percent samples may dip below their median, from 1 to 100. Unset means 20.
      - From the best samples to the worst, twice as much is allowed. A tenth of the samples at each end is left out.
    type: raw
  samples:
    description: How many samples the built-in workload takes of each metric, from 5 to 1000. Unset means 20.
    type: raw
  warmup:
    description: How many samples to drop from the start of each series, up to 1000. Unset means none.
    type: raw
  floors:
    description: Whether a whole GPU must reach a share of what its memory and PCIe link can carry. Unset means true.
    type: raw
  command:
    description:
      - A program and its arguments, as a list, to run once for each device in place of the built-in workload.
      - E(CUDA_VISIBLE_DEVICES) and E(NVIDIA_VISIBLE_DEVICES) hold the device's UUID, which also replaces C({device}) in
        the arguments. No shell reads them.
    type: raw
  metric:
    description:
      - A regular expression that finds the samples in each line of the output of O(command), and is required with it.
      - Its one group is the sample. Without a group, the sample is the number that follows the match.
    type: raw
  unit:
    description: The unit of the command's samples, for messages and reports.
    type: raw
  higher_is_better:
    description: Set it to false if the command's samples are times. Unset means true.
    type: raw
  command_timeout:
    description: Seconds after which the command gets SIGTERM and counts as failed, up to 86400. Unset means 1800.
    type: raw
"""

EXAMPLES = r"""
- name: Run the built-in workload
  gpufleet.nvidia.benchmark:
  register: speed
  failed_when: not speed.passed | default(false)

- name: Train for a while on each of the first four GPUs
  gpufleet.nvidia.benchmark:
    gpus: 0-3
    command: [python3, /opt/resnet50/main.py, --epochs, "1"]
    metric: train.total_ips
    unit: images/s
    warmup: 3
"""

RETURN = r"""
passed:
  description: Whether no check failed. In check mode it is V(null), unless a GPU does not answer.
  returned: success
  type: bool
msg:
  description: The failures and what to do about them, or else what was done.
  returned: always
  type: str
findings:
  description:
    - As from M(gpufleet.nvidia.health_info).
    - The checks are V(workload), V(baseline), V(steadiness), V(siblings) and V(floor).
  returned: success
  type: list
  elements: dict
results:
  description: A series for each metric of each device on which the workload finished.
  returned: success
  type: list
  elements: dict
  contains:
    device: {description: The UUID of the GPU or MIG device., type: str}
    label: {description: "Its name for people, such as V(GPU 3).", type: str}
    metric: {description: "V(memory_bandwidth), V(host_to_device) or V(compute), or else V(command).", type: str}
    unit: {description: The unit of the figures., type: str}
    samples: {description: The samples in the order in which they were taken., type: list, elements: float}
    median: {description: Their median., type: float}
    higher_is_better: {description: False if the figures are times., type: bool}
    floor: {description: "The least that a sound device reaches, or V(null).", type: float}
    kind: {description: "Equal for series that may be compared, across hosts too.", type: str}
    baseline: {description: "The median that it was compared with, or V(null).", type: float}
status:
  description: V(deferred) if a device is busy, V(refused) for a request that cannot be met, and otherwise V(failed).
  returned: failure
  type: str
"""

from ansible_collections.gpufleet.nvidia.plugins.module_utils._ansible import Options, run_module
from ansible_collections.gpufleet.nvidia.plugins.module_utils._benchmark.model.wanted import (
    BENCHMARK_OPTIONS,
    parse_benchmark,
)
from ansible_collections.gpufleet.nvidia.plugins.module_utils._benchmark.run import holding_host, run_benchmark
from ansible_collections.gpufleet.nvidia.plugins.module_utils._engine.lifecycle.gate import Gate, own_run
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.verb import Verb
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.session import Session


def measure(session: Session, options: Options) -> dict[str, object]:
    wanted = parse_benchmark(options)
    with holding_host(session, wanted):
        Gate(session.machine, Verb.BENCHMARK, {}, own_run()).require_open()
        return run_benchmark(session, wanted)


def main() -> None:
    run_module(BENCHMARK_OPTIONS, measure, changes_host=False)


if __name__ == "__main__":
    main()
