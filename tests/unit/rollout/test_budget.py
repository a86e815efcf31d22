"""The one budget of hosts that are out of service, and the repair's canary."""

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.verb import Verb
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._rollout import closing
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._rollout.patterns import is_aimed
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._rollout.queue import arrange, summarize

RESET = {"resource": "repair", "target": "GPU 0", "summary": "reset", "interrupts": "device"}
REBOOT = {"resource": "reboot", "target": "host", "summary": "reboot once", "interrupts": "host"}
BY_REBOOT = ["repair by reboot"]
WELL = {"status": "ok", "rollout": "none", "host": {"gpus": [{}]}}
NEW_HOLD = {"status": "would_change", "rollout": "none", "hold": "fan", "new_hold": True, "steps": [], "findings": []}
NO_GPU_HOSTS = {
    "cpu": {"status": "skipped", "rollout": "none", "host": {"gpus": []}},
    "switch": {"status": "failed"},
    "never seen": {"status": "unreachable"},
    "misdeclared": {"status": "refused"},
}


def claims(*kinds):
    return [{"kind": kind, "owner": "", "reason": kind, "since": None} for kind in kinds]


def out(*kinds):
    return {"status": "held", "rollout": "none", "claims": claims(*kinds)}


def work(*kinds, size="25%", **turn):
    return {
        "status": "would_change",
        "rollout": "queued",
        "steps": [RESET],
        "findings": [],
        "claims": claims(*kinds),
        "in_effect": {"batch_size": size},
        "turn": {"kinds": [], "busy": False, "boot_id": None, "halt": None, "stays_out": False} | turn,
    }


def many(name, count, plan):
    return {f"{name}{number}": plan for number in range(count)}


def first_to_start(plans, verb=Verb.SETUP):
    window, _verdicts = arrange(plans, 50, verb=verb)
    for name in [name for name in window.places if plans[name].get("hold")]:
        window.end(name, proved=[], halts=False, stays_out="leaves_room")
    return window.admitted()


@pytest.mark.parametrize(
    ("verb", "kinds", "already", "starting"),
    [
        *((verb, ["hold"], 2, 2) for verb in (Verb.SETUP, Verb.MAINTAIN, Verb.REPAIR)),
        *((Verb.SETUP, [kind], 9, 1) for kind in ("hold", "sickness", "rejection", "drain")),
        (Verb.SETUP, ["maintenance"], 4, 0),
        (Verb.SETUP, ["somebody else's drain"], 4, 4),
        (Verb.REPAIR, ["sickness"], 3, 1),
        (Verb.REPAIR, ["sickness"], 4, 0),
        (Verb.REPAIR, ["sickness", "hold"], 9, 1),
    ],
)
def test_hosts_that_are_out_count(verb, kinds, already, starting):
    plans = many("out", already, out(*kinds)) | many("h", 6, work(size="4"))
    assert len(first_to_start(plans, verb)) == starting


def test_a_hold_of_the_same_run_counts():
    assert first_to_start({"held": NEW_HOLD} | many("h", 3, work(size="2"))) == ["h0"]


def test_work_on_a_host_that_is_out_costs_nothing_and_its_return_makes_room():
    window, _verdicts = arrange({"new": work(size="1"), "old": work("sickness", size="1")}, 5, verb=Verb.REPAIR)
    assert (window.admitted(), window.is_shut("new")) == (["old"], False)
    window.end("old", proved=[], halts=False)
    assert window.admitted() == ["new"]


@pytest.mark.parametrize(("verb", "size"), [(Verb.SETUP, 2), (Verb.REPAIR, 3)])
def test_a_share_is_of_gpu_hosts_only(verb, size):
    plans = many("h", 6, work()) | many("out", 2, out("hold")) | many("well", 7, WELL) | NO_GPU_HOSTS
    assert arrange(plans, 50, verb=verb)[0].size == size


@pytest.mark.parametrize(
    ("kind", "pace", "room"), [("hold", ", 1 at a time", "1 more"), ("maintenance", "", "no more until one is back")]
)
def test_the_summary_names_the_hosts_that_lower_the_pace(kind, pace, room):
    plans = many("h", 3, work(size="2")) | many("out", 2, out(kind))
    assert list(summarize(plans, arrange(plans, 5)[0]))[:2] == [
        f"Plan: 3 of 5 hosts to change{pace}. The others: 2 held.",
        f"  Out of service already: out0, out1. gpu_batch_size is 2, which leaves room for {room}.",
    ]


@pytest.mark.parametrize(
    ("new", "others", "own", "refused"),
    [
        (2, many("well", 6, WELL), [], []),
        (2, many("well", 5, WELL) | NO_GPU_HOSTS, [], ["h0", "h1"]),
        (2, many("well", 5, WELL) | {"out": out("sickness")}, [], ["h0", "h1"]),
        (3, {}, ["h0", "h1", "h2"], []),
        (3, {}, ["h1"], ["h0", "h2"]),
        (1, {}, [], []),
    ],
)
def test_holds_that_nobody_aimed_are_all_refused_beyond_the_budget(new, others, own, refused):
    plans = many("h", new, NEW_HOLD) | others
    window, verdicts = arrange(plans, 5, own_holds=lambda _names: own)
    assert (list(verdicts), len(window.places)) == (refused, new - len(refused))
    assert all(each["status"] == "refused" and "--limit" in each["msg"] for each in verdicts.values())
    assert arrange(plans, 5, limit="rack1")[1] == {}


def test_a_second_hold_takes_no_further_host_out():
    assert arrange(many("h", 4, NEW_HOLD | {"claims": claims("sickness")}), 5)[1] == {}


@pytest.mark.parametrize("limit", [None, "", "all", "*", "~.*", "all,gpu1", "!gpu1", "all:!gpu[0:3]", "all:&all"])
def test_a_limit_that_names_nobody_is_not_aimed(limit):
    assert not is_aimed(limit)


@pytest.mark.parametrize("limit", ["gpu1", "rack1:!gpu1", "all:&rack1", "gpu-0*", "allende", "@retry"])
def test_a_limit_that_names_hosts_or_a_group_is_aimed(limit):
    assert is_aimed(limit)


@pytest.mark.parametrize(
    ("seen", "halts", "proved"),
    [
        ({"status": "changed", "steps": [REBOOT]}, False, BY_REBOOT),
        ({"status": "held", "steps": [REBOOT]}, False, BY_REBOOT),
        ({"status": "changed", "steps": [RESET]}, False, []),
        ({"status": "failed", "steps": [RESET]}, False, []),
        ({"status": "failed", "steps": [REBOOT]}, True, []),
        ({"status": "failed", "next": {"kind": "AwaitReboot"}}, True, []),
        ({"status": "unreachable"}, True, []),
    ],
)
def test_a_repairs_reboot_is_proved_by_coming_back(seen, halts, proved):
    plan, seen = work() | {"verb": "repair"}, seen | {"begun": BY_REBOOT}
    assert (closing.halts_rollout(plan, seen), closing.proved(plan, seen)) == (halts, proved)


@pytest.mark.parametrize(("lost", "blocked"), [({"status": "unreachable"}, ["reboots"]), (WELL, [])])
def test_no_repair_reboots_a_host_while_the_last_one_is_gone(lost, blocked):
    note = {"hosts": ["lost"], "steps": [RESET | {"summary": "reboot"}]}
    plans = {"lost": lost, "reboots": work("sickness", kinds=BY_REBOOT, halt=note), "resets": work("sickness")}
    assert list(arrange(plans, 5, verb=Verb.REPAIR)[1]) == blocked
