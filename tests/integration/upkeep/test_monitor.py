"""The `gpufleet` command, the timer, the metrics and Slurm's health check."""

import contextlib
import fcntl
import json
import re
import subprocess
from pathlib import Path

import pytest
from support.driver_hosts import DriverHost
from support.health import CHECKS
from support.modules import PROJECT
from support.slurm import SlurmNode
from support.sweeps import further
from support.turns import converge
from support.upkeep import REPAIRING, gpufleet, repair, stored

pytestmark = pytest.mark.slow
WANTED = {"mig_layout": [{"gpus": 1, "profiles": {"3g": 2}}], "settings": {"power_limit": 300}}
FOLDER = "/var/lib/prometheus/node-exporter"
WATCHED = "host=aws-g4dn,driver=580.105.08,os=debian,with=prometheus-node-exporter+promtool/trixie"
RULES = PROJECT / "extensions/prometheus/gpufleet.rules.yml"


@pytest.fixture
def host(fleet):
    made = fleet.light("h=generic,gpus=h100-80gb-pcie*2")
    assert converge(made, WANTED)["status"] == "changed"
    return made


def claims_of(host):
    return [claim["kind"] for claim in json.loads(gpufleet(host, "status", "--json").stdout)["claims"]]


def processes_of(host):
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            found += [path.parent.name] * (str(host.root).encode() in path.read_bytes())
    return found


def test_health_exits_with_0_only_when_healthy_and_disturbs_no_job(host):
    host.inject("busy", gpu=0)
    writes = host.log()
    done = gpufleet(host, "health")
    assert (done.returncode, done.stdout) == (0, f"The host is healthy. {len(CHECKS)} of {len(CHECKS)} checks pass.\n")
    host.inject("xid", gpu=0)
    done, result = gpufleet(host, "health"), json.loads(gpufleet(host, "health", "--json").stdout)
    assert (done.returncode, "failure  xid: GPU 0 has logged Xid 79" in done.stdout) == (1, True)
    assert (result["healthy"], {finding["check"] for finding in result["findings"]}) == (False, set(CHECKS))
    assert (host.log(), host.machine.cuda_contexts(), stored(host, "hold")) == (writes, 0, None)


def test_status_shows_drift_an_owed_reboot_and_a_hold(host):
    status = json.loads(gpufleet(host, "status", "--json").stdout)
    assert [status[key] for key in ("drift", "reboot_owed", "hold", "change")] == [[], [], None, None]
    host.run("nvidia-smi", "-i", "0", "-pl", "250", check=True)
    (host.root / "run/reboot-required").touch()
    for reason in ("noisy fan", "lid off"):
        converge(host, {"hold": reason})
    claims = json.loads(gpufleet(host, "status", "--json").stdout)["claims"]
    assert [(claim["kind"], claim["reason"]) for claim in claims] == [("hold", "noisy fan"), ("hold", "lid off")]
    done = gpufleet(host, "status")
    lines = ("Drift    GPU 0 differs from its record in power_limit.", "Reboot   owed", "3g.40gb")
    lines += ("Hold     noisy fan", "Hold     lid off")
    assert (done.returncode, [line for line in lines if line not in done.stdout]) == (0, []), done.stdout


@pytest.mark.parametrize(("fault", "check"), [("hang", "driver"), ("cuda-hang", "cuda")])
def test_a_driver_that_hangs_fails_the_check_and_leaves_no_process(host, fault, check):
    host.inject(fault)
    done = gpufleet(host, "health", "--timeout=1")
    assert (done.returncode, f"failure  {check}:" in done.stdout) == (1, True)
    assert gpufleet(host, "status", "--timeout=1").returncode == 0
    # The simulator's libraries have a helper process, which a real one does not.
    assert [pid for pid in processes_of(host) if b"gpufleet" in Path(f"/proc/{pid}/comm").read_bytes()] == []


