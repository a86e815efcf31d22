"""The rollout's policy."""

import random

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.verb import Verb
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._rollout.queue import arrange, summarize

MIG, POWER = "mig on H100", "settings on T4"
STEP = {"resource": "mig", "target": "GPU 0", "summary": "turn MIG on", "interrupts": "device"}


def plan(*kinds, status="would_change", rollout="queued", size="100%", **turn):
    return {
        "status": status,
        "rollout": rollout,
        "steps": [STEP],
        "findings": [],
        "in_effect": {"batch_size": size},
        "turn": {"kinds": list(kinds), "busy": False, "boot_id": None, "halt": None} | turn,
    }


def begun(plans, forks=50):
    window, _verdicts = arrange(plans, forks)
    for name, place in window.places.items():
        window.ask(name, "drain" if place.busy else "change", place.kinds, busy=place.busy)
    return window


def start(window):
    admitted = window.admitted()
    for name in admitted:
        window.grant(name)
    return admitted


def test_each_kind_has_its_own_canary():
    window = begun({"t4": plan(POWER), "a": plan(MIG), "b": plan(MIG), "c": plan(MIG)})
    assert start(window) == ["t4", "a"]
    window.end("t4", proved=[POWER], halts=False)
    assert start(window) == []
    window.end("a", proved=[MIG], halts=False)
    assert start(window) == ["b", "c"]


def test_a_canary_that_proves_nothing_is_followed_by_another():
    window = begun({name: plan(MIG) for name in "abc"})
    start(window)
    window.end("a", proved=[], halts=False)
    assert start(window) == ["b"]


def test_the_next_host_starts_as_soon_as_one_is_back_and_none_after_a_failure():
    window = begun({name: plan(size="2") for name in "abcde"})
    assert start(window) == ["a", "b"]
    window.end("b", proved=[], halts=False)
    assert start(window) == ["c"]
    window.end("a", proved=[], halts=True)
    assert start(window) == []


@pytest.mark.parametrize(("sizes", "size"), [(["3", "2", "100%", "8"], 2), (["25%"] * 7, 1), (["50%", "6"] * 4, 4)])
def test_the_smallest_batch_size_holds(sizes, size):
    assert begun({f"h{number}": plan(size=each) for number, each in enumerate(sizes)}).size == size


def test_idle_hosts_go_first_and_one_that_turns_out_busy_gives_way():
    window = begun({"known": plan(MIG, busy=True, size="1"), "found": plan(MIG), "idle": plan(MIG)})
    assert start(window) == ["found"]
    window.ask("found", "drain", [MIG], busy=True)
    assert start(window) == ["idle"]


def test_a_host_that_waits_for_its_jobs_is_nobodys_canary():
    window = begun({"a": plan(MIG, busy=True), "b": plan(MIG, busy=True)})
    assert start(window) == ["a", "b"]
    window.ask("b", "change", [MIG], busy=False)
    assert start(window) == ["b"]
    window.ask("a", "change", [MIG], busy=False)
    assert start(window) == []


def test_the_order_does_not_depend_on_which_worker_comes_first():
    window, _verdicts = arrange({"a": plan(MIG), "b": plan(MIG)}, 5)
    window.ask("b", "change", [MIG], busy=False)
    assert "b" not in window.admitted()
    assert "b" in window.admitted(expect_more=False)


def test_a_host_that_an_earlier_run_failed_on_goes_alone():
    assert start(begun({"a": plan(POWER), "b": plan(rollout="first")})) == ["b"]


NOTE = {"hosts": ["a"], "steps": [STEP]}


@pytest.mark.parametrize(
    ("a", "note", "blocked"),
    [
        (plan(status="deferred", rollout="blocks"), None, True),
        ({"status": "unreachable"}, NOTE, True),
        ({"status": "unreachable"}, None, False),
        ({"status": "unreachable"}, NOTE | {"hosts": ["left out"]}, False),
        ({"status": "unreachable"}, NOTE | {"steps": [STEP | {"summary": "an older change"}]}, False),
        ({"status": "refused", "rollout": "none"}, NOTE, True),
        (plan(status="ok", rollout="none"), NOTE, False),
    ],
)
def test_a_failed_host_that_cannot_go_on_blocks_the_others(a, note, blocked):
    window, verdicts = arrange({"a": a, "b": plan(MIG, halt=note), "c": plan(MIG)}, 5)
    assert list(window.places) == ([] if blocked else ["b", "c"])
    assert [(each["status"], "unfinished on a" in each["msg"]) for each in verdicts.values()] == [
        ("not_started", True)
    ] * (2 * blocked)


def test_one_machine_under_two_names_is_refused():
    plans = {"a": plan(boot_id="1"), "b": plan(boot_id="2"), "also_a": plan(status="ok", boot_id="1")}
    window, verdicts = arrange(plans, 5)
    assert (list(window.places), list(verdicts)) == (["b"], ["a", "also_a"])
    assert verdicts["a"]["msg"].startswith("a and also_a are the same machine")


