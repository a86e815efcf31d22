"""A run that is killed at any write, with or without a reboot after it, is finished by the next."""

import itertools
import json

import pytest
from support.driver_hosts import DriverHost
from support.mig import devices, modes, placed, query, split
from support.sweeps import at_every_write, further
from support.turns import DIE, Scheduler, converge, dying_at, reboot, reboots

pytestmark = pytest.mark.slow
WANTED = {
    "ecc_enabled": False,
    "ecc_gpus": 1,
    "mig_layout": [{"gpus": 0, "profiles": {"3g": 1, "4g": 1}}, {"gpus": 1, "profiles": {"7g": 1}}],
    "settings": {"gpus": 1, "locked_clocks": 1410},
}


def records(host):
    return sorted(path.name for path in host.root.glob("var/lib/gpufleet/[a-z]*.json"))


@pytest.mark.parametrize("rebooted", [False, True])
@at_every_write(6)
def test_killed_at_every_write_beside_a_job(fleet, rebooted, step):
    for nth in itertools.count(step, step):
        host = fleet.light(f"h{nth}=generic,gpus=h100-80gb-sxm*2")
        split(host, 0, "3g.40gb@4", "2g.20gb@0")
        host.inject("busy", gpu=0, start=4)
        (busy,) = (uuid for uuid, profile in devices(host).items() if profile == "3g.40gb")
        if converge(host, WANTED, at_write=dying_at(nth))["status"] != "killed":
            break
        assert busy in devices(host)
        assert all(json.loads(path.read_text())["format"] == 1 for path in host.root.glob("**/gpufleet/[a-z]*.json"))
        if rebooted:
            assert reboot(host).returncode == 0
        assert converge(host, WANTED)["status"] in ("reboot_required", "changed"), nth
        assert rebooted or busy in devices(host)
        assert (placed(host, 0), placed(host, 1)) == (["4g.40gb@0", "3g.40gb@4"], ["7g.80gb@0"]), nth
        assert (len(devices(host)), modes(host, "ecc")[1][-8:], query(host, "ecc.mode.pending")[0]) == (
            3,
            "Disabled",
            "Enabled",
        )
    assert nth > 15


@pytest.mark.parametrize(("verb", "reconnects"), [("setup", False), further("setup", True), ("rollback", False)])
@at_every_write(11)
def test_killed_at_every_write_with_a_drain_and_a_reboot(fleet, verb, reconnects, step):
    """If the controller lives on, the same run goes on. GPU 1 has a layout that was made by hand."""
    for nth in itertools.count(step, step):
        host = fleet.light(f"h{nth}=generic,gpus=h100-80gb-sxm*2")
        split(host, 1, "3g.40gb@4")
        scheduler = Scheduler(host)
        wanted = {"ecc_enabled": False, "mig_layout": [{"gpus": 0, "profiles": {"7g": 1}}], "allow_reboot": True}
        wanted |= scheduler.declared
        if verb == "rollback":
            assert converge(host, wanted)["status"] == "changed"
        writes, die = [], dying_at(nth)
        watch = lambda what: writes.append(what) or die(what)  # noqa: E731, B023
        ended = converge(host, wanted, verb=verb, at_write=watch, reconnects=reconnects)
        if ended["status"] == "killed":
            ended = converge(host, wanted, verb=verb)
        assert ended["status"] == "changed", (writes[nth - 1], ended)
        ecc, layout = ("Disabled", ["7g.80gb@0"]) if verb == "setup" else ("Enabled", [])
        assert (set(query(host, "ecc.mode.current")), placed(host, 0), placed(host, 1)) == (
            {ecc},
            layout,
            ["3g.40gb@4"],
        ), writes[nth - 1]
        assert (reboots(host), scheduler.drained) == (1 + (verb == "rollback"), False), writes[nth - 1]
        assert records(host) == ["hardware.json", "last_change.json"]
        if len(writes) < nth:
            break
    assert nth > 20


@pytest.mark.exhaustive
@pytest.mark.booted
def test_a_driver_change_and_its_rollback_are_killed_once_at_each_kind_of_write(fleet):
    host = fleet.boot("h=aws-g4dn,driver=580.105.08")
    scheduler = Scheduler(host)
    wanted = {"driver_version": "595.91.07", "allow_reboot": True, **scheduler.declared}
    for verb, version, boots in (("setup", "595.91.07", 1), ("rollback", "580.105.08", 2)):
        killed_at = []

        def at_write(what, killed_at=killed_at):
            return None if what in killed_at else killed_at.append(what) or DIE

        while (ended := converge(host, wanted, verb=verb, at_write=at_write))["status"] == "killed":
            assert scheduler.drained or host.run("nvidia-smi").returncode == 0, killed_at[-1]
        assert (ended["status"], query(host, "driver_version")) == ("changed", [version]), ended
        assert (reboots(host), scheduler.drained) == (boots, False)
        assert {"install", "shutdown"} < set(killed_at)


# Kills the module as it is about to put a file in place, or to run a program that can change the host.
KILLER = """
import itertools, os, runpy, sys
writes, nth = itertools.count(1), int(sys.argv.pop())

def changes(event, arguments):
    if event == "os.rename":
        return str(arguments[1]).startswith(("/etc", "/var/lib"))
    words = {os.path.basename(word) for word in arguments[1]} if event == "subprocess.Popen" else set()
    harmless = words & {"-s", "--simulate", "--download-only"}
    return words & {"install", "hold", "unhold", "autoinstall", "enable", "start", "modprobe"} and not harmless

sys.addaudithook(lambda event, arguments: changes(event, arguments) and next(writes) == nth and os._exit(137))
runpy.run_module("ansible_collections.gpufleet.nvidia.plugins.modules.driver", run_name="__main__")
"""


@pytest.mark.booted
@at_every_write(3)
def test_a_driver_change_killed_at_every_write_survives_a_reboot_and_is_finished(fleet, step):
    wanted = {"version": "580.178.04", "allow_reboot": True}
    for nth in itertools.count(step, step):
        host = DriverHost(fleet, f"h{nth}=xe9680-h100,driver=570.172.08")
        arguments = json.dumps({"ANSIBLE_MODULE_ARGS": wanted})
        done = host.run("env", f"PYTHONPATH={host.code}", "python3", "-Bc", KILLER, nth, input=arguments)
        if done.returncode == 0:
            break
        assert (done.returncode, nth < 20) == (137, True), done.stdout + done.stderr
        host.reboot()
        assert host.loaded() in ("570.172.08", "580.178.04")
        if host.driver(**wanted)["reboot_required"]:
            host.reboot()
            host.driver(**wanted)
        assert (host.loaded(), host.driver_versions()) == ("580.178.04", {"580.178.04"}), nth
        assert host.is_active("nvidia-fabricmanager")
        host.assert_settled(**wanted)
    assert nth > 2
