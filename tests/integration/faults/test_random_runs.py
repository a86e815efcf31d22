"""Random requests, jobs, failed writes and reboots, against the rules that always hold."""

import contextlib
import random
from collections import Counter

import pytest
from gpusim.errors import SimulatorError
from support.mig import devices, modes, placed, query
from support.sweeps import further
from support.turns import DIE, Scheduler, converge, reboot, reboots

pytestmark = pytest.mark.slow
LAYOUTS = [{"7g": 1}, {"3g": 1, "4g": 1}, {"3g": 1, "1g": 2}, {"1g": 3}, {"2g": 1, "1g": 1}, {"3g": 2}, {"4g": 2}, None]
GPUS = range(2)


def sizes(host, gpu):
    return Counter(instance[:2] for instance in placed(host, gpu))


def state(host):
    return modes(host), [placed(host, gpu) for gpu in GPUS]


def start_job(host, rng, jobs):
    gpu = rng.choice(GPUS)
    if instances := placed(host, gpu):
        instance = rng.choice(instances)
        host.inject("busy", gpu=gpu, start=instance.partition("@")[2])
        jobs.add((gpu, instance))


@pytest.mark.parametrize(("backend", "seed", "rounds"), [("nvml", 1, 24), further("nvidia-smi", 1, 16)])
def test_the_rules_hold(fleet, backend, seed, rounds):
    host, rng = fleet.light("h=generic,gpus=h100-80gb-sxm+a100-40gb"), random.Random(seed)
    jobs, recorded, endings = set(), {}, Counter()
    for _ in range(rounds):
        event = rng.choice(["job", "job", "idle", "fault", "reboot", None])
        if event == "job":
            start_job(host, rng, jobs)
        elif event == "idle":
            host.inject("idle")
            jobs.clear()
        elif event == "fault":
            host.inject("fail-write", nth=rng.randint(1, 3))
        elif event == "reboot":
            assert reboot(host).returncode == 0
            jobs.clear()
            assert {gpu: placed(host, gpu) for gpu in recorded} == recorded

        gpu, profiles, watts = rng.choice(GPUS), rng.choice(LAYOUTS), rng.choice([300, 400])
        entry = {"profiles": profiles} if profiles else {"enabled": False}
        wanted = {"mig_layout": [{"gpus": gpu, **entry}], "settings": {"gpus": gpu, "power_limit": watts}}
        before, uuids, writes = state(host), devices(host), len(host.log())
        ending = converge(host, wanted | {"backend": backend})["status"]
        host.inject("clear")
        endings[ending] += 1

        assert all(instance in placed(host, busy_gpu) for busy_gpu, instance in jobs)
        assert {write["gpu"] for write in host.log()[writes:]} <= {gpu}
        assert (ending == "refused") == (profiles == {"4g": 2})
        if ending in ("refused", "deferred", "ok"):
            assert (len(host.log()), devices(host)) == (writes, uuids)
        if ending == "failed":
            assert event == "fault"
            assert state(host) == before or sizes(host, gpu) == Counter(profiles)
        if ending in ("changed", "ok"):
            assert (sizes(host, gpu), query(host, "power.limit")[gpu]) == (Counter(profiles), f"{watts}.00 W")
            recorded[gpu] = placed(host, gpu)
    assert endings.keys() >= {"changed", "deferred", "failed"}, endings


class World:
    """Jobs that start, and runs that die, at a random write of a run. It knows whether a reboot has cost a job."""

    def __init__(self, host, rng):
        self.host, self.rng, self.scheduler = host, rng, Scheduler(host)
        self.job_since = None

    def run(self, verb, wanted):
        event, countdown, ordered = self.rng.choice(["job", "job", "die", None]), self.rng.randint(1, 16), []

        def at_write(what):
            nonlocal countdown
            countdown -= 1
            # Between the order and the host's going down, nothing but a drain can keep a job away.
            ordered.extend([reboots(self.host)] * (what == "shutdown"))
            if countdown == 0 and event == "job" and reboots(self.host) not in ordered:
                with contextlib.suppress(SimulatorError):  # No job starts on a GPU that has no device.
                    self.host.inject("busy", gpu=0)
                    self.job_since = reboots(self.host)
            return DIE if countdown == 0 and event == "die" else None

        declared = wanted | self.scheduler.declared | {"allow_reboot": True, "busy_timeout": 0}
        before = reboots(self.host)
        ended = converge(self.host, declared, verb=verb, at_write=at_write, reconnects=self.rng.random() < 0.5)
        assert self.job_since in (None, reboots(self.host)), "a reboot ended a job"
        assert reboots(self.host) - before <= 1
        assert self.scheduler.drained or self.host.run("nvidia-smi").returncode == 0, "in service without a driver"
        if ended["status"] in ("changed", "ok"):
            assert not self.scheduler.drained
        self.host.inject("idle")
        self.job_since = None
        return ended["status"]


@pytest.mark.exhaustive
@pytest.mark.parametrize("seed", [1, further(2)])
def test_no_job_is_lost_to_a_reboot_whenever_it_starts(fleet, seed):
    host = fleet.light("h=generic,gpus=h100-80gb-sxm*2")
    world, endings = World(host, random.Random(seed)), Counter()
    for _ in range(25):
        verb, ecc = world.rng.choice(["setup", "setup", "rollback"]), world.rng.choice([True, False])
        profiles = world.rng.choice(LAYOUTS[:4])
        ending = world.run(verb, {"ecc_enabled": ecc, "mig_layout": [{"gpus": 1, "profiles": profiles}]})
        endings[ending] += 1
        if verb == "setup" and ending in ("changed", "ok"):
            assert (sizes(host, 1), set(query(host, "ecc.mode.current"))) == (
                Counter(profiles),
                {"Enabled" if ecc else "Disabled"},
            )
    assert endings.keys() >= {"changed", "deferred", "killed"}, endings
    assert "failed" not in endings


@pytest.mark.booted
@pytest.mark.exhaustive
def test_no_job_is_lost_to_a_driver_change_whenever_it_starts(fleet):
    host = fleet.boot("h=aws-g4dn,driver=580.105.08")
    world, endings = World(host, random.Random(3)), Counter()
    for _ in range(8):
        verb = world.rng.choice(["setup", "setup", "rollback"])
        version = world.rng.choice(["580.178.04", "595.91.07"])
        ending = world.run(verb, {"driver_version": version, "driver_allow_downgrade": True})
        endings[ending] += 1
        if verb == "setup" and ending in ("changed", "ok"):
            assert query(host, "driver_version") == [version]
    assert len(endings.keys() - {"ok"}) >= 3, endings
