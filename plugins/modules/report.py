#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: report
short_description: Report how each GPU host of a run ended
description:
  - Prints each host's steps and the findings that are not a pass, and then one table with a line per host. With
    C(--diff) it shows each change before and after.
  - Publishes each host's status, message, claims, steps and findings as the statistic C(gpufleet_result), which AWX
    hands to later nodes of a workflow.
  - Can write C(report.json), and a C(report.html) that needs no other file and no JavaScript.
  - Runs on the controller. Use it with C(run_once).
author: gpufleet.nvidia contributors (!UNKNOWN)
attributes:
  check_mode:
    description: Can run in check mode.
    support: full
    details: No host is changed. The files are written in check mode too, as the report of the plan.
  diff_mode:
    description: Prints each target before and after.
    support: full
options:
  hosts:
    description: The hosts to report on.
    type: list
    elements: str
    required: true
  variable:
    description:
      - The host variable that holds a host's outcome, a mapping with C(status), C(msg) and C(steps), and optionally
        C(provisional), C(rolled_back), C(claims), C(sick), C(differences), C(findings), C(host) and C(benchmark).
      - Set it with M(ansible.builtin.set_fact).
      - A host that lacks it is reported as V(unknown).
    type: str
    default: gpu_result
  plan_variable:
    description:
      - The variable that holds the registered result of M(gpufleet.nvidia.plan_info), for hosts with no outcome.
      - Outside check mode, a setup or rollback shows such a host that had steps to take as V(not_started).
    type: str
  directory:
    description:
      - The folder on the controller for C(report.json) and C(report.html). It is created if need be, and earlier
        reports in it are replaced. Unset or empty means no files.
      - A relative path starts at the working directory of the C(ansible-playbook) command.
    type: path
  title:
    description: The kind of run that the files are about.
    type: str
    choices: [setup, audit, rollback, benchmark]
    default: setup
  compare_peers:
    description:
      - Adds a warning to each host that differs from most others of the same platform, instance type and GPU model, in
        GPU count, driver, kernel module, Fabric Manager, ECC, MIG layout or power limit.
      - Where no value is the most common, as with two hosts, each of them gets the warning.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Report
  gpufleet.nvidia.report:
    hosts: "{{ ansible_play_hosts_all }}"
  run_once: true

- name: Write the files of an audit
  gpufleet.nvidia.report:
    hosts: "{{ ansible_play_hosts_all }}"
    title: audit
    compare_peers: true
    directory: reports/audit
  run_once: true
"""

RETURN = r"""
unmet:
  description: The status of each host that should fail the run, or that it is sick, by name.
  returned: success
  type: dict
counts:
  description: The number of hosts of each status.
  returned: success
  type: dict
files:
  description: The absolute paths of the files that were written.
  returned: success
  type: list
  elements: str
"""
