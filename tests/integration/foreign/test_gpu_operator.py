"""Every verb on a node whose driver is the GPU Operator's."""

import json
import os
import shutil
import sys
import time
from pathlib import Path

import pytest
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._report.peers import with_peer_findings
from support.acceptance import Steps, install_stand_in
from support.driver_hosts import HGX, DriverHost
from support.health import advice, examine, problems
from support.modules import BACKENDS, facts, run_module
from support.turns import Scheduler, WatchedLink, converge, reboot, reboots
from support.upkeep import REPAIRING, gpufleet, maintain, remedies_made, repair, stored

pytestmark = pytest.mark.slow
VERSION = "580.178.04"
ROOT, READY = "run/nvidia/driver", "run/nvidia/validations/.driver-ctr-ready"
NODE = f"host={HGX},driver={VERSION}"
HALVES = {"mig_layout": [{"gpus": 0, "profiles": {"3g": 2}}]}
NEVER = 3600


def node(fleet, spec=NODE, **options):
    host = fleet.light(spec)
    host.inject("gpu-operator", **{"seconds": 1, **options})
    return host


def smi(host, *arguments):
    library = host.root / ROOT / "usr/lib/x86_64-linux-gnu/libnvidia-ml.so.1"
    return host.run(host.root / ROOT / "usr/bin/nvidia-smi", *arguments, env={"LD_PRELOAD": str(library)}, check=True)


def age_the_pod(host):
    for pod in host.root.glob("var/log/pods/*"):
        os.utime(pod, (time.time() - NEVER,) * 2)


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_healthy_node_is_read_and_left_alone(fleet, backend):
    host, declared = node(fleet), {"backend": backend}
    scheduler, seen = Scheduler(host), facts(host, **declared)
    driver = [seen["driver"][key] for key in ("status", "source", "loaded", "library", "cuda")]
    assert (driver, seen["backend"]) == (["ok", "gpu-operator", VERSION, VERSION, "13.0"], backend)
    assert (seen["fabric"]["manager_version"], seen["fabric"]["ready"], len(seen["devices"])) == (VERSION, True, 2)
    declared |= scheduler.declared | REPAIRING | {"expected_gpus": 2, "driver_version": "installed"}
    ended = [converge(host, declared, verb=verb) for verb in ("setup", "audit", "repair")]
    assert [each["status"] for each in ended] == ["ok"] * 3, ended
    assert (host.log(), scheduler.drained) == ([], False)
    assert not any("would lose" in text for text in ended[1]["warnings"])


def test_another_version_is_for_the_cluster_policy_to_give(fleet):
    ended = converge(node(fleet), {"driver_version": "595", "expected_gpus": 2})
    assert (ended["status"], "ClusterPolicy" in ended["msg"]) == ("refused", True)


def test_containers_are_left_to_the_operator_before_anything_is_changed(fleet):
    host = node(fleet, "host=aws-g4dn")
    ended = converge(host, {"containers_enabled": True, "ecc_enabled": False, "allow_reboot": True})
    assert (ended["status"], ended["msg"].count("gpu_containers_enabled to false"), host.log()) == ("refused", 1, [])
    assert run_module(host, "cdi")["status"] == "refused"


@pytest.mark.parametrize("content", ["nothing", "the host's own root", "an earlier driver"])
def test_the_folder_alone_proves_nothing(fleet, content):
    host, root = fleet.light(NODE), Path(ROOT)
    (host.root / root).parent.mkdir(parents=True)
    if content == "nothing":
        (host.root / root / "lib/firmware").mkdir(parents=True)
    elif content == "the host's own root":
        (host.root / root).symlink_to(host.root)
        (host.root / READY).parent.mkdir()
        (host.root / READY).touch()
    else:
        earlier = node(fleet, "earlier=aws-g4dn,driver=570.172.08")
        shutil.copytree(earlier.root / root, host.root / root, symlinks=True)
    driver = facts(host)["driver"]
    assert (driver["status"], driver["library"], driver["source"]) == ("ok", VERSION, None)


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_stray_library_of_the_hosts_own_does_not_hide_the_operators(fleet, backend):
    host = node(fleet)
    host.inject("mismatch", library="535.104.12")
    assert facts(host, backend=backend)["driver"]["status"] == "ok"


def test_the_benchmark_and_a_users_command_find_the_drivers_libraries_and_not_the_containers_libc(fleet):
    host = node(fleet, "host=aws-g4dn")
    (host.root / ROOT / "usr/lib/x86_64-linux-gnu/libc.so.6").write_text("of another system")
    assert run_module(host, "benchmark", samples=10)["passed"]
    script = "import ctypes; assert ctypes.CDLL('libcuda.so.1').cuInit(0) == 0; print('speed 5\\n' * 30)"
    result = run_module(host, "benchmark", command=[os.path.realpath(sys.executable), "-c", script], metric="speed")
    assert result["passed"], result


