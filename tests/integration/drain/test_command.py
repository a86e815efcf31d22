"""The method `command`, and what all methods share. The scheduler is a folder of files."""

import json

import pytest
from support import modules
from support.cores import core_bin
from support.sweeps import further
from support.turns import roll_out

pytestmark = pytest.mark.slow


class Site:
    def __init__(self, host):
        self.host = host
        self.folder = host.root / "var/spool/a scheduler; $(false)"
        self.folder.mkdir(parents=True)
        self.closed, self.jobs = self.folder / f"{host.name}.closed", self.folder / f"{host.name}.jobs"
        self.jobs.write_text("")
        self.record = host.root / "var/lib/gpufleet/drain.json"
        closed = f"{self.folder}/{{node}}.closed"
        self.options = {
            "method": "command",
            # It works only once the host has the record.
            "command": ["sh", "-c", 'test -e "$2" && echo "closed by gpufleet" >"$1"', "-", closed, str(self.record)],
            "resume_command": ["rm", closed],
            "status_command": ["sh", "-c", 'test -e "$1" && cat "$1"', "-", closed],
            "owner_pattern": "by gpufleet",
            "jobs_command": ["cat", f"{self.folder}/{{node}}.jobs"],
        }

    def close_as_administrator(self):
        self.closed.write_text("closed by root\n")

    @property
    def declared(self):
        return {f"drain_{key}": value for key, value in self.options.items()}

    @property
    def variables(self):
        return {f"gpu_{name}": value for name, value in self.declared.items()}


@pytest.fixture
def site(fleet):
    return Site(fleet.light("n1=aws-g4dn"))


@pytest.mark.parametrize("core", [further("oldest"), "newest"])
def test_the_role_drains_defers_and_resumes(site, role, core, monkeypatch):
    monkeypatch.setattr(modules, "BIN", core_bin(core))
    site.options["become"] = "no"
    site.jobs.write_text("42 train\n")
    busy = role("drained", gpu_busy_timeout="1", **site.variables)["n1"]
    assert (busy["rc"], busy["status"]) == (2, "deferred")
    assert "42 train" in busy["msg"]
    assert busy["steps"] == [{"resource": "drain", "target": "n1", "summary": "drain n1", "interrupts": "nothing"}]
    record = {"format": 1, "method": "command", "node": "n1", "kept": True, "mig_devices": [], "sharing": 0}
    assert json.loads(site.record.read_text()) == record
    assert site.closed.exists()

    resumed = role("resumed", **site.variables)["n1"]
    assert (resumed["rc"], [step["summary"] for step in resumed["steps"]]) == (0, ["resume n1"])
    assert not site.closed.exists()
    assert not site.record.exists()


def test_a_rollout_resumes_a_busy_host_untouched_and_changes_the_next(fleet):
    busy, idle = map(Site, fleet.light("n1=generic", "n2=generic"))
    busy.jobs.write_text("42 train\n")
    own = {site.host.name: site.declared for site in (busy, idle)}
    wanted = {"busy_timeout": 0, "mig_layout": [{"profiles": {"7g.40gb": 1}}], "allow_reload": True}

    run = roll_out([busy.host, idle.host], wanted, own=own)

    assert run.statuses == {"n1": "deferred", "n2": "changed"}, run.output
    assert "42 train" in run.outcomes["n1"]["msg"]
    assert busy.host.log() == []
    assert [path for site in (busy, idle) for path in (site.closed, site.record) if path.exists()] == []


def test_the_role_keeps_polling_until_the_job_ends(site, role):
    # The job is listed until the wait is in its second execution: the shell's parent is the module.
    script = 'echo $PPID >>"$1"; test "$(sort -u "$1" | wc -l)" -ge 3 || echo 42'
    site.options["jobs_command"] = ["sh", "-c", script, "-", str(site.jobs)]
    result = role("drained", **site.variables)["n1"]
    assert (result["rc"], result["drained_by"], result["changed"]) == (0, "us", True)
    assert result["output"].count("n1 waits, with 60 min left: 42") == 1


