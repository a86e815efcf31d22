"""Which hosts fail a run, and how the report shows why a host is out of service."""

import json
from xml.etree import ElementTree

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.verb import Verb
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._report.outcomes import outcome_of
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._report.publish import publish
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._rollout.closing import outcome_of_turn
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._rollout.ending import conclude

SICK = "sick, and not held on purpose"
CLAIM = {"kind": "sickness", "owner": "health", "reason": "GPU 0 has <Xid 79>", "since": 86_400}


@pytest.mark.parametrize(
    ("outcome", "fail_on", "why"),
    [
        ({"status": "held"}, [], None),
        ({"status": "held"}, ["held"], "held, which gpu_fail_on names"),
        ({"status": "ok"}, ["held"], None),
        ({"status": "held", "sick": True}, [], SICK),
        ({"status": "changed", "sick": True}, [], SICK),
        ({"status": "unreachable", "sick": True}, [], "unreachable"),
    ],
)
@pytest.mark.parametrize("verb", [Verb.SETUP, Verb.AUDIT, Verb.BENCHMARK, Verb.ACCEPT])
def test_a_sick_host_fails_every_playbook_and_keeps_its_status(verb, outcome, fail_on, why):
    entries, failing = conclude({"h": outcome}, verb, {"h": fail_on}, check_mode=False)
    assert (entries["h"]["status"], failing.get("h")) == (outcome["status"], why)


def test_the_plan_to_repair_a_sick_host_passes_so_that_it_can_be_approved():
    assert conclude({"h": {"status": "would_change", "sick": True}}, Verb.REPAIR, {}, check_mode=True)[1] == {}


@pytest.mark.parametrize(
    ("verb", "check_mode", "failing"),
    [(Verb.SETUP, False, {"h": "not_started"}), (Verb.SETUP, True, {}), (Verb.AUDIT, False, {})],
)
def test_a_real_run_does_not_pass_with_a_host_that_never_had_its_turn(verb, check_mode, failing):
    assert conclude({"h": {"status": "would_change"}}, verb, {}, check_mode=check_mode)[1] == failing


@pytest.mark.parametrize(
    ("seen", "claims"), [({"status": "not_started"}, [CLAIM]), ({"status": "held", "claims": []}, [])]
)
def test_a_turn_leaves_the_planned_claims_unless_the_host_says_otherwise(seen, claims):
    plan = {"verb": "repair", "warnings": [], "claims": [CLAIM], "sick": True}
    outcome = outcome_of_turn(plan, seen | {"msg": ""}, [])
    assert (outcome["claims"], outcome["sick"]) == (claims, bool(claims))


def test_every_form_of_the_report_has_the_claims(tmp_path, capsys):
    silent = {"status": "held", "claims": [CLAIM], "sick": True}
    said = {"status": "held", "claims": [CLAIM], "msg": f"Held: {CLAIM['reason']}."}
    outcomes = {"silent": outcome_of(silent), "said": outcome_of(said)}
    result = publish(outcomes, "setup", str(tmp_path), check_mode=False, diff=False)
    table = " ".join(capsys.readouterr().out.split())
    assert (f"[{SICK}] [out of service: {CLAIM['reason']}]" in table, table.count("out of service")) == (True, 1)
    assert result["unmet"] == {"silent": SICK}
    for document in (
        result["ansible_stats"]["data"]["gpufleet_result"],
        json.loads((tmp_path / "report.json").read_text()),
    ):
        assert silent.items() <= document["hosts"]["silent"].items()
    (failure,) = ElementTree.parse(tmp_path / "junit.xml").iter("failure")
    assert failure.get("message") == f"{SICK}. [out of service: {CLAIM['reason']}]"
    page = (tmp_path / "report.html").read_text()
    assert "1 of 2 hosts needs attention" in page
    assert "<td>health, since 1970-01-02 00:00 UTC</td><td>GPU 0 has &lt;Xid 79&gt;</td>" in page
