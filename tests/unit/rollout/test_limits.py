"""The fleet's limits, from the variables to the plan."""

import time
from types import SimpleNamespace

import pytest
import yaml
from ansible_collections.gpufleet.nvidia.plugins.module_utils._drain.model.node import Standing
from ansible_collections.gpufleet.nvidia.plugins.module_utils._drain.model.slurm import parse_nodes
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.errors import Refused
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.status import Status
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.verb import Verb
from ansible_collections.gpufleet.nvidia.plugins.module_utils._variables import value_of
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._action import _plain
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._clock_times import clock_times
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._rollout.approval import fingerprint
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._rollout.capacity import Fleet, Outsider
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._rollout.ledger import Ledger
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._rollout.limits import limits_in
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._rollout.queue import arrange, summarize
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._rollout.queueing import Queueing
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._rollout.turn_state import first_state
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._rollout.window import Place, Verdict, Window
from support.rollout_plans import DRIVER, NOW, held, well, work

SIX_UTC = 1_803_880_800


def written(text):
    """As an inventory's value reaches the collection."""
    return _plain(yaml.safe_load(text))


@pytest.fixture
def in_berlin(monkeypatch):
    with monkeypatch.context() as patched:
        patched.setenv("TZ", "CET-1")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.usefixtures("in_berlin")
@pytest.mark.parametrize(
    ("text", "moment"),
    [
        *((text, SIX_UTC) for text in ("2027-03-01T06:00:00Z", "'2027-03-01T06:00:00Z'", "2027-03-01T06:00z")),
        *((text, SIX_UTC) for text in ("2027-03-01 01:00:00.5 -5", "2027-03-01T11:30+0530", "20270301T060000Z")),
        *((text, SIX_UTC) for text in ("2027-03-01 07:00:00", "2027-03-01T07:00", "2027-03-01 06:00 UTC")),
        *((text, NOW + 7200) for text in ("7200", "'7200'", "' 7200 '", "7200.0")),
        ("0", NOW),
    ],
)
def test_a_deadline_as_people_write_it(text, moment):
    assert limits_in({"deadline": written(text)}, NOW) == {"limits": {"deadline": moment}}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        *(("deadline", text) for text in ("2027-03-01", "20270301", str(SIX_UTC), "'06:00'", "2h", "-5", "true")),
        *(("deadline", text) for text in ("'2027-02-30T06:00Z'", "'2027-03-01T06:00+25'", "2027-03-01T06:00 CET")),
        *(("failure_domain", text) for text in ("1.10", "no", "[a, b]", "'[a, b]'", "{rack: 1}")),
        *((name, text) for name in ("max_unavailable", "domain_batch_size") for text in ("0", "0%", "101%", "1.5")),
        ("soak_seconds", "10m"),
        ("canary", "gpu-01"),
    ],
)
def test_what_could_be_misread_is_refused(name, text):
    with pytest.raises(Refused, match=f"gpu_{name} is "):
        value_of({name: written(text)}, name)


def test_a_time_of_day_is_found_where_yaml_has_made_a_number_of_it(tmp_path):
    texts = {
        "hosts.yml": "all: {vars: {gpu_deadline: 6:30}}\n# gpu_deadline: 1:00\ngpu_deadline: '2:00'",
        "group_vars/gpus/window.yml": "gpu_override_deadline: 18:00:00  # six",
        "extra.yml": "backup_at: 3:00\ngpu_deadline: 23:59",
    }
    (tmp_path / "group_vars/gpus").mkdir(parents=True)
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    found = clock_times([str(tmp_path / "hosts.yml"), "a," * 200], [f"@{tmp_path}/extra.yml", "{gpu_deadline: 18:00}"])
    assert found == {str(yaml.safe_load(text)): text for text in ("6:30", "18:00:00", "23:59", "18:00")}


def test_an_approval_covers_the_deadline_however_it_is_written():
    def approved(text):
        return fingerprint(work() | {"verb": "setup"}, {"deadline": written(text)})

    assert approved("2027-03-01T06:00:00Z") == approved("'2027-03-01T07:00+01:00'") != approved("2027-03-01T07:00:00Z")
    assert approved("3600") == approved("'3600'") != approved("7200")


def arranged(plans, forks=50, **how):
    window, verdicts = arrange(plans, forks, now=NOW, **how)
    for name, place in window.places.items():
        if not (place.is_through or plans[name].get("hold")):
            window.ask(name, "change", place.kinds, busy=False)
    return window, {name: (verdict["status"], verdict["msg"]) for name, verdict in verdicts.items()}