def test_the_summary_says_when_forks_narrow_the_window():
    plans = {name: plan(MIG) for name in "abcdefg"}
    assert list(summarize(plans, arrange(plans, 5)[0])) == [
        "Plan: 7 of 7 hosts to change, 5 at a time.",
        "  gpu_batch_size allows 7 at a time, and Ansible's forks only 5.",
        "  a, b, c and 4 more: mig",
    ]


@pytest.mark.parametrize("seed", range(200))
def test_any_rollout_ends_within_its_window_with_one_canary_for_each_kind(seed):
    """Hosts begin in order while there are workers, reach the ledger in any order, and may turn out to be busy."""
    rng = random.Random(seed)
    kinds = [[], [MIG], [POWER], [MIG, POWER]]
    plans = {
        f"h{number}": plan(
            *rng.choice(kinds),
            size=str(rng.randint(1, 6)),
            busy=rng.random() < 0.2,
            out=rng.random() < 0.1,
            rollout=rng.choice(["first", *["queued"] * 9]),
        )
        | {"claims": [{"kind": "hold"}] * (rng.random() < 0.1)}
        for number in range(rng.randint(1, 14))
    }
    window, _verdicts = arrange(plans, rng.randint(1, 8))
    unbegun, working, gave_way = list(window.places), [], set()
    while window.places:
        while unbegun and len(working) < window.forks:
            working.append(unbegun.pop(0))
        for name in [name for name in working if window.places[name].asks and window.is_shut(name)]:
            window.end(name, proved=[], halts=False)
            working.remove(name)
        if not working or (unbegun and len(working) < window.forks):
            continue
        movable = [name for name in working if not window.places[name].asks or name in window.admitted()]
        assert movable, "every worker waits"
        name = rng.choice(movable)
        place = window.places[name]
        if place.asks:
            window.grant(name)
        elif not place.has_worker or place.holds == "drain":
            first = place.busy and not place.has_worker
            window.ask(name, "drain" if first else "change", place.kinds, busy=first)
        elif name not in gave_way and rng.random() < 0.3:
            gave_way.add(name)
            window.ask(name, "drain", place.kinds, busy=True)
        else:
            stays_out = rng.choice(["uses_up", "leaves_room", *[None] * 12])
            window.end(name, proved=place.kinds * (rng.random() < 0.8), halts=False, stays_out=stays_out)
            working.remove(name)
        places = window.places.values()
        on_trial = [kind for each in places if each.holds == "change" for kind in window.unproven(each)]
        assert (sum(bool(each.holds) for each in places) <= window.size, len(on_trial)) == (True, len(set(on_trial)))


def test_hosts_that_stay_out_of_service_use_up_the_window():
    window = begun({name: plan(size="2") for name in "abcde"})
    start(window)
    window.end("a", proved=[], halts=False, stays_out="uses_up")
    assert start(window) == []
    window.end("b", proved=[], halts=False)
    assert (start(window), window.is_shut("d")) == (["c"], False)
    window.end("c", proved=[], halts=False, stays_out="uses_up")
    assert (start(window), window.is_shut("d")) == ([], True)


def test_a_hold_is_placed_though_the_rollout_is_blocked():
    held = {"status": "would_change", "rollout": "none", "hold": "gpufleet hold: fan", "steps": []}
    window, verdicts = arrange({"a": plan(status="refused", rollout="blocks"), "b": plan(), "c": held}, 5)
    assert (list(window.places), list(verdicts)) == (["c"], ["b"])


@pytest.mark.parametrize(
    ("kept", "others", "skipped"),
    [
        ({}, {"b": "would_change"}, ["a"]),
        ({}, {"b": "unreachable"}, ["a"]),
        ({}, {"b": "held", "new": "would_change"}, []),
        ({"asked": "other"}, {"b": "would_change"}, []),
        ({"began": -8 * 86_400}, {"b": "would_change"}, []),
    ],
)
def test_a_maintenance_is_gone_on_with_only_while_a_host_of_it_is_left(kept, others, skipped):
    through = plan(only_asked=True, round={"asked": "tasks", "began": 1, "hosts": ["a", "b"]} | kept)
    plans = {"a": through} | {name: plan(status=status, only_asked=True) for name, status in others.items()}
    window, verdicts = arrange(
        {name: each | {"asked": "tasks"} for name, each in plans.items()}, 5, verb=Verb.MAINTAIN, now=9
    )
    assert (list(verdicts), window.round["began"]) == (skipped, 1 if skipped else 9)


def test_a_host_that_was_retried_by_itself_is_through_with_the_maintenance_that_it_failed_in():
    rounds = {"a": {"began": 1, "hosts": ["a", "b", "c"]}, "b": {"began": 2, "hosts": ["b"]}, "c": None}
    plans = {
        name: plan(only_asked=True, round=kept and kept | {"asked": ""}) | {"asked": ""}
        for name, kept in rounds.items()
    }
    assert list(arrange(plans, 5, verb=Verb.MAINTAIN, now=9)[0].places) == ["c"]
