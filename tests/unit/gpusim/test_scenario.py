"""What gpusim does for a molecule scenario, and what an isolated host keeps from this machine."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import gpusim
import pytest
import yaml
from gpusim.cli import main
from gpusim.errors import SimulatorError
from gpusim.fleet import UNFINISHED, Fleet
from gpusim.guards import CHECKED
from gpusim.scenario import Scenario
from gpusim.spec import parse_spec
from gpusim.testing import InspectedHost
from support.fleet import GPUSIM, require_isolation
from support.modules import PROJECT


@pytest.fixture
def scenario(tmp_path):
    require_isolation()
    yield (made := Scenario(tmp_path / "a scenario"))
    made.destroy()


def create(scenario, groups=None, **hosts):
    hosts = {name: {"model": each} if isinstance(each, str) else each for name, each in hosts.items()}
    return scenario.create({"hosts": hosts, "groups": groups or {}, "sources": []})


def test_it_has_the_collections_version():
    assert gpusim.__version__ == yaml.safe_load((PROJECT / "galaxy.yml").read_text())["version"]


def test_the_playbook_reports_every_variable_that_is_checked():
    playbook = (PROJECT / "playbooks/gpusim_create.yml").read_text()
    reported = re.findall(r"^ +(\w+): .*hostvars\[inventory_hostname]\.\1 ", playbook, re.M)
    assert sorted(reported) == sorted(CHECKED)


def test_an_isolated_host_has_none_of_this_machines_files_and_cannot_change_them(scenario, tmp_path):
    create(scenario, a="aws-g4dn,os=rocky", b="cpu-only")
    a, b = (InspectedHost(scenario.fleet.folder, name) for name in "ab")
    for path in (tmp_path, __file__, "/etc/shadow", "/usr/bin/gcc", "/proc/1", "/sys/class/net/lo/mtu", "/dev/tty"):
        assert not a.file(str(path)).exists, path
    assert (a.system_info.distribution, a.check_output("hostname; id -un")) == ("rocky", "a\nroot")
    assert (a.query("name"), b.run("nvidia-smi").rc, b.file("/dev/nvidia0").exists) == (["Tesla T4"], 127, False)
    assert a.run("python3 -c 'import yaml'").failed
    assert a.check_output("python3 -c 'import socket; print(socket.if_nameindex())'") == "[(1, 'lo')]"

    a.check_output("sudo -n mkdir /etc/of-a-role && chmod 0 /etc/of-a-role")
    assert (a.file("/etc/of-a-role").user, b.file("/etc/of-a-role").exists) == ("root", False)
    assert not Path("/etc/of-a-role").exists()
    assert a.run("test -w /usr/bin/sed").failed
    assert "needs a booted host" in a.run("sudo -u worker true").stderr
    assert "packages need a booted host" in a.run("python3 -c 'import dnf'").stderr
    with pytest.raises(SimulatorError, match="needs a booted host"):
        a.package("nvidia-driver")


def test_destroy_ends_what_a_role_left_running(scenario):
    create(scenario, a="cpu-only")
    command, _ = scenario.fleet.command_line("a", ["sh", "-c", "echo; exec sleep 20"])
    with subprocess.Popen(command, stdout=subprocess.PIPE) as left:
        left.stdout.readline()
        scenario.destroy()
    assert left.returncode == -signal.SIGKILL


@pytest.mark.parametrize("fault", ["gpu-operator", "image-driver"])
def test_an_isolated_host_takes_a_driver_that_is_not_packaged(scenario, fault):
    create(scenario, a={"model": "aws-g4dn", "faults": [fault]})
    listing = InspectedHost(scenario.fleet.folder, "a").check_output(
        "for root in /run/nvidia/driver/usr /usr/local/nvidia; do test -e $root/bin/nvidia-smi && "
        "LD_LIBRARY_PATH=$root/lib/x86_64-linux-gnu:$root/lib64 $root/bin/nvidia-smi -L; done; true"
    )
    assert listing.startswith("GPU 0: Tesla T4")


def test_a_plain_light_host_does_not_answer_with_this_machines_files(fleet):
    fleet.light("a=aws-g4dn")
    with pytest.raises(SimulatorError, match="this machine's files"):
        InspectedHost(fleet.folder, "a").file("/etc/passwd")


def test_create_keeps_a_host_that_is_as_asked_and_replaces_the_others(scenario):
    assert scenario.destroy() == []
    assert create(scenario, a="aws-g4dn", b="aws-g4dn", c="cpu-only") == ["started a", "started b", "started c"]
    assert create(scenario, a="aws-g4dn", b="aws-g4dn", c="cpu-only") == []
    assert create(scenario, a="aws-g4dn", b="aws-g5") == ["stopped b", "stopped c", "started b"]
    assert InspectedHost(scenario.fleet.folder, "b").query("name") == ["NVIDIA A10G"]
    assert list(json.loads(scenario.inventory.read_text())["all"]["hosts"]) == ["a", "b"]
    assert scenario.destroy() == ["stopped a", "stopped b"]
    assert [path for path in scenario.folder.rglob("*") if not path.is_dir()] == []


@pytest.mark.parametrize(
    ("hosts", "message"),
    [
        ({}, "no host of the scenario's inventory has gpusim_model"),
        ({"a": {"model": None}, "localhost": "generic"}, "no host of the scenario's inventory has gpusim_model"),
        ({"a": "generic", "b": "dgx"}, "b: gpusim_model: unknown model 'dgx'"),
        ({"a": {"model": ["generic"]}}, "a: gpusim_model must be text"),
        ({"a": {"model": "generic", "boot": "maybe"}}, "a: gpusim_boot must be true or false"),
        ({"a": {"model": "generic", "faults": "busy gpu=0"}}, "a: gpusim_faults must be a list"),
        ({"a": "generic", "b": {"model": "generic", "faults": ["busy gpu=3"]}}, "b: gpusim_faults: there is no GPU 3"),
    ],
)
def test_a_create_that_cannot_make_every_host_makes_none(scenario, hosts, message):
    with pytest.raises(SimulatorError, match=message):
        create(scenario, **hosts)
    assert [path for path in scenario.folder.rglob("*") if not path.is_dir()] == []


@pytest.mark.parametrize(
    ("name", "own"),
    [
        ("a", {"ansible_connection": "local"}),
        ("a", {"ansible_ssh_host": "a.example.invalid"}),
        ("a", {"ansible_ssh_transfer_method": "sftp"}),
        ("real", {"ansible_ssh_executable": "ssh"}),
        ("real", {"ansible_connection": "paramiko"}),
        ("real", {"ansible_connection": "kubernetes.core.kubectl"}),
        ("real", {"ansible_connection": "local"}),
        ("real", {"ansible_connection": "ansible.builtin.local"}),
        ("a", {"gpu_drain_method": "kubernetes"}),
        ("a", {"gpu_drain_method": "command", "gpu_drain_delegate": "localhost"}),
    ],
)
def test_a_variable_that_leads_past_the_simulator_is_refused(scenario, name, own):
    create(scenario, a="cpu-only")
    ours = json.loads(scenario.inventory.read_text())["all"]
    given = {
        "a": ours["hosts"]["a"] | {"gpu_drain_method": "slurm"},
        "real": ours["vars"],
        "container": {"ansible_connection": "containers.podman.podman"},
        "localhost": {"ansible_connection": "local"},
    }
    groups = {"all": ["a", "real", "container"]}
    scenario.check({"hosts": given, "groups": groups})
    with pytest.raises(SimulatorError, match=f"{name}: .*{next(iter(own))}"):
        scenario.check({"hosts": given | {name: given[name] | own}, "groups": groups})


@pytest.mark.parametrize(("given", "version"), [("570", "570.172.08"), ("installed", "580.178.04"), ("none", None)])
def test_a_host_starts_on_what_gpu_driver_version_may_be(given, version):
    assert parse_spec(f"a=aws-g4dn,driver={given}").driver == version


@pytest.mark.parametrize(
    ("named", "is_up", "said"),
    [
        ("", True, "2 passed"),
        ("testinfra_hosts = ['ansible://gpus']", True, "1 passed"),
        ("testinfra_hosts = ['gpu']", True, "'gpu', which is no simulated host; choose from a, all, b, gpus"),
        ("testinfra_hosts = ['local://']", True, "which is no simulated host"),
        ("testinfra_hosts = []", True, "which is no simulated host"),
        ("import testinfra; assert testinfra.get_host('ssh://me@b:22').name == 'b'", True, "2 passed"),
        ("import testinfra; testinfra.get_host('local://')", True, "which is no simulated host"),
        ("", False, "no simulated host is up"),
    ],
)
def test_tests_run_on_simulated_hosts_or_fail(scenario, tmp_path, named, is_up, said):
    if is_up:
        create(scenario, {"gpus": ["a", "real"], "gpu": ["real"]}, a="cpu-only", b="cpu-only")
    (tmp_path / "create.yml").write_text("- import_playbook: gpufleet.nvidia.gpusim_create")
    (tmp_path / "test_it.py").write_text(f"{named}\ndef test(host): assert not host.file({__file__!r}).exists\n")
    molecule = {"MOLECULE_EPHEMERAL_DIRECTORY": str(scenario.folder), "MOLECULE_SCENARIO_DIRECTORY": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "gpusim.pytest_plugin", "-p", "testinfra.plugin", "test_it.py"],
        cwd=tmp_path,
        env=os.environ | molecule | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
    )
    assert (said in done.stdout + done.stderr, done.returncode == 0) == (True, "passed" in said), done


@pytest.mark.parametrize(
    ("gcc", "message"),
    [
        (None, "gcc is missing; install it"),
        (
            "echo 'fatal error: stdio.h: No such file or directory' >&2; exit 1",
            "headers are missing; install libc6-dev",
        ),
    ],
)
def test_what_is_missing_is_named_in_a_sentence_and_nothing_is_left(tmp_path, monkeypatch, capsys, gcc, message):
    if gcc:
        (tmp_path / "gcc").write_text(f"#!/bin/sh\n{gcc}\n")
        (tmp_path / "gcc").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    assert main(["up", str(tmp_path / "new/fleet"), "--light", "a=cpu-only", "b=generic"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert (message in line, (tmp_path / "new").exists()) == (True, False)


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_an_up_that_is_cut_off_can_be_run_again(fleet, tmp_path, ending):
    fleet.light("old=cpu-only")
    (tmp_path / "gcc").write_text(f"#!/bin/sh\n: >{tmp_path}/compiling\nread -r never\n")
    (tmp_path / "gcc").chmod(0o755)
    slow = os.environ | {"PATH": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    words = ["up", str(fleet.folder), "--light", "a=cpu-only", "b=generic"]
    with subprocess.Popen([GPUSIM, *words], env=slow, stdin=subprocess.PIPE) as running:
        while not (tmp_path / "compiling").exists() and running.poll() is None:
            time.sleep(0.02)
        running.send_signal(ending)
        running.wait()
    assert Fleet(fleet.folder).names() == ["old"]
    assert len(list(fleet.folder.glob(f"*/{UNFINISHED}"))) == (2 if ending == signal.SIGKILL else 0)
    assert main(words) == 0
    assert list(Fleet(fleet.folder).inventory_hosts()) == ["old", "a", "b"]


def test_a_machine_without_user_namespaces_is_told_how_to_allow_them(tmp_path):
    require_isolation()
    # The limit is that of the test's own namespace.
    script = 'echo 0 >/proc/sys/user/max_user_namespaces && exec "$@"'
    command = ["unshare", "--map-root-user", "sh", "-c", script, "sh", GPUSIM, "up", tmp_path / "fleet", "--isolated"]
    (line,) = subprocess.run([*command, "a=cpu-only"], capture_output=True, text=True).stderr.splitlines()
    assert (line.startswith("gpusim: this machine refuses user namespaces"), list(tmp_path.iterdir())) == (True, [])


def test_somebody_elses_inventory_is_not_overwritten(tmp_path, capsys):
    (tmp_path / "inventory.yml").write_text(text := "all: {hosts: {mine: }}")
    assert main(["up", str(tmp_path), "--light", "a=cpu-only"]) == 1
    assert ("is not gpusim's" in capsys.readouterr().err, (tmp_path / "inventory.yml").read_text()) == (True, text)
