"""The window, its canaries and its halt, through gpu_setup.yml."""

import re
import threading
import time

import pytest
import yaml
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.core_copy import digest_of
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.core_names import CORE
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._rollout.ledger import Ledger
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._runtime import DIGESTS
from support.cores import core_bin
from support.mig import placed, query
from support.modules import PROJECT, run_playbook
from support.sweeps import further
from support.turns import Scheduler, converge, reboots, roll_out

pytestmark = pytest.mark.slow
H100 = "lambda-h100-pcie"
WHOLE = [{"profiles": {"7g": 1}}]
DEAD = {"ansible_connection": "ssh", "ansible_host": "127.0.0.1", "ansible_port": 1}


def h100s(fleet, count):
    return fleet.light(*(f"h{number}={H100}" for number in range(count)))


def events(run):
    return re.findall(r"^(?:\[\d+ of \d+\] )?(\S+) (starts|is busy|waits|reboots|ends)", run.output, re.M)


def most_at_once(run):
    started, most = set(), 0
    for name, event in events(run):
        started = started - {name} if event in ("ends", "is busy") else started | {name}
        most = max(most, len(started))
    return most


def once_changed(hosts, act):
    """Acts from the side once these hosts are through. A rollout that kept them waiting would run into its timeout."""

    def watch():
        deadline = time.monotonic() + 100
        while time.monotonic() < deadline:
            if all((host.root / "var/lib/gpufleet/last_change.json").exists() for host in hosts):
                return act()
            time.sleep(0.1)
        return None

    threading.Thread(target=watch, daemon=True).start()


def test_each_kind_of_change_has_its_own_canary(fleet):
    t4, hosts = fleet.light("a=aws-g4dn"), h100s(fleet, 6)
    for host in hosts:
        host.inject("fail-write", nth=1, count="all")
    own = {"a": {"settings": {"power_limit": 60}}} | {host.name: {"mig_layout": WHOLE} for host in hosts}
    run = roll_out([t4, *hosts], {"batch_size": "100%"}, own=own)
    assert sorted(run.statuses[host.name] for host in hosts) == ["failed", *["not_started"] * 5], run.output
    assert (sum(bool(host.log()) for host in hosts), query(t4, "power.limit")) == (1, ["60.00 W"])


@pytest.mark.exhaustive
@pytest.mark.parametrize("core", ["oldest", "newest"])
def test_the_smallest_batch_size_holds_and_each_host_is_announced(fleet, core):
    h100s(fleet, 6)
    run = run_playbook(
        fleet, core=core_bin(core), hosts={"h5": {"gpu_batch_size": 2}}, gpu_mig_layout=WHOLE, gpu_batch_size=5
    )
    assert (run.rc, set(run.statuses.values()), most_at_once(run)) == (0, {"changed"}, 2), run.output
    assert "Plan: 6 of 6 hosts to change, 2 at a time." in run.output
    assert events(run)[:2] == [("h0", "starts"), ("h0", "ends")]
    assert re.findall(r"^\[(\d) of 6\] \S+ starts", run.output, re.M).count("6") == 1


@pytest.mark.exhaustive
def test_a_window_that_forks_narrow_says_so_and_every_host_has_its_turn(fleet):
    h100s(fleet, 5)
    run = run_playbook(fleet, "--forks=2", gpu_mig_layout=WHOLE, gpu_batch_size="100%")
    assert (run.rc, set(run.statuses.values())) == (0, {"changed"}), run.output
    assert "gpu_batch_size allows 5 at a time, and Ansible's forks only 2." in run.output


@pytest.mark.parametrize("size", [further(1), 2])
def test_idle_hosts_do_not_wait_for_a_first_host_with_a_process_on_its_gpu(fleet, size):
    busy, *idle = h100s(fleet, 4)
    busy.inject("busy", gpu=0, name="train")
    once_changed(idle, lambda: busy.inject("idle"))
    run = roll_out([busy, *idle], {"mig_layout": WHOLE, "busy_timeout": 100, "batch_size": size})
    assert set(run.statuses.values()) == {"changed"}, run.output
    assert re.search(r"h0 waits, with 2 min left: .*train", run.output)