def statuses(plans, **how):
    return {name: status for name, (status, _why) in arranged(plans, **how)[1].items()}


def starting(plans, **how):
    window, _verdicts = arranged(plans, **how)
    window.proven = [DRIVER]
    return window.admitted()


def drained(*names):
    return [Standing(name, is_out=True) for name in names]


def test_nothing_is_added_where_no_limit_is_set():
    assert limits_in({"batch_size": 3, "canary": "no", "soak_seconds": 0}, NOW) == {}
    assert arranged({"a": work(), "b": work()})[0].capacity is None


@pytest.mark.parametrize(
    ("others", "fleet"),
    [
        ({"x": held()}, Fleet()),
        ({"x": {"status": "unreachable"}}, Fleet()),
        ({"x": {"status": "failed"}}, Fleet()),
        ({"x": well()}, Fleet(drained("node-x"), {"node-x": "x"})),
        ({"x": held()}, Fleet(drained("node-x"), {"node-x": "x"})),
        ({}, Fleet(drained("not in the inventory"))),
        ({}, Fleet(outsiders={"x": Outsider({}, is_held=True)})),
    ],
)
def test_a_host_that_is_out_counts_once_whoever_has_it(others, fleet):
    assert starting({name: work(max_unavailable=3) for name in "abcd"} | others, fleet=fleet) == ["a", "b"]


def test_a_node_without_gpus_does_not_count():
    fleet = Fleet([Standing("a"), Standing("login", has_gpus=False, is_out=True)])
    assert starting({"a": work(max_unavailable=1)}, fleet=fleet) == ["a"]


def test_work_on_a_host_that_is_out_costs_nothing_and_nor_does_a_harmless_step():
    plans = {name: work(max_unavailable=1) for name in "abc"}
    plans["c"]["turn"]["kinds"], plans["c"]["steps"] = [], [plans["c"]["steps"][0] | {"interrupts": "nothing"}]
    assert starting(plans, fleet=Fleet(drained("b"))) == ["b", "c"]


def test_a_percentage_is_of_all_gpu_hosts_and_the_smallest_value_applies():
    fleet = Fleet([Standing(f"other{number}") for number in range(14)])
    plans = {name: work(max_unavailable="50%") for name in "abcde"} | {"f": well(max_unavailable="15%")}
    assert starting(plans | {"web": {"status": "skipped"}}, fleet=fleet) == ["a", "b", "c"]


def test_a_rack_is_the_same_as_a_number_and_as_text_and_hosts_without_one_share_one():
    racks = {"a": 0, "b": "0", "c": " 7", "d": 7, "e": None, "f": None}
    plans = {name: work(failure_domain=rack, domain_batch_size="50%") for name, rack in racks.items()}
    assert starting(plans) == ["a", "c", "e"]


def test_only_the_rack_that_is_full_is_refused():
    plans = {name: work(failure_domain=name[0], domain_batch_size=1) for name in ("a1", "b1")}
    _window, verdicts = arranged(plans | {"a2": held(failure_domain="a")})
    why = "gpu_domain_batch_size lets 1 of the hosts of the domain a be out, and these are out of service: a2."
    assert verdicts == {"a1": ("refused", f"It could never start, since {why} Bring one back, or raise the limit.")}


def test_a_scheduler_that_does_not_answer_leaves_no_room():
    assert statuses({"a": work(max_unavailable=5)}, fleet=Fleet(problems={"a": "Timed out."})) == {"a": "refused"}


@pytest.mark.parametrize(("limit", "refused"), [(None, 2), ("a,b", 0)])
def test_holds_that_are_not_aimed_keep_to_the_limits(limit, refused):
    new = {"status": "would_change", "hold": "fan", "new_hold": True, "batch_size": "100%"}
    plans = dict.fromkeys("ab", new | limits_in({"max_unavailable": 1}, NOW))
    assert len(statuses(plans, limit=limit)) == refused


def test_each_host_has_its_own_deadline():
    assert statuses({"a": work(deadline="2020-01-01T00:00Z"), "b": work(deadline=60), "c": work()}) == {"a": "deferred"}


