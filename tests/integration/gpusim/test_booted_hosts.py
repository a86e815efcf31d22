"""Booted hosts start, are reached, reboot and vanish as the other tests assume."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from gpusim.errors import SimulatorError
from gpusim.host import cgroups
from gpusim.host.record import Host
from support.fleet import GPUSIM, FleetFixture

pytestmark = pytest.mark.booted


def output(host, command):
    return host.run("sh", "-ec", command, check=True).stdout.strip()


def ansible_stdout(fleet, command):
    ansible = Path(sys.executable).with_name("ansible")
    argv = [ansible, "--inventory", fleet.inventory, "all", "--module-name", "raw", "--args", command]
    return subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True).stdout.split()


def test_fleets_with_equal_names_are_reached_apart_with_their_own_logins(fleet, tmp_path):
    other = FleetFixture(tmp_path)
    try:
        fleet.boot("gpu=lambda-h100-pcie")
        other.boot("gpu=xe9680-h100")
        assert {"ubuntu", "6.8.0-1046-nvidia"} <= set(ansible_stdout(fleet, "sudo true && id -un && uname -r"))
        assert {"root", "6.8.0-90-generic"} <= set(ansible_stdout(other, "id -un && uname -r"))
    finally:
        other.down()


def test_exec_passes_on_input_output_and_the_exit_status(fleet):
    fleet.boot("gpu=cpu-only")
    argv = [GPUSIM, "exec", fleet.folder, "gpu", "--", "sh", "-c", "cat - /etc/hostname; exit 3"]
    done = subprocess.run(argv, input="on ", capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (3, "on gpu\n")


def test_a_host_has_its_models_network_and_no_route_out(fleet):
    host = fleet.boot("gpu=lambda-h100-pcie")

    assert output(host, "ls /sys/class/net").split() == ["docker0", "enp5s0", "lo"]
    route = json.loads(output(host, "ip -json route get 192.0.2.1"))[0]
    assert (route["dev"], route["prefsrc"]) == ("enp5s0", "172.26.133.20")
    # The cable's far end is in the supervisor's namespace, which has no address and no other way on.
    (supervisor,) = cgroups.processes(f"{Host.load(fleet.folder, 'gpu').cgroup}/supervisor")
    far_end = ["nsenter", f"--target={supervisor}", "--net", "ip", "-json", "address"]
    links = json.loads(subprocess.check_output(far_end))
    assert [link["ifname"] for link in links] == ["lo", "port1"]
    assert [address for link in links for address in link["addr_info"] if address["scope"] == "global"] == []


def test_a_reboot_applies_the_pending_driver_kernel_and_ecc_mode(fleet):
    host = fleet.boot("gpu=aws-g4dn,driver=580.105.08")
    assert host.log() == []
    assert "<current_ecc>Enabled</current_ecc>" in output(host, "nvidia-smi -q -x")
    output(host, "nvidia-smi -e 0 && apt-get dist-upgrade --yes")

    assert output(host, "cat /sys/module/nvidia/version") == "580.105.08"
    assert output(host, "modinfo -k 6.8.0-1046-aws -F version nvidia") == "580.178.04"
    assert host.run("nvidia-smi").returncode == 18

    host.reboot()

    assert output(host, "uname -r; cat /proc/sys/kernel/osrelease").split() == ["6.8.0-1046-aws"] * 2
    query = "nvidia-smi --query-gpu=driver_version,ecc.mode.current --format=csv,noheader"
    assert output(host, query) == "580.178.04, Disabled"
    assert [entry["kind"] for entry in host.log() if entry["kind"] != "service"] == ["gpu", "package", "reboot"]


def test_the_module_unloads_only_once_its_jobs_and_holders_have_gone(fleet):
    host = fleet.boot("gpu=xe9680-h100")
    host.inject("busy", gpu=0)
    host.inject("holder", name="nv-hostengine")
    job = output(host, "nvidia-smi --query-compute-apps=pid --format=csv,noheader")
    assert "/dev/nvidia4" in output(host, f"readlink /proc/{job}/fd/*").split()

    host.inject("idle")
    output(host, "systemctl stop nvidia-fabricmanager nvidia-persistenced; rmmod nvidia_uvm")
    assert host.run("modprobe", "-r", "nvidia").stderr == "modprobe: FATAL: Module nvidia is in use.\n"

    output(host, "echo options nvidia NVreg_NvLinkDisable=1 >/etc/modprobe.d/links.conf")
    output(host, "systemctl stop nvidia-dcgm; modprobe -r nvidia; modprobe nvidia")
    assert "NvLinkDisable: 1" in output(host, "cat /proc/driver/nvidia/params")
    assert host.log()[-1] == {"kind": "service", "action": "stop", "units": ["nvidia-dcgm"]}


def test_down_leaves_no_process_cgroup_or_mount(fleet):
    mounts = Path("/proc/self/mounts").read_text()
    fleet.boot("gpu=xe9680-h100").inject("busy", gpu=0)
    cgroup = Host.load(fleet.folder, "gpu").cgroup
    namespaces = {pid: Path(f"/proc/{pid}/ns/net") for pid in cgroups.processes(cgroup)}
    assert len(namespaces) > 5

    fleet.down()

    assert [pid for pid, namespace in namespaces.items() if namespace.exists()] == []
    assert [top for top in cgroups.hierarchies() if (top / cgroup).exists()] == []
    assert Path("/proc/self/mounts").read_text() == mounts
    assert list(fleet.folder.iterdir()) == []


def test_one_bad_host_starts_none(fleet):
    with pytest.raises(SimulatorError, match=r"source=lambda has no 535\.104\.12; choose from 570\.148\.08"):
        fleet.boot("good=xe9680-h100", "bad=lambda-a10,driver=535.104.12")

    assert list(fleet.folder.iterdir()) == []
