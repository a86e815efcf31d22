"""No secret variable's value is shown or left where another user could read it."""

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._variables import VARIABLES
from support.mirror_gate import PASSWORD, start_gate
from support.modules import run_playbook
from support.sweeps import further
from support.turns import Scheduler

pytestmark = [pytest.mark.booted, pytest.mark.slow]
MARK = "s3cret"
MIRROR = f"http://fleet:{PASSWORD}@127.0.0.1/compute/cuda/repos/{{}}/x86_64"
# Neither a simulated host's own files nor the kernel's.
FOLDERS = ("/etc", "/var", "/run", "/tmp", "/usr/local", "/home", "/root")


def secrets(distribution, key, proxy_port):
    return {
        "driver_repository_url": MIRROR.format(distribution),
        "driver_repository_key_url": f"{MIRROR.format(distribution)}/{key}",
        "driver_proxy": f"http://fleet:{PASSWORD}@127.0.0.1:{proxy_port}",
        "drain_environment": {"TOKEN": MARK},
        "accept_environment": {"TOKEN": MARK},
        "benchmark_command": ["sh", "-c", "for i in 1 2 3 4 5 6; do echo 5 s; done", MARK],
    }


@pytest.mark.parametrize(
    ("system", "distribution", "key", "prefix"),
    [("ubuntu", "ubuntu2404", "3bf863cc.pub", "gpu_"), further("rocky", "rhel9", "D42D0685.pub", "gpu_override_")],
)
def test_a_marked_value_appears_nowhere(fleet, system, distribution, key, prefix):
    host = fleet.boot(f"h=aws-g4dn,os={system},driver=580.105.08,repo=missing")
    commands = {name for name in VARIABLES if name.startswith("drain_") and name.endswith(("command", "kubectl"))}
    assert secrets(distribution, key, 80).keys() | commands == {name for name, row in VARIABLES.items() if row.secret}
    start_gate(host)
    scheduler = Scheduler(host).variables
    scheduler["gpu_drain_command"].append(MARK)
    wanted = scheduler | {
        "gpu_driver_version": "580.178.04",
        "gpu_driver_repository_key_fingerprint": host.run("cat", "/usr/share/gpusim/fingerprint").stdout.strip(),
        "gpu_allow_reload": True,
        "gpu_benchmark_gate": True,
        "gpu_benchmark_metric": r"(\d) s",
        "gpu_report_dir": str(fleet.folder / "report"),
    }
    # Nothing listens on the first port, so the package manager's complaint is shown.
    for proxy_port, status in ((9, "refused"), (8080, "changed")):
        marked = {prefix + name: value for name, value in secrets(distribution, key, proxy_port).items()}
        run = run_playbook(fleet, "-vvv", "--diff", **wanted, **marked)
        assert run.statuses == {"h": status}, run.table
        shown = [run.output, host.run("journalctl", "--all", "--output=verbose", check=True).stdout]
        shown += [path.read_text() for path in (fleet.folder / "report").iterdir()]
        assert [line for text in shown for line in text.splitlines() if MARK in line] == []
    search = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "grep", "-rlsF", "--devices=skip", MARK)
    assert host.run(*search, *FOLDERS).stdout == ""