def test_a_delegate_that_cannot_be_reached_fails_the_host_even_under_ignore_unreachable(site, role):
    unreachable = {"head": {"ansible_connection": "ssh", "ansible_ssh_executable": str(site.folder / "ssh")}}
    (site.folder / "ssh").write_text("#!/bin/sh\necho no route >&2\nexit 255\n")
    (site.folder / "ssh").chmod(0o755)
    result = role("drained", "--limit=n1", hosts=unreachable, gpu_drain_delegate="head", **site.variables)["n1"]
    assert result["rc"] == 2
    assert "Cannot reach head" in result["output"]
    assert not site.record.exists()


@pytest.mark.parametrize(("state", "method"), [("resumed", "slurm"), ("resumed", None), ("drained", None)])
def test_with_nothing_to_do_one_stage_runs(site, stages, state, method):
    result = stages(site.host, state, {"method": method}, cut_at="resume")
    assert (result["failed"], result["changed"], result["progress"]["next"]) == (False, False, None)


def test_a_second_drain_changes_nothing(site, stages):
    assert stages(site.host, "drained", site.options)["did"] == ["drain n1"]
    again = stages(site.host, "drained", site.options)
    assert (again["changed"], again["drained_by"]) == (False, "us")


def test_check_mode_changes_nothing_and_does_not_wait(site, stages):
    site.jobs.write_text("42\n")
    planned = stages(site.host, "drained", site.options, check=True)
    assert (planned["failed"], planned["did"]) == (False, ["drain n1"])
    assert not site.record.exists()
    assert not site.closed.exists()
    stages(site.host, "drained", site.options)
    assert stages(site.host, "resumed", site.options, check=True)["did"] == ["resume n1"]
    assert site.record.exists()
    assert site.closed.exists()


@pytest.mark.parametrize("owner_pattern", ["by gpufleet", None])
def test_an_administrators_earlier_drain_is_waited_on_and_stays(site, stages, owner_pattern):
    site.options["owner_pattern"] = owner_pattern
    site.close_as_administrator()
    site.jobs.write_text("42\n")
    result = stages(site.host, "drained", site.options)
    assert (result["status"], result["drained_by"], result["did"]) == ("deferred", "others", [])
    assert not stages(site.host, "resumed", site.options)["changed"]
    assert site.closed.read_text() == "closed by root\n"


def test_when_an_administrators_drain_ends_during_the_wait_ours_begins(site, stages):
    site.close_as_administrator()
    once = [site.closed.unlink]
    result = stages(site.host, "drained", site.options, before={"wait": lambda: once and once.pop()()})
    assert (result["failed"], result["did"], site.closed.read_text()) == (False, ["drain n1"], "closed by gpufleet\n")
    assert "takes jobs again if its owner ends it" in str(result["warnings"])


def test_a_confirmation_is_clear_only_for_a_drained_node_with_no_job_and_writes_nothing(site, stages):
    def confirmed():
        result = stages(site.host, "drained", site.options, then="confirm")
        assert (result["failed"], result["changed"], site.record.exists()) == (False, False, False)
        return [result["progress"][key] for key in ("is_clear", "drained_by", "jobs")]

    assert confirmed() == [False, None, []]
    site.close_as_administrator()
    assert confirmed() == [True, "others", []]
    site.jobs.write_text("42\n")
    assert confirmed() == [False, "others", ["42"]]
    site.jobs.unlink()
    assert stages(site.host, "drained", site.options, then="confirm")["failed"]


@pytest.mark.parametrize("moment", ["drain", "wait"])
def test_an_administrators_later_drain_stays(site, stages, moment):
    stages(site.host, "drained", site.options, before={moment: site.close_as_administrator})
    assert "stays drained" in stages(site.host, "resumed", site.options)["msg"]
    assert site.closed.read_text() == "closed by root\n"
    assert not site.record.exists()


