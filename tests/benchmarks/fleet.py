"""Times gpu_setup.yml against a one-task `ping` play on booted hosts, and its growth on light ones.

The argument `first`, `ssh` or `scale` runs one part. Each figure is the median of several runs, taken in turns.
"""

import subprocess
import sys
from statistics import median

from gpusim.fleet import host_layer
from support.modules import PROJECT
from support.timing import new_fleet, one_task, play

# The last commit at which Ansible packed the core for every execution.
PACKED = "346cce7"
WANTED = {
    "gpu_driver_version": "installed",
    "gpu_ecc_enabled": True,
    "gpu_mig_layout": [
        {"gpus": [0, 1], "profiles": {"3g.40gb": 1, "2g.20gb": 1, "1g.10gb": 2}},
        {"gpus": "all", "enabled": False},
    ],
    "gpu_settings": [{"persistence_mode": True, "power_limit": 650}],
    "gpu_containers_enabled": True,
    "gpu_containers_runtimes": [],
    "gpu_batch_size": "100%",
}
PENDING = WANTED | {"gpu_ecc_enabled": False, "gpu_mig_layout": [{"profiles": {"1g": "max"}}]}
FIRST = {
    "gpu_driver_version": "installed",
    "gpu_mig_layout": [{"profiles": {"1g.10gb": 7}}],
    "gpu_batch_size": "100%",
}
READ_THE_SIMULATOR = """
import sys, time
sys.path.insert(0, "/usr/local/lib/gpufleet/core.zip")
from gpufleet_core._host.session import Session
session = Session()
started = time.perf_counter()
session.gpus.open().read([])
print(time.perf_counter() - started)
"""


def packed_project(folder):
    """None in a clone without that commit."""
    archive = subprocess.run(["git", "archive", PACKED], cwd=PROJECT, capture_output=True, check=False)
    if archive.returncode:
        return None
    folder.mkdir()
    subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    return folder


def audit_without_a_copy(fleet, hosts):
    if not (earlier := packed_project(fleet.folder / "earlier")):
        print(f"Left out, the audit of hosts that have no copy: this clone lacks {PACKED}")
        return
    for size in (1, len(hosts)):
        limit = ("--limit", ",".join(host.name for host in hosts[:size]))
        turns = [
            [play(fleet, "gpu_audit.yml", {}, *limit, project=each).wall for each in (earlier, PROJECT)]
            for _ in range(5)
        ]
        before, now = map(median, zip(*turns, strict=True))
        print(f"Audit of {size} with no copy: {now:.2f} s, against {before:.2f} s at {PACKED} ({now / before:.2f} x)")


def first_run(size=8, runs=3):
    """It pins the driver and makes 56 instances on each host, so every run needs new hosts."""
    if reason := host_layer().why_unbootable():
        print(f"Left out, the first run: {reason}")
        return
    turns = []
    for run in range(runs):
        with new_fleet() as fleet:
            hosts = fleet.boot(*(f"h{number}=xe9680-h100" for number in range(size)))
            base = median(play(fleet, one_task(fleet, "ping"), {}).wall for _ in range(3))
            if run == 0:
                audit_without_a_copy(fleet, hosts)
            turns.append((base, play(fleet, "gpu_setup.yml", FIRST, expect=["changed"]).wall))
    base, first = map(median, zip(*turns, strict=True))
    print(f"First run on {size} hosts: {first:.2f} s, against {base:.2f} s for ping ({first / base:.2f} x)")


def over_ssh(sizes=(1, 8, 32)):
    if reason := host_layer().why_unbootable():
        print(f"Left out, the runs over SSH: {reason}")
        return
    with new_fleet() as fleet:
        hosts = fleet.boot(*(f"h{number}=xe9680-h100" for number in range(max(*sizes, 2))))
        play(fleet, "gpu_setup.yml", WANTED, expect=["changed"])
        print("hosts  ping   no change       --check with changes")
        for size in sizes:
            limit = ("--limit", ",".join(host.name for host in hosts[:size]))
            turns = [
                (
                    play(fleet, one_task(fleet, "ping"), {}, *limit).wall,
                    play(fleet, "gpu_setup.yml", WANTED, *limit, expect=["ok"]).wall,
                    play(fleet, "gpu_setup.yml", PENDING, "--check", *limit, expect=["would_change"]).wall,
                )
                for _ in range(3 if size > 8 else 7)
            ]
            base, same, check = map(median, zip(*turns, strict=True))
            print(
                f"{size:5}  {base:4.2f} s  {same:5.2f} s ({same / base:.2f} x)  {check:5.2f} s ({check / base:.2f} x)"
            )
        reading = median(float(hosts[0].run("python3", "-Bc", READ_THE_SIMULATOR, check=True).stdout) for _ in range(5))
        print(f"Of each host's time, {reading * 1000:.0f} ms is reading the simulated GPUs.")


def at_scale(sizes=(20, 200)):
    print("light hosts  wall per host  controller CPU per host  peak memory")
    for size in sizes:
        with new_fleet() as fleet:
            fleet.light(*(f"h{number}=xe9680-h100" for number in range(size)))
            wanted = {"gpu_mig_layout": WANTED["gpu_mig_layout"], "gpu_report_dir": str(fleet.folder / "report")}
            wall, cpu, memory = play(fleet, "gpu_setup.yml", wanted, expect=["changed"])
            print(f"{size:11}  {wall / size * 1000:10.0f} ms  {cpu / size * 1000:20.0f} ms  {memory:7.0f} MiB")


if __name__ == "__main__":
    for name, part in {"first": first_run, "ssh": over_ssh, "scale": at_scale}.items():
        if name in sys.argv[1:] or not sys.argv[1:]:
            part()