def test_an_acceptance_burns_through_the_operators_libraries(fleet):
    host = node(fleet)
    install_stand_in(host)
    torch = next(host.root.glob("opt/torch/lib/*/site-packages/torch.py"))
    torch.write_text(f"{torch.read_text()}\nif DEVICE:\n    ctypes.CDLL('libcuda.so.1')\n")
    burn = Steps(host, expected_gpus=2).run("burn")
    assert (burn["status"], len(burn["results"])) == ("pass", 2), burn


@pytest.mark.parametrize("backend", BACKENDS)
def test_ecc_and_settings_are_proved_once_the_operators_driver_is_back(fleet, backend):
    host = node(fleet, seconds=3)
    declared = {"ecc_enabled": False, "settings": {"power_limit": 500}, "allow_reboot": True}
    declared |= {"backend": backend, "expected_gpus": 2}
    ended = converge(host, declared)
    assert (ended["status"], reboots(host)) == ("changed", 1), ended["msg"]
    query = ("--query-gpu=ecc.mode.current,power.limit", "--format=csv,noheader")
    assert smi(host, *query).stdout == "Disabled, 500.00 W\n" * 2
    assert converge(host, declared)["status"] == "ok"


def test_the_reboot_role_waits_for_the_operators_driver_too(fleet):
    host = node(fleet, "host=aws-g4dn", seconds=3)
    assert run_module(host, "ecc", enabled=False)["reboot_required"]
    link = WatchedLink(host, {"ecc_enabled": False, "allow_reboot": True})
    link.await_reboot(link.call("reboot", run="one")["boot_id"], 60)
    assert not (host.root / READY).exists()
    assert link.call("reboot", run="one").get("rebooted")


def test_a_driver_that_does_not_come_back_fails_the_change_in_time(fleet):
    host = node(fleet, "host=aws-g4dn", seconds=NEVER)
    ended = converge(host, {"ecc_enabled": False, "allow_reboot": True, "reboot_timeout": 2})
    assert (ended["status"], reboots(host)) == ("failed", 1)
    assert "Read the log of the GPU Operator's driver pod" in ended["msg"]
    assert any("The GPU Operator's driver is not ready" in line for line in ended["lines"]), ended["lines"]


def test_mig_is_the_operators_until_it_is_handed_over(fleet):
    host, base = node(fleet), {"expected_gpus": 2}
    smi(host, "-i", "1", "-mig", "1")
    audited = converge(host, base | {"export_dir": "x"}, verb="audit")
    assert {"gpu_mig_layout", "gpu_driver_version"} & set(audited["export"]) == set()
    assert [text.partition(",")[0] for text in audited["warnings"] if "not exported" in text] == [
        "The driver is not exported",
        "The MIG layout of GPU 1 is not exported",
    ]
    assert not any("gpu_mig_layout" in each["advice"] for each in audited["findings"])
    assert converge(host, base | HALVES)["status"] == "refused"
    assert converge(host, base | HALVES | {"mig_ignore_gpu_operator": True})["status"] == "changed"
    assert reboot(host).returncode == 0
    assert smi(host, "-L").stdout.count("MIG 3g.40gb") == 2


def test_a_node_whose_driver_is_on_its_way_is_neither_repaired_nor_given_a_driver(fleet):
    host = node(fleet, seconds=NEVER)
    scheduler = Scheduler(host)
    host.reboot()
    assert [facts(host)["driver"][key] for key in ("status", "source")] == ["starting", "gpu-operator"]
    base = scheduler.declared | REPAIRING | {"expected_gpus": 2}
    ended = [repair(host, base), *(converge(host, base | each) for each in ({"driver_version": VERSION}, HALVES))]
    assert [each["status"] for each in ended] == ["deferred"] * 3, ended
    assert (scheduler.drained, stored(host, "hold"), reboots(host)) == (False, None, 1)

    age_the_pod(host)
    assert converge(host, base | {"driver_version": VERSION})["status"] == "refused"
    ended = repair(host, base)
    assert (ended["status"], "driver pod" in ended["msg"], "gpu_setup" in ended["msg"]) == ("held", True, False)