@pytest.mark.parametrize(
    ("plans", "forks", "sentence"),
    [
        (
            {"batch_size": "2", "max_unavailable": 3},
            9,
            "gpu_batch_size, at 2 at a time. The others would allow: gpu_max_unavailable 3.",
        ),
        ({"max_unavailable": "50%"}, 9, "gpu_max_unavailable, at 4 at a time."),
        ({"max_unavailable": 5, "domain_batch_size": 1}, 9, "gpu_domain_batch_size, at 2 at a time."),
        ({"domain_batch_size": 3}, 5, "Ansible's forks, at 5 at a time."),
    ],
)
def test_the_plan_says_which_limit_binds(plans, forks, sentence):
    plans = {f"h{number}": work(failure_domain=number // 4, **plans) for number in range(8)}
    assert list(summarize(plans, arranged(plans, forks)[0]))[1].startswith(f"  The pace is set by {sentence}")


@pytest.mark.parametrize(("forks", "is_told"), [(6, True), (7, False)])
def test_the_plan_says_when_one_rack_can_take_all_workers(forks, is_told):
    plans = {
        name: work(failure_domain=name[0], domain_batch_size=1) for name in (*(f"a{n}" for n in range(6)), "b1", "b2")
    }
    window, _verdicts = arranged(plans, forks)
    assert ("More forks make that rarer, and 7 rule it out." in " ".join(summarize(plans, window))) == is_told


def test_the_plan_says_that_no_soak_fits_before_the_deadline():
    plans = {name: work(soak_seconds=5400, deadline=3600) for name in "ab"}
    assert "this run changes only canaries" in " ".join(summarize(plans, arranged(plans)[0]))


def test_all_chosen_canaries_soak_before_any_other_host_starts():
    plans = {"a": work(soak_seconds=60), "other": work("ecc on T4")} | {name: work(canary="yes") for name in "bcd"}
    window, _verdicts = arranged(plans)
    for names in ("b", "cd"):
        assert window.admitted() == list(names)
        for name in names:
            window.grant(name)
            window.begin_soak(name, window.kinds_to_soak(name, [DRIVER]), None)
    for name in "bd":
        window.end(name, proved=[DRIVER], halts=False)
    assert window.admitted() == []
    window.end("c", proved=[DRIVER], halts=False)
    assert window.admitted() == ["a", "other"]


@pytest.mark.parametrize(
    "canary", [held(), {"status": "unreachable"}, work() | {"status": "deferred"}, work() | {"status": "refused"}]
)
def test_no_host_takes_the_place_of_a_chosen_canary(canary):
    plans = {"a": work(), "canary": canary | limits_in({"canary": True}, NOW)}
    assert statuses(plans) == {"a": "not_started"}
    assert statuses(plans | {"second": work(canary=True)}) == {}


def test_a_rollback_does_not_wait_for_a_chosen_canary_that_is_lost():
    plans = {"a": work(), "canary": {"status": "unreachable"} | limits_in({"canary": True}, NOW)}
    assert statuses(plans, verb=Verb.ROLLBACK, limit="a,canary") == {}


def test_a_host_that_is_out_goes_before_the_chosen_canary_only_to_make_room_for_it():
    def first(most):
        plans = {"canary": work(canary=True, max_unavailable=most), "draining": work()}
        plans["draining"]["turn"]["out"] = True
        window, _verdicts = arranged(plans, forks=1)
        return next(iter(window.places)), window.admitted()

    assert (first(1), first(2)) == (("draining", ["draining"]), ("canary", ["canary"]))


def test_a_soak_that_has_passed_counts_only_for_the_same_change_and_for_a_week():
    def proven(summary, age):
        soak = {"kinds": [DRIVER], "steps": [summary], "since": NOW - age, "boot_id": "1", "passed": True}
        return arranged({"canary": well() | {"soak": soak}, "a": work(soak_seconds=60)})[0].proven

    same = work()["steps"][0]["summary"]
    assert (proven(same, 3600), proven("install 590", 3600), proven(same, 8 * 86_400)) == ([DRIVER], [], [])


@pytest.mark.parametrize(
    ("state", "reason", "standing"),
    [
        ("MIXED", "", (False, False, "", None)),
        ("IDLE+CLOUD+POWERED_DOWN", "", (False, False, "", None)),
        ("MIXED+DRAIN", "bad DIMM [anna@1700000000]", (True, False, "anna", 1_700_000_000)),
        ("DOWN+NOT_RESPONDING", "Not responding [slurm@1700000000]", (True, False, "slurm", 1_700_000_000)),
        ("IDLE+MAINTENANCE+RESERVED", "", (True, False, "Slurm", None)),
        ("IDLE+DRAIN", "gpufleet: GPU maintenance [root@1700000000]", (True, True, "gpufleet", 1_700_000_000)),
        ("IDLE+DRAIN", "gpufleet: GPU maintenance; was drained: fan [root@1]", (True, False, "somebody else", None)),
    ],
)
def test_what_slurm_has_out(state, reason, standing):
    text = f"NodeName=n1 \n   Gres=gpu:h100:8\n   State={state} Weight=1\n" + f"   Reason={reason}\n" * bool(reason)
    node = parse_nodes(text)[0].standing
    assert (node.is_out, node.may_be_ours, node.by, node.since) == standing


def test_a_soak_of_no_seconds_is_the_same_as_none_whatever_an_earlier_run_has_left():
    soak = {"kinds": [DRIVER], "steps": ["install 580"], "since": None, "boot_id": None, "passed": False}
    assert statuses({"canary": held() | {"soak": soak}, "a": work(soak_seconds=60)}) == {"a": "not_started"}
    assert statuses({"canary": held() | {"soak": soak}, "a": work(soak_seconds="0")}) == {}


@pytest.mark.parametrize(("limit", "starting_in_the_soak"), [(None, []), ("!d", []), ("canaries", ["b", "c"])])
def test_gpu_canary_on_every_host_does_not_skip_the_soak(limit, starting_in_the_soak):
    plans = {name: work(canary="true", soak_seconds=60) for name in "abc"} | {"web": {"status": "skipped"}}
    window, _verdicts = arranged(plans, limit=limit)
    assert ("before the others make its change" in " ".join(summarize(plans, window))) == (not starting_in_the_soak)
    window.grant("a")
    window.begin_soak("a", [DRIVER], None)
    assert window.admitted() == starting_in_the_soak


def test_a_host_without_gpus_does_not_stand_in_for_a_chosen_canary():
    chosen = limits_in({"canary": True}, NOW)
    plans = {"a": work(), "canary": {"status": "unreachable"} | chosen, "login": {"status": "skipped"} | chosen}
    assert statuses(plans) == {"a": "not_started"}


def test_the_plan_says_that_a_chosen_canary_which_is_drained_cannot_soak():
    plans = {"a": work(), "b": work(canary=True, soak_seconds=60)}
    said = (" ".join(summarize(plans, arranged(plans, fleet=Fleet(drained(*out)))[0])) for out in ("", "b", "ab"))
    assert ["b: out of service, and so cannot soak" in each for each in said] == [False, True, False]


@pytest.mark.parametrize(("has_gpus", "refused"), [(True, {}), (False, {"a": "refused"})])
def test_a_lost_host_does_not_count_if_its_scheduler_knows_gpus_and_has_none_on_it(has_gpus, refused):
    fleet = Fleet([Standing("a", has_gpus=has_gpus), Standing("node-cpu", has_gpus=False)], {"node-cpu": "cpu"})
    assert statuses({"a": work(max_unavailable=1), "cpu": {"status": "unreachable"}}, fleet=fleet) == refused


def test_no_host_goes_past_a_failed_one_whose_own_deadline_is_over():
    plans = {"failed": work(deadline=0) | {"rollout": "first"}, "late": work(deadline=0), "a": work()}
    assert statuses(plans) == {"failed": "deferred", "late": "deferred", "a": "not_started"}


def late_turn(folder, **seen):
    """Of the host a, whose canary was deferred."""
    plan, ledger = work(deadline="2020-01-01T00:00Z") | {"tags": [], "verb": "setup", "msg": ""}, Ledger(folder)
    ledger.open_window(Window(1, 1, 1, {"a": Place([DRIVER])}, barred={DRIVER: Verdict(Status.NOT_STARTED, "")}))
    state = first_state(plan, "run", "controller", None)
    state.seen.update(seen)
    return Queueing(SimpleNamespace(name="a", say=print), ledger, plan, state), state


def test_the_deadline_cuts_no_wait_short_on_a_host_that_has_begun(tmp_path):
    assert [late_turn(tmp_path, disturbed=each)[0].seconds_left for each in (False, True)] == [0, float("inf")]


@pytest.mark.parametrize("right", ["change", None])
def test_a_host_that_gets_its_worker_after_the_deadline_is_deferred_whether_busy_or_not(tmp_path, right):
    queueing, state = late_turn(tmp_path)
    assert (queueing.goes_on(right, busy=not right), state.seen["status"]) == (False, "deferred")
