"""Times gpu_preview.yml for 100 and 1,000 hosts, or for the numbers that are given.

The hosts are XE9680s with snapshots. They are to get one of 12 MIG layouts, their own power limit, and some a driver.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml
from support.modules import BIN, PROJECT
from support.preview import SAMPLE, SAMPLE_INVENTORY

SECONDS_FOR_A_THOUSAND, GROWTH_FOR_TEN_TIMES = 30, 12
LAYOUTS = [
    [{"gpus": gpus, "profiles": profiles}, {"gpus": "all", "enabled": False}]
    for gpus in ("all", "0-3", [0, 1])
    for profiles in ({"1g.10gb": 7}, {"3g.40gb": 2}, {"4g.40gb": 1, "1g": "max"}, {"2g.20gb": 2, "3g.40gb": 1})
]


def make_project(folder, count):
    groups = {f"layout{number}": {"hosts": {}} for number in range(len(LAYOUTS))}
    for name in ("snapshots", "group_vars"):
        (folder / name).mkdir()
    for number in range(count):
        own = {"gpu_settings": [{"power_limit": 300 + number % 400}]}
        own |= {"gpu_driver_version": "580.178.04"} if number % 4 == 0 else {}
        groups[f"layout{number % len(LAYOUTS)}"]["hosts"][f"gpu-{number:05}"] = own
        (folder / f"snapshots/gpu-{number:05}.json").write_text(SAMPLE.read_text())
    for number, layout in enumerate(LAYOUTS):
        (folder / f"group_vars/layout{number}.yml").write_text(yaml.safe_dump({"gpu_mig_layout": layout}))
    shared = {f"gpu_{name}": value for name, value in SAMPLE_INVENTORY.items()} | {"gpu_allow_reboot": True}
    shared |= {"gpu_snapshot_dir": "{{ inventory_dir }}/snapshots", "gpu_report_dir": "{{ inventory_dir }}/report"}
    (folder / "group_vars/all.yml").write_text(yaml.safe_dump(shared))
    (folder / "hosts.yml").write_text(yaml.safe_dump(groups))


def measure(count):
    """Seconds on the clock, and of CPU."""
    with tempfile.TemporaryDirectory() as scratch:
        make_project(folder := Path(scratch), count)
        command = [BIN / "ansible-playbook", "-i", folder / "hosts.yml", "gpufleet.nvidia.gpu_preview"]
        started, used = time.perf_counter(), cpu_of_children()
        subprocess.run(command, cwd=PROJECT, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, check=True)
        figures = time.perf_counter() - started, cpu_of_children() - used
        counts = json.loads((folder / "report/report.json").read_text())["counts"]
    assert counts == {"would_change": count}, counts
    return figures


def cpu_of_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main():
    figures = {count: measure(count) for count in map(int, sys.argv[1:] or (100, 1000))}
    print(f"On {os.cpu_count()} cores:")
    missed = False
    for count, (seconds, cpu) in figures.items():
        line = f"{count:6,} hosts: {seconds:5.1f} s, with {cpu:5.1f} s of CPU"
        if count == 1000:
            line += f"; the target is {SECONDS_FOR_A_THOUSAND} s"
            missed |= seconds > SECONDS_FOR_A_THOUSAND
        if tenth := figures.get(count / 10):
            line += f"; {cpu / tenth[1]:.1f} times that of a tenth, and the target is {GROWTH_FOR_TEN_TIMES}"
            missed |= cpu / tenth[1] > GROWTH_FOR_TEN_TIMES
        print(line)
    return missed


if __name__ == "__main__":
    sys.exit(main())
