"""RHEL 8, whose own Python is 3.6. These tests run the real one."""

import pytest
from support.cores import core_bin, require_python
from support.driver_hosts import HGX, DriverHost, mirror_of
from support.modules import run_playbook
from support.sweeps import further
from support.turns import converge, reboots

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("core", [None, further("oldest")])
def test_a_later_python_is_found_beside_3_6_and_a_host_without_one_is_told_what_to_install(fleet, core):
    old = str(require_python("3.6"))
    both, only, chosen = fleet.light("both=aws-g4dn", "only=aws-g4dn", "chosen=aws-g4dn")
    for host in (both, chosen):
        (host.root / "usr/bin/python3.11").symlink_to(host.python)
    variables = {}
    for host, interpreter in ((both, "auto"), (only, "auto"), (chosen, old)):
        # The shell of a light host is this machine's, so it has to be told where the host's files are.
        shell = host.root / "sh"
        shell.write_text(f'#!/bin/sh\nexport GPUFLEET_ROOT={host.root}\nexec /bin/sh "$@"\n')
        shell.chmod(0o755)
        variables[host.name] = {"ansible_python_interpreter": interpreter, "ansible_shell_executable": str(shell)}

    run = run_playbook(
        fleet,
        playbook="gpu_audit.yml",
        hosts=variables,
        core=core and core_bin(core),
        ansible_interpreter_python_fallback=[old],
    )

    assert run.statuses == {"both": "ok", "only": "failed", "chosen": "failed"}, run.output
    assert "Python is 3.6, and this collection needs 3.9 or later. Install a later one" in run.table["only"][1]
    assert f"Set ansible_python_interpreter to {chosen.root}/usr/bin/python3.11." in run.table["chosen"][1]


@pytest.mark.booted
@pytest.mark.exhaustive
def test_a_bare_host_gets_a_driver_that_outlasts_an_upgrade_and_changes_branch(fleet):
    node = DriverHost(fleet, f"a={HGX},driver=none,os=rocky8,repo=missing")
    declared = {f"driver_{name}": value for name, value in mirror_of(node).items()}
    declared |= {"driver_version": "570", "allow_reboot": True, "expected_gpus": 2}
    declared |= {"mig_layout": [{"gpus": [0], "profiles": {"3g": 2}}]}

    outcome = converge(node.host, declared)
    assert outcome["status"] == "changed", outcome["msg"]
    assert "/rhel8/x86_64" in node.sh("cat /etc/yum.repos.d/gpufleet-nvidia.repo")
    assert node.sh("rpm -q kernel-devel") == "kernel-devel-4.18.0-553.72.1.el8_10.x86_64"
    assert node.sh("uname -r") == "4.18.0-553.72.1.el8_10.x86_64"

    node.sh("dnf --assumeyes upgrade")
    assert node.driver_versions() == {"570.172.08"}

    before = reboots(node.host)
    outcome = converge(node.host, declared | {"driver_version": "580"})
    assert outcome["status"] == "changed", outcome["msg"]
    assert (node.loaded(), reboots(node.host) - before) == ("580.178.04", 1)
    assert "stream=580-open" in node.sh("cat /etc/dnf/modules.d/nvidia-driver.module")
    assert node.sh("nvidia-smi -L").count("MIG 3g") == 2
    assert node.is_active("nvidia-fabricmanager")