@pytest.mark.parametrize(
    ("size", "delegate"), [(1, None), further(2, None), further(1, "localhost"), further(2, "localhost")]
)
def test_idle_hosts_do_not_wait_for_a_first_host_with_a_long_job_in_its_scheduler(fleet, size, delegate):
    _busy, *idle = hosts = h100s(fleet, 4)
    schedulers = {host.name: Scheduler(host) for host in hosts}
    schedulers["h0"].set_jobs("job 42\n")
    once_changed(idle, lambda: schedulers["h0"].set_jobs(""))
    if delegate:  # Only Ansible goes there.
        own = {name: scheduler.variables for name, scheduler in schedulers.items()}
        shared = {"gpu_busy_timeout": 100, "gpu_batch_size": size, "gpu_drain_delegate": delegate}
        run = run_playbook(fleet, hosts=own, gpu_mig_layout=WHOLE, **shared)
    else:
        own = {name: scheduler.declared for name, scheduler in schedulers.items()}
        run = roll_out(hosts, {"mig_layout": WHOLE, "busy_timeout": 100, "batch_size": size}, own=own)
    assert set(run.statuses.values()) == {"changed"}, run.output
    assert (0 < most_at_once(run) <= size, [each.drained for each in schedulers.values()]) == (True, [False] * 4)


@pytest.mark.booted
def test_a_job_that_starts_while_another_host_reboots_is_not_killed(fleet):
    first, second = fleet.boot("a=aws-g4dn", "b=aws-g4dn")

    def start_a_job():
        while not reboots(first) and not done.wait(0.05):
            pass
        second.inject("busy", gpu=0, name="train")

    done, watcher = threading.Event(), threading.Thread(target=start_a_job)
    watcher.start()
    run = run_playbook(fleet, "--forks=1", gpu_ecc_enabled=False, gpu_allow_reboot=True, gpu_batch_size=2)
    done.set()
    watcher.join()
    assert (run.rc, run.statuses, reboots(second)) == (2, {"a": "changed", "b": "deferred"}, 0), run.output
    assert "a reboots, for ECC" in run.output


def test_an_upgrade_of_the_collection_is_no_drift_and_takes_no_turn(fleet):
    hosts = h100s(fleet, 2)
    copies = [host.root / "usr/local/lib/gpufleet/core.zip" for host in hosts]
    for host, copy in zip(hosts, copies, strict=True):
        converge(host, {"mig_layout": WHOLE})
        copy.write_bytes(b"an earlier version")
    assert set(roll_out(hosts, {"mig_layout": WHOLE}, verb="audit").statuses.values()) == {"ok"}
    assert copies[0].read_bytes() == b"an earlier version"
    run = roll_out(hosts, {"mig_layout": WHOLE})
    assert (set(run.statuses.values()), events(run)) == ({"ok"}, [])
    assert [digest_of(CORE, copy.read_bytes()) for copy in copies] == [DIGESTS[CORE]] * 2


@pytest.mark.exhaustive
def test_a_failed_canary_that_cannot_be_reached_still_stops_its_change_and_no_other(fleet):
    canary, other, _unrelated = h100s(fleet, 3)
    canary.inject("fail-write", nth=1)
    run = roll_out([canary, other], {"mig_layout": WHOLE})
    assert run.statuses == {"h0": "failed", "h1": "not_started"}

    for options in (["--check"], []):
        run = run_playbook(fleet, "--limit=h0,h1", *options, hosts={"h0": DEAD}, gpu_mig_layout=WHOLE)
        assert (run.statuses, other.log()) == ({"h0": "unreachable", "h1": "not_started"}, [])
        assert "unfinished on h0" in run.table["h1"][1]

    run = run_playbook(fleet, hosts={"h0": DEAD}, gpu_settings={"power_limit": 300})
    assert run.statuses == {"h0": "unreachable", "h1": "changed", "h2": "changed"}