@pytest.mark.parametrize(
    ("fault", "options", "made"), [("xid", {"gpu": 1, "code": 119}, ["reset"]), ("fabric-down", {}, ["reboot"])]
)
def test_a_repair_takes_the_least_remedy_that_can_work_there(fleet, fault, options, made):
    host = node(fleet)
    scheduler = Scheduler(host)
    host.inject(fault, **options)
    said = " ".join(advice(examine(host)))
    assert not any(word in said for word in ("gpu_setup", "journalctl", "systemctl", "`nvidia-smi"))
    assert f"gpu_repair with {'gpu_allow_reload' if made == ['reset'] else 'gpu_allow_reboot'}" in said
    ended = repair(host, scheduler.declared | REPAIRING | {"expected_gpus": 2})
    assert (ended["status"], remedies_made(host), scheduler.drained) == ("changed", made, False), ended["msg"]
    assert (host.root / ended["case"]["evidence"][1:] / "nvidia-bug-report.log.gz").exists()
    assert all(gpu["serial"] for gpu in ended["case"]["gpus"])


def test_no_reset_wipes_a_layout_that_only_the_operator_would_make_again(fleet):
    host, base = node(fleet), {"expected_gpus": 2}
    smi(host, "-i", "1", "-mig", "1")
    smi(host, "mig", "-i", "1", "-cgi", "3g.40gb", "-C")
    host.inject("xid", gpu=1, code=119)
    ended, writes = repair(host, base | {"allow_reload": True}), len(host.log())
    assert (ended["status"], "a reboot needs gpu_allow_reboot" in ended["msg"]) == ("held", True)
    assert (repair(host, base | REPAIRING)["status"], remedies_made(host)) == ("changed", ["reboot"])
    assert [entry["kind"] for entry in host.log()[writes:]] == ["reboot"]


def test_hosts_that_differ_in_the_operators_driver_are_sent_to_the_operator(fleet):
    hosts = [node(fleet, f"{name}=aws-g4dn,driver={each}") for name, each in (("a", VERSION), ("b", "570.172.08"))]
    outcomes = with_peer_findings({host.name: converge(host, {}, verb="audit") for host in hosts})
    said = {each["advice"] for each in outcomes["b"]["findings"] if each["check"] == "peers"}
    assert said == {"If that is not intended, change it through the GPU Operator."}


def test_a_daemon_in_the_operators_container_is_not_offered_as_a_service_to_stop(fleet):
    host = node(fleet, "host=aws-p4d")
    (host.root / "run/systemd/system").mkdir(parents=True)
    (host.root / "usr/bin/systemctl").symlink_to(shutil.which("false"))
    host.inject("holder", name="dcgm-exporter", pid=4200)
    (host.root / "proc/4200/cgroup").write_text(f"0::/kubepods.slice/cri-containerd-{'ab' * 32}.scope\n")
    host.inject("xid", gpu=1, code=119)
    said = str(repair(host, {"allow_reload": True}))
    assert ("dcgm-exporter (pid 4200)" in said, "gpu_stop_services" in said) == (True, False), said


@pytest.mark.exhaustive
@pytest.mark.booted
def test_a_booted_xe9680_is_maintained_monitored_and_restored(fleet):
    tools = DriverHost(fleet, NODE)
    host = tools.host
    tools.inject("gpu-operator", seconds=4)
    base = {"expected_gpus": 2, "driver_version": "installed"}
    declared = base | {"settings": {"power_limit": 500}, "monitor_enabled": True}
    assert converge(host, declared)["status"] == "changed"
    assert {check for check, _target, status in problems(examine(host)) if status == "failure"} <= {"gpu_count"}

    old = tools.sh("uname -r")
    ended = maintain(host, base | {"maintain_upgrade": "all", "allow_reboot": True})
    assert (ended["status"], tools.sh("uname -r") != old) == ("changed", True), ended["msg"]
    assert not any("nvidia" in name and "container" not in name for name in tools.packages())

    # Nobody is there after this boot, and the Operator's driver comes only once the boot unit has ended.
    tools.reboot()
    is_over = f"test -e /{READY} && ! systemctl --quiet is-active gpufleet-late-restore"
    tools.sh(f"timeout 60 sh -c 'until {is_over}; do sleep 0.3; done'")
    limits = tools.sh(f"chroot /{ROOT} nvidia-smi --query-gpu=power.limit --format=csv,noheader")
    assert (limits.split("\n"), tools.sh("systemctl --failed --no-legend")) == (["500.00 W"] * 2, "")
    assert json.loads(gpufleet(host, "status", "--json").stdout)["drift"] == []
    health = json.loads(gpufleet(host, "health", "--json").stdout)
    assert [each["check"] for each in health["findings"] if each["status"] == "failure"] == [], health
