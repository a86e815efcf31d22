"""Times gpu_setup.yml against a one-task `ping` play on booted hosts, and its growth on light ones.

The argument `first`, `ssh` or `scale` runs one part. Each figure is the best of several runs, taken in turns.
"""

import contextlib
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml
from gpusim.fleet import host_layer
from support.fleet import FleetFixture
from support.modules import BIN, PROJECT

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
PING = [{"hosts": "all", "gather_facts": False, "become": True, "tasks": [{"ansible.builtin.ping": None}]}]
READ_THE_SIMULATOR = """
import sys, time
sys.path.insert(0, "/usr/local/lib/gpufleet/core.zip")
from gpufleet_core._host.session import Session
session = Session()
started = time.perf_counter()
session.gpus.open().read([])
print(time.perf_counter() - started)
"""


@contextlib.contextmanager
def new_fleet():
    with tempfile.TemporaryDirectory() as folder:
        fleet = FleetFixture(Path(folder))
        try:
            yield fleet
        finally:
            fleet.down()


def saved(fleet, name, content):
    (fleet.folder / name).write_text(yaml.safe_dump(content))
    return fleet.folder / name


def play(fleet, playbook, variables, *options, expect=None):
    """Wall seconds, and the CPU seconds and peak MiB of the ansible-playbook process itself."""
    wanted = saved(fleet, "wanted.yml", {"all": {"vars": variables}})
    command = [BIN / "ansible-playbook", "-i", fleet.inventory, "-i", wanted, playbook, *options]
    with (fleet.folder / "output").open("w+") as output:
        started = time.perf_counter()
        process = subprocess.Popen(command, cwd=PROJECT, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        wall = time.perf_counter() - started
        ticks = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        _pid, status, usage = os.wait4(process.pid, 0)
        output.seek(0)
        text = output.read()
    table = text.partition("DETAIL\n")[2].partition("\n\n")[0]
    if status or (expect and set(re.findall(r"^\S.*?  +(\w+)", table, re.M)) != {expect}):
        sys.exit(f"The run did not end as {expect}:\n{text[-3000:]}")
    return wall, sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"), usage.ru_maxrss / 1024


def first_run(size=8):
    """It pins the driver and makes 56 instances on each host, so every run needs new hosts."""
    if reason := host_layer().why_unbootable():
        print(f"Left out, the first run: {reason}")
        return
    turns = []
    for _ in range(3):
        with new_fleet() as fleet:
            fleet.boot(*(f"h{number}=xe9680-h100" for number in range(size)))
            ping = saved(fleet, "ping.yml", PING)
            base = min(play(fleet, ping, {})[0] for _ in range(3))
            turns.append((base, play(fleet, "gpu_setup.yml", FIRST, expect="changed")[0]))
    base, first = map(min, zip(*turns, strict=True))
    print(f"First run on {size} hosts: {first:.2f} s, against {base:.2f} s for ping ({first / base:.2f} x)")


def over_ssh(sizes=(1, 8, 32)):
    if reason := host_layer().why_unbootable():
        print(f"Left out, the runs over SSH: {reason}")
        return
    with new_fleet() as fleet:
        hosts = fleet.boot(*(f"h{number}=xe9680-h100" for number in range(max(*sizes, 2))))
        play(fleet, "gpu_setup.yml", WANTED, expect="changed")
        ping = saved(fleet, "ping.yml", PING)
        print("hosts  ping   no change       --check with changes")
        for size in sizes:
            limit = ("--limit", ",".join(host.name for host in hosts[:size]))
            turns = [
                (
                    play(fleet, ping, {}, *limit)[0],
                    play(fleet, "gpu_setup.yml", WANTED, *limit, expect="ok")[0],
                    play(fleet, "gpu_setup.yml", PENDING, "--check", *limit, expect="would_change")[0],
                )
                for _ in range(3 if size > 8 else 7)
            ]
            base, same, check = map(min, zip(*turns, strict=True))
            print(
                f"{size:5}  {base:4.2f} s  {same:5.2f} s ({same / base:.2f} x)  {check:5.2f} s ({check / base:.2f} x)"
            )
        reading = min(float(hosts[0].run("python3", "-Bc", READ_THE_SIMULATOR, check=True).stdout) for _ in range(5))
        print(f"Of each host's time, {reading * 1000:.0f} ms is reading the simulated GPUs.")


def at_scale(sizes=(20, 200)):
    print("light hosts  wall per host  controller CPU per host  peak memory")
    for size in sizes:
        with new_fleet() as fleet:
            fleet.light(*(f"h{number}=xe9680-h100" for number in range(size)))
            wanted = {"gpu_mig_layout": WANTED["gpu_mig_layout"], "gpu_report_dir": str(fleet.folder / "report")}
            wall, cpu, memory = play(fleet, "gpu_setup.yml", wanted, expect="changed")
            print(f"{size:11}  {wall / size * 1000:10.0f} ms  {cpu / size * 1000:20.0f} ms  {memory:7.0f} MiB")


if __name__ == "__main__":
    for name, part in {"first": first_run, "ssh": over_ssh, "scale": at_scale}.items():
        if name in sys.argv[1:] or not sys.argv[1:]:
            part()
