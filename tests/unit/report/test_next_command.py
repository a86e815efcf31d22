import shlex

import pytest
from ansible import context
from ansible.cli.playbook import PlaybookCLI
from ansible.inventory.manager import InventoryManager
from ansible.parsing.dataloader import DataLoader
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._report.commands import command_for, this_run
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._report.next_steps import next_steps
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._report.outcomes import outcome_of
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._report.totals import render_totals
from support.sample_results import finding, gpu, host, result, step

OURS = "gpufleet.nvidia.gpu_"


def sick(remedy, status="unhealthy", check="xid", advice="Do so.", **more):
    return result(status, findings=[finding("failure", check, "It is sick.", advice) | {"remedy": remedy}], **more)


def claimed(kind):
    return {"claims": [{"kind": kind, "owner": "x", "reason": "why", "since": 1}], "sick": kind != "change"}


def broken_driver(**more):
    return sick("configure", check="driver", advice="Run gpu_setup with gpu_driver_version set.", **more)


@pytest.fixture
def after(monkeypatch):
    """The commands that a run ends with, which was started with these words."""
    for name in ("ANSIBLE_CONFIG", "ANSIBLE_INVENTORY"):
        monkeypatch.delenv(name, raising=False)

    def after(typed, results, title=None, **variables):
        cli = PlaybookCLI(["ansible-playbook", *shlex.split(typed)])
        cli.init_parser()
        monkeypatch.setattr(context, "CLIARGS", vars(cli.post_process_args(cli.parser.parse_args(cli.args[1:]))))
        outcomes = {name: outcome_of(each) for name, each in results.items()}
        title = title or typed.split()[0].removeprefix(OURS)
        steps = next_steps(outcomes, title, check_mode=context.CLIARGS["check"])
        return [command_for(each, this_run(variables)) for each in steps]

    return after


def short(commands):
    return [each["command"].removeprefix(f"ansible-playbook {OURS}") for each in commands]


def chosen_by(command, names):
    inventory = InventoryManager(DataLoader(), parse=False)
    for each in names:
        inventory.add_host(each, "all")
    cli = PlaybookCLI(shlex.split(command["command"]))
    cli.init_parser()
    inventory.subset(cli.parser.parse_args(cli.args[1:]).subset)
    return {each.name for each in inventory.get_hosts()}


@pytest.mark.parametrize(
    ("typed", "outcome", "wanted"),
    [
        ("audit", result(), []),
        ("audit", sick("reset"), ["repair --limit a -e gpu_allow_reload=true"]),
        ("audit", sick("reboot"), ["repair --limit a -e gpu_allow_reboot=true"]),
        (
            "audit",
            sick("reset", case={"findings": []}, **claimed("sickness")),
            ["repair --limit a -e gpu_allow_reload=true"],
        ),
        ("audit -c smart", sick("replace"), ["repair --limit a"]),
        ("audit", sick("replace"), ["repair --limit a"]),
        ("audit", sick("replace", "held"), []),
        (
            "audit",
            sick("replace", case={"findings": []}, **claimed("sickness")),
            ["""setup --limit a -e '{"gpu_hold": "waiting for service"}'"""],
        ),
        (
            "audit",
            broken_driver(),
            ["repair --limit a", "setup --limit a -e gpu_driver_version=installed -e gpu_hold=false --check"],
        ),
        (
            "audit",
            broken_driver(host=host([gpu(0, as_declared={"driver": False})]), **claimed("sickness")),
            ["setup --limit a -e gpu_hold=false --check"],
        ),
        ("audit", result("reboot_required"), ["maintain --limit a -e gpu_allow_reboot=true --check"]),
        ("audit -e gpu_fail_on=drift", result("would_change"), ["setup --limit a --check"]),
        ("audit", result("held", **claimed("rejection")), ["accept --limit a"]),
        ("setup -l gpus -t mig --check", result("would_change"), ["setup --tags mig --limit gpus"]),
        ("setup -C", result("would_change", "A reboot is needed for ECC."), ["setup -e gpu_allow_reboot=true --check"]),
        ("setup", result("reboot_required"), ["setup -e gpu_allow_reboot=true --check"]),
        ("setup", result("reboot_required", "So gpu_allow_reboot has no effect."), ["setup --check"]),
        ("setup -e gpu_approved_plan=p.json", result("deferred"), ["setup -e gpu_approved_plan=p.json"]),
        ("setup -e gpu_approved_plan=p.json", result("refused"), ["setup --check"]),
        (
            "setup -e gpu_allow_reboot=true",
            result("failed", steps=[step()], **claimed("change")),
            ["rollback --limit a -e gpu_allow_reboot=true --check"],
        ),
        # A rollback that names either of these would undo an earlier, good change.
        ("setup", result("failed"), ["setup --check"]),
        ("setup", result("failed", rolled_back=True, **claimed("change")), ["setup --check"]),
        (
            "setup -e gpu_allow_reboot=true -e gpu_hold=false",
            result("held", **claimed("sickness")),
            ["repair --limit a"],
        ),
        (
            "repair",
            sick("reset", "held", msg="a reset needs gpu_allow_reload and a reboot needs gpu_allow_reboot", sick=True),
            ["repair --limit a -e gpu_allow_reload=true"],
        ),
    ],
)
def test_each_ending_has_its_next_command(after, typed, outcome, wanted):
    assert short(after(OURS + typed, {"a": outcome, "fine": result()})) == wanted


