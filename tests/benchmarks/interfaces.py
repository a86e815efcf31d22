"""Times every playbook and public module on light hosts of mixed models, and the time that a drain keeps a node out.

The arguments are the sizes of the fleets. A fleet of one gets the median of three runs, and a larger one a single run.
"""

import itertools
import sys
from statistics import median

from support.timing import new_fleet, one_task, play
from support.turns import Scheduler
from support.workloads import make_environment

MODELS = ("lambda-h100-pcie", "generic,gpus=a100-80gb*2", "lambda-8xh100", "generic,gpus=h200-141gb*4")
LAYOUT = [{"gpus": [0], "profiles": {"3g": 1, "1g": 2}}]
SETTINGS = [{"persistence_mode": True, "power_limit": 250}]
WANTED = {
    "gpu_mig_layout": LAYOUT,
    "gpu_settings": SETTINGS,
    "gpu_ecc_enabled": True,
    "gpu_environment_enabled": True,
    "gpu_batch_size": "25%",
}
QUICK = {"gpu_benchmark_command": ["sh", "-c", "for i in 1 2 3 4 5 6; do echo 1 s; done"]}
QUICK["gpu_benchmark_metric"] = r"(\d+) s"
MODULES = {
    "gpu_facts": {},
    "health_info": {},
    "plan_info": {"mig_layout": LAYOUT},
    "pytorch_info": {"path": "/opt/torch"},
    "ecc": {"enabled": True},
    "mig": {"layout": LAYOUT},
    "settings": {"settings": SETTINGS},
    "driver": {"version": "installed"},
    "boot_restore": {"layout": LAYOUT, "settings": SETTINGS},
    "handover": {"environment_enabled": True},
    "cdi": {},
    "benchmark": {"command": QUICK["gpu_benchmark_command"], "metric": QUICK["gpu_benchmark_metric"]},
    "drain": {"stage": "recall"},
}


def runs(fleet):
    """In an order in which each finds the hosts as it needs them. The last item says whether it can be repeated."""
    snapshots = {"gpu_snapshot_dir": str(fleet.folder / "snapshots")}
    yield "ping", one_task(fleet, "ping"), {}, (), True
    yield "gpu_setup --check, new hosts", "gpu_setup.yml", WANTED, ("--check",), True
    yield "gpu_setup, new hosts", "gpu_setup.yml", WANTED, (), False
    yield "gpu_setup, no change", "gpu_setup.yml", WANTED, (), True
    yield "gpu_audit", "gpu_audit.yml", WANTED, (), True
    yield "gpu_audit, with snapshots", "gpu_audit.yml", WANTED | snapshots, (), True
    yield "gpu_preview", "gpufleet.nvidia.gpu_preview", WANTED | snapshots, (), True
    yield "gpu_repair, nothing sick", "gpu_repair.yml", WANTED, (), True
    yield "gpu_maintain, no updates", "gpu_maintain.yml", WANTED | {"gpu_maintain_upgrade": "none"}, (), True
    yield "gpu_benchmark, a short command", "gpu_benchmark.yml", QUICK, (), True
    yield "gpu_accept --check", "gpu_accept.yml", {}, ("--check",), True
    for name, arguments in MODULES.items():
        yield f"module {name}", one_task(fleet, f"gpufleet.nvidia.{name}", **arguments), {}, (), True
    yield "gpu_rollback", "gpu_rollback.yml", {"gpu_batch_size": "25%"}, ("--limit", "h*"), False


def every_interface(size):
    with new_fleet() as fleet:
        hosts = fleet.light(*(f"h{number}={model}" for number, model in zip(range(size), itertools.cycle(MODELS))))
        for host in hosts if size > 1 else [hosts]:
            make_environment(host, "/opt/torch", "2.14.1+cu126", "12.6", "sm_80 sm_90")
        print(f"\nOn {size} light hosts")
        ping = 0
        for name, playbook, variables, options, repeats in runs(fleet):
            times = 3 if repeats and size == 1 else 1
            expect = ["ok"] if name.endswith("no change") else ()
            wall = median(play(fleet, playbook, variables, *options, expect=expect).wall for _ in range(times))
            ping = ping or wall
            print(f"{name:34}{wall:7.2f} s{wall / ping:7.1f} x", flush=True)


def out_of_service():
    """From the scheduler's side: its own commands note the time."""
    with new_fleet() as fleet:
        drain, log = Scheduler(fleet.light("h=xe9680-h100")).variables, fleet.folder / "times"
        for name in ("gpu_drain_command", "gpu_drain_resume_command"):
            drain[name] = ["sh", "-c", '/bin/date +%s.%N >>"$0"; exec "$@"', str(log), *drain[name]]
        for profiles in [{"3g": 2}, {"1g": 7}] * 3:
            play(fleet, "gpu_setup.yml", {"gpu_mig_layout": [{"profiles": profiles}]} | drain, expect=["changed"])
        times = [float(line) for line in log.read_text().split()][2:]
        seconds = median(back - out for out, back in zip(times[::2], times[1::2], strict=True))
        print(f"An idle node is out of service for {seconds:.1f} s while its 8 GPUs get another MIG layout.")


if __name__ == "__main__":
    out_of_service()
    for each in sys.argv[1:] or (1, 100):
        every_interface(int(each))
