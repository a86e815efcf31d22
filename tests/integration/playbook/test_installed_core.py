"""A host runs its own copy of the core, if that is the controller's and only root can write it."""

import io
import itertools
import os
import shutil
import zipfile

import pytest
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._link import Lost
from support.data import skip_or_fail
from support.modules import HostLink, facts, run_playbook
from support.turns import CutOff, Scheduler, WatchedLink, converge

POWER = {"settings": [{"power_limit": 250}]}
MIG = {"mig_layout": [{"profiles": {"3g.40gb": 2}}]}
FOLDER, TURNS = "usr/local/lib/gpufleet", "run/gpufleet-core"


@pytest.fixture
def sent(monkeypatch):
    """For each execution, whether the core travelled with it."""
    found = []
    for kind in (HostLink, WatchedLink):

        def noting(self, arguments, *, become, run=kind.run_core):
            found.append("contents" in arguments)
            return run(self, arguments, become=become)

        monkeypatch.setattr(kind, "run_core", noting)
    return found


def rewrite(path, member, change):
    """Keeps the archive's comment, as `zip` does."""
    with zipfile.ZipFile(io.BytesIO(path.read_bytes())) as old, zipfile.ZipFile(path, "w") as new:
        members = {name: old.read(name) for name in old.namelist()}
        for name, content in {**members, member: change(members.get(member, b""))}.items():
            new.writestr(zipfile.ZipInfo(name), content)
        new.comment = old.comment


def give_away(path):
    if os.geteuid():
        skip_or_fail("giving files to another user needs root")
    os.chown(path, 4321, 0)


def append(path):
    path.write_bytes(path.read_bytes() + b"\nraise SystemExit(9)\n")


SPOILED = {
    "a source": lambda at: rewrite(at / "core.zip", "gpufleet_core/_operations.py", lambda old: old + b"1 / 0\n"),
    "its bytecode": lambda at: rewrite(at / "core.zip", "gpufleet_core/_operations.pyc", lambda old: old[:99]),
    "a further file": lambda at: rewrite(at / "core.zip", "gpufleet_core/_operations/__init__.py", lambda _old: b"1/0"),
    "cut short": lambda at: os.truncate(at / "core.zip", 5000),
    "empty": lambda at: os.truncate(at / "core.zip", 0),
    "writable": lambda at: (at / "core.zip").chmod(0o666),
    "another's": lambda at: give_away(at / "core.zip"),
    "the binding": lambda at: append(at / "pynvml.py"),
    "a writable binding": lambda at: (at / "pynvml.py").chmod(0o666),
}


def test_a_spoiled_copy_is_a_miss_and_the_next_setup_replaces_it(fleet, sent):
    host = fleet.light("a=lambda-h100-pcie")
    assert converge(host, POWER)["status"] == "changed"
    for how, spoil in SPOILED.items():
        sent.clear()
        assert (converge(host, POWER)["status"], sent) == ("ok", [False]), how
        spoil(host.root / FOLDER)
        sent.clear()
        assert (HostLink(host, POWER).call("plan")["status"], sent) == ("ok", [False, True]), how
        assert converge(host, POWER)["changed"], how
    for folder in (FOLDER, "usr/local"):
        (host.root / folder).chmod(0o777)
        sent.clear()
        assert (HostLink(host, POWER).call("plan")["status"], sent) == ("ok", [False, True]), folder
        (host.root / folder).chmod(0o755)


def test_damaged_bytecode_of_the_binding_is_not_run(fleet):
    host = fleet.light("a=lambda-h100-pcie")
    converge(host, POWER)
    (bytecode,) = (path for path in (host.root / FOLDER).rglob("pynvml.*") if path.suffix != ".py")
    os.truncate(bytecode, 5000)
    assert HostLink(host, POWER | {"backend": "nvml"}).call("plan")["status"] == "ok"
    assert facts(host, backend="nvml")["driver"]["status"] == "ok"