@pytest.mark.parametrize("limits", [{}, {"gpu_max_unavailable": 3}])
def test_a_consent_goes_only_to_the_hosts_that_need_it_and_the_budget_sees_the_whole_fleet(after, limits):
    fleet = {"a": sick("replace"), "b": sick("reset"), "c": sick("reboot"), "d": sick("power_cycle"), "e": result()}
    assert short(after(f"{OURS}audit -l gpus -e gpu_allow_reboot=true", fleet, **limits)) == [
        "repair --limit gpus",
        "repair --limit b -e gpu_allow_reload=true",
        "repair --limit c -e gpu_allow_reboot=true",
    ]


@pytest.mark.parametrize("shape", ["gpu-node-{}.rack12.hall-b.compute.internal.example.org", "10.20.3.{}", "n{}x"])
def test_one_command_names_dozens_of_sick_hosts_and_no_other(after, shape):
    names = [shape.format(number) for number in range(1, 120, 2)]
    others = [*(shape.format(number) for number in range(0, 200, 2)), names[0] + "1", names[0].replace(".", "-") + "-"]
    (command,) = after(f"{OURS}audit", dict.fromkeys(names, sick("reboot")))
    assert chosen_by(command, [*names, *others]) == set(names)


@pytest.mark.parametrize("given", ["-o ProxyCommand='tunnel -k hunter2 %h'", "-o SetEnv=K=hunter2", "-J u:hunter2@j"])
def test_what_ssh_is_to_run_or_send_is_withheld(after, given):
    (command,) = after(f"{OURS}audit --ssh-common-args={shlex.quote(given)}", {"a": sick("reset")})
    assert ("hunter2" in str(command), "Add your --ssh-common-args" in command["why"]) == (False, True)


def test_it_reaches_the_hosts_as_this_run_did_and_has_no_secret(after):
    kept = "-i 'my hosts.yml' -i b -u ops -K --vault-id prod@prompt '--ssh-common-args=-J jump'"
    extra = """-e @site.yml -e 'gpu_drain_method=slurm db_password=hunter2' -e '{"gpu_driver_proxy": "http://u:hunter2@p"}'"""
    (command,) = after(f"{OURS}audit {kept} {extra} -vv --ssh-extra-args 'sshpass -p hunter2'", {"a": sick("reset")})
    assert short([command]) == [
        f"repair {kept} --limit a -e @site.yml -e gpu_drain_method=slurm -e gpu_allow_reload=true"
    ]
    assert "Add your --ssh-extra-args, -e db_password, -e gpu_driver_proxy" in command["why"]
    assert "hunter2" not in str(command)


@pytest.mark.parametrize("name", ["a b", "it's", "$(x)", "a,b", "!a", "fe80::1", "gpu[1]", "{x}", "@a", "-a", "a*"])
@pytest.mark.parametrize("others", [[], ["z"]])
def test_the_limit_names_the_hosts_whatever_they_are_called(after, name, others):
    (command,) = after(f"{OURS}audit", dict.fromkeys([name, *others], sick("reset")))
    assert chosen_by(command, (name, "a", "b", "ab", "z", "gpu")) == {name, *others}


def test_it_stays_short_for_hundreds_of_hosts(after):
    kinds = (sick("reset"), result("failed", **claimed("change")), result("unreachable"), result("would_change"))
    fleet = {f"gpu-{number:03}": kinds[number % 4] for number in range(800)}
    commands = after(f"{OURS}audit", fleet)
    lines = list(render_totals({name: outcome_of(each) for name, each in fleet.items()}, commands))
    assert (len(lines) < 18, max(map(len, lines)) < 500) == (True, True), lines
    assert chosen_by(commands[0], fleet) == set(list(fleet)[::4][:98])
    assert "look again afterwards for the other 102" in commands[0]["why"]


def test_a_site_is_run_again_as_it_was_and_awx_gets_words(after):
    again, repair = (after("site.yml -C", {"a": each}, "setup")[0] for each in (result("would_change"), sick("reset")))
    assert (again["command"], "only site.yml sets" in repair["why"]) == ("ansible-playbook site.yml", True)
    assert after(f"{OURS}audit", {"a": sick("reset")}, awx_job_id=7) == [
        {
            "why": "Repair a by a reset: launch the template that runs gpu_repair, "
            "with the limit a and gpu_allow_reload=true.",
            "command": "",
        }
    ]