@pytest.mark.parametrize("cut_at", ["record", "drain", "wait", "resume", "forget"])
def test_a_run_that_is_cut_off_is_finished_by_the_next(site, stages, cut_at):
    stages(site.host, "drained", site.options, cut_at=cut_at)
    if cut_at in ("resume", "forget"):
        stages(site.host, "resumed", site.options, cut_at=cut_at)
    assert site.record.exists() == (cut_at != "record")
    assert not stages(site.host, "resumed", site.options)["failed"]
    assert not site.closed.exists()
    assert not site.record.exists()


def test_a_node_that_is_put_back_in_service_during_the_wait_is_deferred(site, stages):
    result = stages(site.host, "drained", site.options, before={"wait": site.closed.unlink})
    assert (result["status"], "back in service" in result["msg"]) == ("deferred", True)


def test_a_scheduler_that_stops_answering_counts_as_busy(site, stages):
    result = stages(site.host, "drained", site.options, before={"wait": site.jobs.unlink})
    assert (result["status"], "No such file" in result["msg"]) == ("deferred", True)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"command": ["sh", "-c", "echo permission denied; exit 1"]}, "permission denied"),
        ({"command": ["true"]}, "still has it in service"),
        ({"command": ["badmin"]}, "badmin is not a program"),
        ({"status_command": ["sh", "-c", "exit 255"]}, "exited with 255"),
        ({"status_command": ["sh", "-c", "echo no master >&2; exit 1"]}, "no master"),
        ({"status_command": ["sh", "-c", "echo no master >&2"], "status_pattern": "closed"}, "no master"),
        ({"status_command": ["false"], "status_pattern": "closed"}, "exited with 1"),
        ({"jobs_command": ["false"]}, "exited with 1"),
    ],
)
def test_a_drain_that_cannot_be_made_is_refused_and_leaves_no_record(site, stages, change, cause):
    result = stages(site.host, "drained", site.options | change)
    assert (result["status"], result["did"]) == ("refused", [])
    assert cause in result["msg"]
    assert not site.record.exists()
    assert not site.closed.exists()


def test_a_status_command_that_fails_does_not_end_our_drain_on_paper(site, stages):
    stages(site.host, "drained", site.options)
    failing = {"status_command": ["sh", "-c", "echo no master >&2; exit 1"]}
    result = stages(site.host, "resumed", site.options | failing)
    assert (result["status"], site.record.exists(), site.closed.exists()) == ("failed", True, True)
    assert stages(site.host, "resumed", site.options)["did"] == ["resume n1"]


def test_a_resume_that_does_not_take_fails_and_keeps_the_record(site, stages):
    stages(site.host, "drained", site.options)
    result = stages(site.host, "resumed", site.options | {"resume_command": ["true"]})
    assert (result["status"], "still has it drained" in result["msg"]) == ("failed", True)
    assert site.record.exists()


@pytest.mark.parametrize("change", [None, {"method": "none"}, {"method": "slurm"}, {"node": "n2"}])
def test_a_recorded_drain_needs_the_variables_that_made_it(site, stages, change):
    stages(site.host, "drained", site.options)
    result = stages(site.host, "resumed", site.options | change if change else {})
    assert (result["status"], "gpu_drain_method=command" in result["msg"]) == ("refused", True)
    assert site.record.exists()


def test_a_status_pattern_and_programs_on_the_sites_own_path(site, stages):
    program = site.folder / "bhosts"
    program.write_text('#!/bin/sh\nread -r state <"$SPOOL/$1.closed" || state=ok\necho "STATUS $state"\n')
    program.chmod(0o755)
    environment = {"PATH": f"{site.folder}:{site.host.environment['PATH']}", "SPOOL": str(site.folder)}
    options = site.options | {
        "status_command": "bhosts {node}",
        "status_pattern": "^STATUS closed",
        "environment": environment,
    }
    assert stages(site.host, "drained", options)["did"] == ["drain n1"]
    assert stages(site.host, "resumed", options)["did"] == ["resume n1"]