@pytest.mark.exhaustive
def test_an_unrelated_dead_host_stops_nothing(fleet):
    canary, _other, _dead = h100s(fleet, 3)
    canary.inject("fail-write", nth=1)
    run_playbook(fleet, hosts={"h2": DEAD}, gpu_mig_layout=WHOLE)
    run = run_playbook(fleet, hosts={"h2": DEAD}, gpu_mig_layout=WHOLE)
    assert run.statuses == {"h0": "changed", "h1": "changed", "h2": "unreachable"}


@pytest.mark.exhaustive
def test_check_mode_says_what_a_run_without_the_open_changes_drain_variables_will_do(fleet):
    failed, _other = h100s(fleet, 2)
    failed.inject("fail-write", nth=1)
    assert converge(failed, {"mig_layout": WHOLE} | Scheduler(failed).declared)["status"] == "failed"
    planned, real = (run_playbook(fleet, *options, gpu_mig_layout=WHOLE) for options in (["--check"], []))
    assert (planned.rc, planned.statuses) == (2, {"h0": "refused", "h1": "not_started"})
    assert ("gpu_drain_method=command" in planned.table["h0"][1], planned.table) == (True, real.table)


def test_one_machine_under_two_names_is_refused(fleet):
    host = fleet.light(f"a={H100}")
    twin = yaml.safe_load(fleet.inventory.read_text())["all"]["hosts"]["a"]
    run = run_playbook(fleet, hosts={"b": twin}, gpu_mig_layout=WHOLE)
    assert (run.statuses, host.log()) == ({"a": "refused", "b": "refused"}, [])
    assert "a and b are the same machine" in run.table["b"][1]


def test_each_host_has_its_own_override(fleet):
    hosts = h100s(fleet, 2)
    wanted = {"h0": {"gpu_override_settings": '{"power_limit": 250}'}, "h1": {"gpu_override_settings": ""}}
    run_playbook(fleet, hosts=wanted, gpu_settings={"power_limit": 300})
    assert [query(host, "power.limit") for host in hosts] == [["250.00 W"], ["300.00 W"]]


@pytest.mark.exhaustive
def test_a_drain_of_the_role_outlasts_a_setup_until_the_role_ends_it(fleet):
    host = fleet.light(f"h={H100}")
    scheduler, role = Scheduler(host), PROJECT / "tests/integration/drain/drain.yml"
    assert run_playbook(fleet, playbook=role, gpu_drain_state="drained", **scheduler.variables).rc == 0
    for status in ("changed", "ok"):
        run = run_playbook(fleet, gpu_mig_layout=WHOLE, **scheduler.variables)
        assert (run.statuses, placed(host), scheduler.drained) == ({"h": status}, ["7g.80gb@0"], True)
        assert "stays drained" in run.table["h"][1]
    assert run_playbook(fleet, playbook=role, gpu_drain_state="resumed", **scheduler.variables).rc == 0
    assert not scheduler.drained


def test_a_drain_of_the_role_that_was_ended_by_hand_does_not_keep_the_next_one(fleet):
    host = fleet.light(f"h={H100}")
    scheduler = Scheduler(host)
    run_playbook(fleet, playbook=PROJECT / "tests/integration/drain/drain.yml", **scheduler.variables)
    host.run(*scheduler.declared["drain_resume_command"], check=True)
    assert (converge(host, {"mig_layout": WHOLE} | scheduler.declared)["status"], scheduler.drained) == (
        "changed",
        False,
    )


def test_a_host_that_is_draining_when_the_rollout_halts_is_resumed(fleet, tmp_path):
    host = fleet.light(f"h={H100}")
    scheduler, ledger = Scheduler(host), Ledger(tmp_path)

    def halt(request):
        if request["details"].get("stage") == "record":
            scheduler.set_jobs("job 1\n")
            with ledger.window() as window:
                window.halted_by.append("another")

    ended = converge(host, {"mig_layout": WHOLE} | scheduler.declared, folder=tmp_path, before=halt)
    assert (ended["status"], scheduler.drained, host.log()) == ("not_started", False, [])