def test_check_mode_and_audits_install_nothing(fleet):
    host = fleet.light("a=lambda-h100-pcie")
    assert HostLink(host, POWER, check=True).call("plan")["status"] == "would_change"
    assert converge(host, POWER, verb="audit")["steps"]
    assert not any((host.root / folder).exists() for folder in (FOLDER, TURNS))


def test_the_core_travels_once_for_a_turn_and_a_drained_change_then_takes_five_executions(fleet, sent):
    host = fleet.light("a=lambda-h100-pcie")
    drain = Scheduler(host).declared
    assert converge(host, MIG | drain)["status"] == "changed"
    assert sent == [False, True, True, False, False, False]  # A miss, the plan, and then the turn.
    assert not (host.root / TURNS).exists()
    sent.clear()
    assert converge(host, {"mig_layout": [{"profiles": {"1g.10gb": 7}}]} | drain)["status"] == "changed"
    assert sent == [False] * 5


def test_nothing_is_kept_for_a_turn_that_may_end_with_no_further_word(fleet):
    """Before it has opened the host's record, as while it waits for cloud-init."""
    host, kept = fleet.light("a=aws-g4dn"), []
    (host.root / "run/cloud-init").mkdir(parents=True)
    (host.root / "run/cloud-init/status.json").write_text("{}")

    def give_up(request):
        if request["operation"] == "wait":
            kept.append((host.root / TURNS).exists())
            raise CutOff

    converge(host, {"ecc_enabled": False}, before=give_up)
    assert kept == [False]


def test_a_drained_change_ends_well_whichever_reply_is_lost(fleet, monkeypatch):
    host, run = fleet.light("a=lambda-h100-pcie"), WatchedLink.run_core
    scheduler, layouts = Scheduler(host), itertools.cycle(({"1g.10gb": 1}, {"2g.20gb": 1}))
    converge(host, MIG)
    for lost in range(2, 6):
        executions = itertools.count(1)

        def losing(self, arguments, *, become, lost=lost, executions=executions):
            result = run(self, arguments, become=become)
            if next(executions) == lost:
                raise Lost("The connection dropped.")
            return result

        monkeypatch.setattr(WatchedLink, "run_core", losing)
        ended = converge(host, {"mig_layout": [{"profiles": next(layouts)}]} | scheduler.declared)
        assert "has lost its connection, and is waited for" in ended["lines"]
        assert (ended["status"], ended["claims"], scheduler.drained) == ("changed", [], False), (lost, ended)
        assert "drain" not in str(ended["findings"]), lost


def test_ansible_remembers_a_miss_from_the_plan_to_the_turn(fleet):
    drain = Scheduler(fleet.light("a=lambda-h100-pcie")).variables
    for profiles, executions in (({"3g.40gb": 2}, 6), ({"1g.10gb": 7}, 5)):
        run = run_playbook(fleet, "-vvv", gpu_mig_layout=[{"profiles": profiles}], **drain)
        assert (run.statuses, run.modules_run_on("a")) == ({"a": "changed"}, executions), run.output


def test_an_audit_looks_for_the_first_hosts_copy_and_takes_the_others_to_be_like_the_last(fleet):
    hosts = fleet.light(*(f"{name}=lambda-h100-pcie" for name in "abcde"))
    assert converge(hosts[2], POWER)["status"] == "changed"
    run = run_playbook(fleet, "-vvv", "--forks=1", playbook="gpu_audit.yml")
    assert set(run.statuses.values()) == {"ok"}, run.output
    assert [run.modules_run_on(host.name) for host in hosts] == [1, 1, 1, 2, 1]


def test_a_copy_that_goes_away_does_not_reach_the_program_that_uses_it(fleet):
    host = fleet.light("a=lambda-h100-pcie")
    converge(host, POWER)
    core = shutil.copy(host.root / FOLDER / "core.zip", fleet.folder)
    late_import = "import gpufleet_core._monitor.status as late; print(late.__file__)"
    script = f"import os, sys; sys.path.insert(0, {core!r}); import gpufleet_core; os.remove({core!r}); {late_import}"
    assert host.run(host.python, "-Ic", script, check=True).stdout.strip().endswith("status.pyc")