def test_while_an_earlier_check_is_stuck_the_driver_is_not_asked_again(host):
    with subprocess.Popen(["sleep", "600"]) as stuck:
        started = Path(f"/proc/{stuck.pid}/stat").read_text().split()[21]
        (host.root / "run/gpufleet-check.stuck").write_text(f"{stuck.pid}:{started}")
        calls, done = host.calls(), gpufleet(host, "health")
        stuck.kill()
    assert (done.returncode, f"stuck in the driver (pid {stuck.pid})" in done.stdout, host.calls()) == (1, True, calls)
    assert gpufleet(host, "health").returncode == 0


def test_a_check_keeps_off_the_gpus_while_a_change_has_the_host(host):
    calls = host.calls()
    with (host.root / "run/gpufleet.lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        done = gpufleet(host, "health", "--json")
    assert (done.returncode, "under way" in json.loads(done.stdout)["error"], host.calls()) == (3, True, calls)


@pytest.mark.parametrize("arguments", [(), ("restore",), ("health", "--timeout=0"), ("status", "--drain")])
def test_bad_arguments_get_the_usage(host, arguments):
    done = gpufleet(host, *arguments)
    assert (done.returncode, done.stderr.startswith("usage: gpufleet")) == (2, True)


@pytest.mark.booted
def test_promtool_passes_the_tests_of_every_rule(fleet):
    host, tests = DriverHost(fleet, WATCHED), Path(__file__).with_name("rules.yml")
    for file in (RULES, tests):
        copy = f"/tmp/{file.relative_to(PROJECT)}"
        host.run("install", "-D", "/dev/stdin", copy, input=file.read_text(), check=True)
    assert "SUCCESS" in host.sh(f"promtool test rules {copy}")
    assert set(re.findall(r"alert: (\w+)", RULES.read_text())) == set(
        re.findall(r"alertname: (\w+)", tests.read_text())
    )


@pytest.mark.booted
def test_node_exporter_serves_what_the_timer_writes(fleet):
    host = DriverHost(fleet, WATCHED)
    wanted = {"monitor_enabled": True, "monitor_textfile_dir": f"{FOLDER}/ ", "health_ignore": ["slowdown"]}
    fetch = "import urllib.request as web; print(web.urlopen('http://127.0.0.1:9100/metrics').read().decode())"

    def scraped():
        text = host.sh(f'systemctl start prometheus-node-exporter; until python3 -c "{fetch}"; do sleep 1; done')
        return dict(re.findall(r"^((?:gpufleet|node_textfile_scrape)_.*) (\S+)$", text, re.M))

    host.sh("mkdir /srv/ro; mount -t tmpfs -o ro none /srv/ro")
    for folder, cause in (
        ("/srv/ro/a", "cannot be written"),
        ("/etc/passwd/a", "not a folder"),
        ("a", "absolute path"),
    ):
        outcome = converge(host.host, wanted | {"monitor_textfile_dir": folder})
        assert (outcome["status"], cause in outcome["msg"]) == ("refused", True)
    host.inject("busy", gpu=0)
    assert [converge(host.host, wanted)["status"] for _ in range(2)] == ["changed", "ok"]
    assert [write for write in host.writes() if write["action"] == "daemon-reload"] == []
    assert (scraped()["gpufleet_healthy"], scraped()["node_textfile_scrape_error"]) == ("1", "0")
    assert host.run("setpriv", "--reuid=65534", "gpufleet", "status").returncode == 0
    assert "Use sudo" in host.run("setpriv", "--reuid=65534", "gpufleet", "health").stderr

    host.reboot()
    host.inject("slowdown", gpu=0, cause="thermal")
    assert host.sh("gpufleet health").startswith("ignored  slowdown")
    host.inject("ecc-errors", gpu=0)
    host.sh("touch /run/reboot-required")
    converge(host.host, {"hold": "C:\\new \N{SNOWMAN}"})
    unit = host.sh("systemctl is-active --quiet gpufleet-monitor.timer; systemctl show -P Unit gpufleet-monitor.timer")
    host.sh(f"systemctl start {unit}")
    metrics = scraped()
    expected = {
        "node_textfile_scrape_error": "0",
        "gpufleet_healthy": "0",
        'gpufleet_check_status{check="ecc"}': "2",
        'gpufleet_finding{check="ecc",remedy="reset",status="failure",target="GPU 0"}': "1",
        'gpufleet_driver_info{loaded="580.105.08",on_disk="580.105.08",pinned="",status="ok"}': "1",
        'gpufleet_hold_info{by="operator",reason="C:\\\\new \N{SNOWMAN}"}': "1",
        "gpufleet_reboot_owed": "1",
        "gpufleet_drift": "0",
        "gpufleet_over_budget": "0",
    }
    assert {name: metrics.get(name) for name in expected} == expected
    assert set(re.findall(r"gpufleet_\w+", RULES.read_text())) <= {name.partition("{")[0] for name in metrics}
    host.sh(f"promtool check metrics <{FOLDER}/gpufleet.prom")

    host.reboot()
    off = {"monitor_enabled": False, "hold": False, "health_ignore": ["slowdown"]}
    assert [converge(host.host, off)["status"] for _ in range(2)] == ["changed", "ok"]
    assert (list(scraped()), host.is_active("gpufleet-monitor.timer")) == (["node_textfile_scrape_error"], False)


@pytest.mark.booted
@pytest.mark.parametrize("version", ["22.05", further("24.11")])
def test_a_node_drains_itself_as_a_hold_that_a_repair_or_an_administrator_ends(fleet, version):
    node, slurm = SlurmNode(fleet, "aws-g4dn", version), {"drain_method": "slurm"}
    host = node.host
    converge(host, slurm | {"monitor_enabled": True})

    def check():
        return host.run("env", "--ignore-environment", "/usr/local/sbin/gpufleet-slurm-health")

    assert (check().returncode, node.shown()) == (0, "idle: none")
    host.inject("ecc-errors", gpu=0)
    assert check().returncode == 1
    assert node.shown().startswith("drained: gpufleet hold: GPU 0 has had 1 uncorrectable ECC error")
    assert converge(host, slurm)["status"] == "held"
    assert (repair(host, slurm | REPAIRING)["status"], node.shown("%T")) == ("changed", "idle")

    host.inject("slowdown", gpu=0, cause="thermal")
    check()
    host.inject("clear")
    assert (check().returncode, node.shown("%T")) == (0, "drained")
    node.set("State=RESUME")
    assert ("its hold has ended" in check().stderr, converge(host, slurm)["status"]) == (True, "ok")

    node.set("State=DRAIN", "Reason=bad DIMM")
    host.inject("ecc-errors", gpu=0)
    check()
    assert node.shown().endswith("[self-check]; was drained: bad DIMM")
    assert repair(host, slurm | REPAIRING)["status"] == "changed"
    assert node.shown() == "drained: bad DIMM"
    host.inject("slowdown", gpu=0, cause="power-brake")
    check()
    host.inject("clear")
    node.set("State=RESUME")
    assert "its hold has ended" in check().stderr

    # An operator's hold outlasts an administrator's resume and a sickness.
    converge(host, slurm | {"hold": "lid off"})
    host.inject("slowdown", gpu=0, cause="thermal")
    check()
    assert (claims_of(host), node.shown().startswith("drained: gpufleet hold: lid off; ")) == (
        ["hold", "sickness"],
        True,
    )
    host.inject("clear")
    node.set("State=RESUME")
    assert (check().returncode, claims_of(host), node.shown()) == (0, ["hold"], "drained: gpufleet hold: lid off")
    node.set("State=DRAIN", "Reason=NHC: no /scratch")
    check()
    assert node.shown() == "drained: gpufleet hold: lid off; was drained: NHC: no /scratch"


@pytest.mark.exhaustive
@pytest.mark.booted
@pytest.mark.parametrize("version", ["22.05", "24.11"])
def test_only_the_budget_keeps_a_sick_node_in_service(fleet, version):
    node, slurm = SlurmNode(fleet, "aws-g4dn", version), {"drain_method": "slurm"}
    host, folder, watched = node.host, "/var/lib/gpufleet", {"monitor_enabled": True, "monitor_textfile_dir": "/srv"}
    node.sh(f"mkdir -p {folder}; mount -t tmpfs -o size=256k none {folder}")
    converge(host, slurm | watched)

    def drains():
        done = host.run("/usr/local/sbin/gpufleet-slurm-health")
        assert done.returncode == 1, done.stderr
        return node.shown().startswith("drained: gpufleet hold: ")

    # On a full disk the spare file makes room. Without it, a later check takes the sickness from Slurm's reason.
    host.inject("slowdown", gpu=0, cause="thermal")
    node.sh(f"! cat /dev/zero >{folder}/filler")
    assert (drains(), claims_of(host)) == (True, ["sickness"])
    node.set("State=RESUME")
    node.sh(f"rm {folder}/hold.json {folder}/drain.json; ! cat /dev/zero >>{folder}/filler")
    assert (drains(), claims_of(host)) == (True, [])
    host.inject("clear")
    node.sh(f"rm {folder}/filler; /usr/local/sbin/gpufleet-slurm-health")
    assert (claims_of(host), converge(host, slurm | {"hold": False})["status"]) == (["sickness"], "changed")
    assert node.shown("%T") == "idle"

    # A change that has failed is no reason to leave the node alone, once somebody has resumed it.
    node.sh("ln -sf /bin/false /usr/sbin/shutdown")
    assert converge(host, slurm | REPAIRING | {"ecc_enabled": False})["status"] == "failed"
    host.inject("slowdown", gpu=0, cause="thermal")
    assert (drains(), node.shown()) == (False, "drained: gpufleet: GPU maintenance")
    node.set("State=RESUME")
    assert (drains(), claims_of(host)) == (True, ["sickness", "change"])

    node.set("State=RESUME")
    files = " ".join(f"{folder}/{name}.json" for name in ("hold", "drain", "change", "hardware", "repairs", "clocks"))
    node.sh(f"cp /etc/gpufleet/monitor.json /tmp; truncate --size=0 {files} /etc/gpufleet/monitor.json")
    assert (drains(), node.sh(f"cat {files}")) == (True, "")
    node.set("State=RESUME")

    # Four of eight nodes check themselves at once, each with its own files. Only this one has a slurmd.
    node.sh(f"rm {files}; cp /tmp/monitor.json /etc/gpufleet")
    node.sh("for n in 1 2 3 4 5 6 7; do echo NodeName=m$n NodeAddr=n1 Port=$n Gres=gpu:1; done >>/etc/slurm/slurm.conf")
    node.sh("echo 'NodeName=cpu[1-8] State=FUTURE' >>/etc/slurm/slurm.conf; systemctl restart slurmctld")
    node.until("sinfo")
    own = f"mount -t tmpfs none {folder}; touch {folder}/lock; mount --bind {folder}/lock /run/gpufleet.lock"
    # Each count takes long enough for all the others to be made meanwhile.
    slow = '#!/bin/sh\n/usr/bin/scontrol "$@"; rc=$?; [ "$*" != "--all show node" ] || sleep 2; exit $rc\n'
    host.run("install", "-D", "/dev/stdin", "/opt/slow/scontrol", input=slow, check=True)
    one = f"SLURMD_NODENAME=m$n PATH=/opt/slow:$PATH unshare -m sh -c '{own}; gpufleet health --drain' 2>&1 &"
    said = node.sh(f"for n in 1 2 3 4; do {one} done; wait")
    assert (said.count("The node is drained."), said.count("stays in service, since gpu_batch_size (25%)")) == (2, 2), (
        said
    )
    assert node.sh("scontrol show node").count("+DRAIN") == 2
    assert (drains(), claims_of(host)) == (False, [])
    assert "gpufleet_over_budget 1" in node.sh("gpufleet monitor; cat /srv/gpufleet.prom")
    assert converge(host, slurm | watched | {"batch_size": 3})["status"] == "changed"
    assert node.sh("! /usr/local/sbin/gpufleet-slurm-health 2>&1").count("The node is drained.") == 1
