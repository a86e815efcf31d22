"""Sets up three simulated hosts with gpu_setup.yml, and checks each result with the hosts' own tools."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "collections"))

import yaml
from gpusim.errors import SimulatorError
from gpusim.fleet import Fleet
from gpusim.host import why_unbootable
from gpusim.spec import parse_spec
from gpusim.testing import InspectedHost
from support.modules import PROJECT, Run

WANTED = Path("scripts/demo-inventory")
MODELS = {"xe9680": "xe9680-h100", "g4dn": "aws-g4dn", "lambda": "lambda-h100-pcie"}
DRIVERS_BEFORE = {"xe9680": "525.60.13", "g4dn": "none", "lambda": "570.148.08"}
DRIVERS_AFTER = {"xe9680": "535.104.12", "g4dn": "580.178.04", "lambda": "570.148.08"}
MIXED = ["3g.40gb", "2g.20gb", "1g.10gb", "1g.10gb"]
QUIET = {"ANSIBLE_DISPLAY_OK_HOSTS": "false", "ANSIBLE_NOCOLOR": "1"}


class DemoFailed(Exception):
    pass


def heading(text: str) -> None:
    print(f"\n== {text}\n")


def check(claim: str, found: object, expected: object) -> None:
    if found != expected:
        raise DemoFailed(f"{claim}: expected {expected}, found {found}")
    print(f"  ok  {claim}")


class Demo:
    def __init__(self, fleet: Fleet, *, booted: bool) -> None:
        self.fleet = fleet
        self.booted = booted
        self.hosts: dict[str, InspectedHost] = {}
        self.wanted = [WANTED / "drivers.yml", WANTED / "gpus.yml"] if booted else [WANTED / "gpus.yml"]

    def run(self) -> None:
        self.start_hosts()
        self.show_facts()
        self.show_plan()
        self.apply()
        self.show_result()
        self.run_again()
        if self.booted:
            self.upgrade_and_reboot()

    def start_hosts(self) -> None:
        heading("Start three simulated hosts" + (" (the first time builds their images)" if self.booted else ""))
        drivers = DRIVERS_BEFORE if self.booted else DRIVERS_AFTER
        specs = [f"{name}={model},driver={drivers[name]}" for name, model in MODELS.items()]
        print("$ gpusim up", self.fleet.folder, *([] if self.booted else ["--light"]), *specs)
        self.fleet.up([parse_spec(spec) for spec in specs], light=not self.booted)
        self.hosts = {name: InspectedHost(self.fleet.folder, name) for name in MODELS}

    def show_facts(self) -> None:
        heading("Gather facts")
        results = self.fleet.folder / "facts"
        self.ansible("ansible", "all", "-i", self.fleet.inventory, "-m", "gpufleet.nvidia.gpu_facts", "--tree", results)
        facts = {name: json.loads((results / name).read_text())["ansible_facts"]["nvidia"] for name in MODELS}
        for name, each in facts.items():
            platform, driver = each["platform"], each["driver"]["loaded"] or "none"
            print(
                f"  {name:<8}{platform['name']:<8}{platform['private_ip']:<15}{len(each['gpus'])} GPU, driver {driver}"
            )
        print()
        loaded = {name: each["driver"]["loaded"] or "none" for name, each in facts.items()}
        check("the hosts start with those drivers", loaded, DRIVERS_BEFORE if self.booted else DRIVERS_AFTER)
        check("lambda's address is not docker0's", facts["lambda"]["platform"]["private_ip"], "172.26.133.20")
        check(
            "g4dn starts with ECC on", self.fleet.machine("g4dn").read().gpus[0].ecc, True
        )  # it may have no nvidia-smi

    def show_plan(self) -> None:
        heading("Declare what they should be")
        for file in self.wanted:
            print(f"$ cat {file}\n{file.read_text()}")
        heading("Show the plan")
        run = self.playbook("--check")
        print(steps_of(run), table_of(run), sep="\n")
        check("every host would change", set(run.statuses.values()), {"would_change"})
        check("nothing was written", [write for host in self.hosts.values() for write in host.writes()], [])

    def apply(self) -> None:
        heading("Run it" + (" over SSH" if self.booted else ""))
        run = self.playbook(show_progress=True)
        print(f"\n{table_of(run)}")
        expected = dict.fromkeys(MODELS, "changed") | ({} if self.booted else {"g4dn": "reboot_required"})
        check("every host ended as it should", run.statuses, expected)
        reboots = {name: len(host.writes("reboot")) for name, host in self.hosts.items()}
        counts = ", ".join(f"{name} {count}" for name, count in reboots.items())
        check(f"no host rebooted more than once ({counts})", max(reboots.values()) <= 1, True)

    def show_result(self) -> None:
        heading("Ask the hosts")
        self.show("xe9680", "nvidia-smi -L")
        self.show("lambda", "nvidia-smi -L")
        self.show("g4dn", "nvidia-smi --query-gpu=name,driver_version,ecc.mode.current,ecc.mode.pending --format=csv")
        if self.booted:
            self.show("xe9680", "dpkg -l 'nvidia-driver*' 'nvidia-fabricmanager*' | grep '^.i'")
            self.check_drivers()
        self.check_gpus()

    def check_drivers(self) -> None:
        for name, host in self.hosts.items():
            version, packages = DRIVERS_AFTER[name], host.driver_packages()
            check(
                f"{name}: the module and {len(packages)} packages are at {version}", host.driver_versions(), {version}
            )
            held = host.check_output("apt-mark showhold").split()
            movable = {package for package in packages if version not in package}  # firmware is named after it
            check(f"{name}: they are pinned", sorted(movable - set(held)), [])
        dell = self.hosts["xe9680"]
        fabric = dell.fabric_manager_version(), dell.is_active("nvidia-fabricmanager")
        check("xe9680: the matching Fabric Manager runs", fabric, (DRIVERS_AFTER["xe9680"], True))
        build = self.hosts["lambda"].package("nvidia-utils-570-server").version
        check(f"lambda: the driver is Lambda's own, {build}", "lambda" in build, True)

    def check_gpus(self) -> None:
        dell, aws, cloud = self.hosts.values()
        layout = dell.mig_devices(), dell.query("mig.mode.current")[2:]
        claim = f"xe9680: GPUs 0-1 are {' + '.join(MIXED)}, and 2-7 are whole"
        check(claim, layout, ([MIXED] * 2 + [[]] * 6, ["Disabled"] * 6))
        check("lambda: 7 x 1g.10gb", cloud.mig_devices(), [["1g.10gb"] * 7])
        if self.booted:
            check("g4dn: ECC is off", aws.query("ecc.mode.current"), ["Disabled"])
        else:
            check("g4dn: ECC is off from its next reboot", aws.query("ecc.mode.pending"), ["Disabled"])

    def run_again(self) -> None:
        heading("Run it again")
        before = [host.writes() for host in self.hosts.values()]
        run = self.playbook("-vvv")
        print(table_of(run))
        check("Ansible reports no change", re.findall(r" changed=(\d+) ", run.output), ["0"] * len(MODELS))
        check("nothing was written", [host.writes() for host in self.hosts.values()], before)
        inventory = yaml.safe_load(self.fleet.inventory.read_text())["all"]["hosts"]
        modules = {name: run.modules_run_on(each.get("ansible_host", name)) for name, each in inventory.items()}
        check("one module ran on each host", modules, dict.fromkeys(MODELS, 1))

    def upgrade_and_reboot(self) -> None:
        heading("Upgrade every package and reboot, without Ansible")
        for name, host in self.hosts.items():
            output = host.check_output("apt-get update && apt-get dist-upgrade --yes")
            upgraded = len(re.findall(r"^Setting up ", output, re.M))
            boot_id = host.file("/proc/sys/kernel/random/boot_id").content_string
            self.fleet.reboot(name)
            rebooted = host.file("/proc/sys/kernel/random/boot_id").content_string != boot_id
            check(f"{name}: dist-upgrade installed {upgraded} packages, and it rebooted", upgraded and rebooted, True)
        self.check_drivers()
        self.check_gpus()

    def show(self, name: str, command: str) -> None:
        print(f"{name}$ {command}\n{self.hosts[name].check_output(command)}\n")

    def playbook(self, *options: str, show_progress: bool = False) -> Run:
        inventories = [word for file in (self.fleet.inventory, *self.wanted) for word in ("-i", file)]
        consent = ["-e", "gpu_allow_reboot=true"] if self.booted else []
        argv = ["ansible-playbook", "gpu_setup.yml", *inventories, *consent, *options]
        return self.ansible(*argv, show_progress=show_progress)

    def ansible(self, *argv: object, show_progress: bool = False) -> Run:
        words = list(map(str, argv))
        print(f"$ {shlex.join(words)}\n")
        lines = []
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(words, env=os.environ | QUIET, text=True, **pipes) as process:
            try:
                for line in process.stdout:
                    lines.append(line)
                    if show_progress and re.match(r"Plan: |\[\d+ of \d+\] ", line):
                        print(f"  {line}", end="")
            except BaseException:
                process.terminate()
                raise
        if process.returncode != 0:
            raise DemoFailed(f"{words[0]} exited with {process.returncode}:\n{''.join(lines)}")
        return Run(process.returncode, "".join(lines))


def steps_of(run: Run) -> str:
    return "\n".join(re.findall(r"^\S.*: plan.*\n(?:  .*\n)+", run.output, re.M))


def table_of(run: Run) -> str:
    return re.search(r"^HOST +STATUS.*\n(?:.+\n)+", run.output, re.M)[0]


def main() -> int:
    os.chdir(PROJECT)
    sys.stdout.reconfigure(line_buffering=True)
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    if reason := why_unbootable():
        print(f"Hosts cannot boot here ({reason}), so this runs the facts, ECC and MIG part on light hosts.")
    with tempfile.TemporaryDirectory(prefix="demo-") as folder:
        fleet = Fleet(Path(folder))
        try:
            Demo(fleet, booted=not reason).run()
        except (DemoFailed, SimulatorError) as error:
            print(f"\nThe demo failed: {error}", file=sys.stderr)
            return 1
        except KeyboardInterrupt:
            return 130
        finally:
            fleet.down()
    print("\nEvery check passed, and the hosts are gone.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
