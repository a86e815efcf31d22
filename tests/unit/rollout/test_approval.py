"""What a plan's fingerprint covers."""

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._variables import VARIABLES
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._rollout.approval import fingerprint, why_not_approved

PLAN = {"status": "would_change", "verb": "setup", "steps": [{"resource": "mig", "summary": "turn MIG on"}]}
MAY_DIFFER = {"report_dir", "export_dir", "hosts", "approved_plan", "fail_on", "mig_parted_file", "drain_kubeconfig"}
MAY_DIFFER |= {"snapshot_dir"}


def refusal(then, now, plan=PLAN):
    return why_not_approved("h", fingerprint(plan, now), {"h": fingerprint(PLAN, then)})


@pytest.mark.parametrize("name", VARIABLES)
def test_every_variable_is_covered_unless_it_is_known_to_be_harmless(name):
    why = refusal({}, {name: __file__})
    assert why is None if name in MAY_DIFFER else f"approved, in gpu_{name}. Make" in why


@pytest.mark.parametrize(
    ("name", "one", "other", "different"),
    [
        ("allow_reboot", True, " Yes", False),
        ("allow_reload", None, "off", "on"),
        ("batch_size", None, "25 %", "26%"),
        ("batch_size", 4, "4", "4%"),
        ("health_ignore", ["xid", "ecc"], "ECC, xid", "xid"),
        ("health_ignore", None, [], "xid"),
        ("stop_services", ["a", "b"], '["b", "a"]', "a, b, c"),
        ("benchmark_tolerance", None, "10.0 %", 11),
        ("benchmark_samples", None, "20", 5),
        ("expected_gpus", 8, "8", 7),
        ("ecc_gpus", [0, 1], "0-1", "0-2"),
        ("mig_layout", [{"profiles": {"1g": 2}}], '[{"profiles": {"1g": "2"}}]', [{"profiles": {"1g": 3}}]),
        ("driver_module_options", {"a": 1}, '{"a": "1"}', {}),
    ],
)
def test_a_value_counts_by_its_meaning(name, one, other, different):
    assert refusal({} if one is None else {name: one}, {name: other}) is None
    assert f"gpu_{name}" in refusal({name: other}, {name: different})


@pytest.mark.parametrize("name", [name for name, row in VARIABLES.items() if row.secret])
def test_a_secret_cannot_be_guessed_from_it(name):
    assert fingerprint(PLAN, {name: "hunter2"}) == fingerprint(PLAN, {name: ["another", "secret"]})


def test_a_task_file_counts_by_its_contents(tmp_path):
    for name, text in (("one", "[]"), ("moved", "[]"), ("edited", "[{}]")):
        (tmp_path / name).write_text(text)
    then = {"tasks_after": str(tmp_path / "one")}
    assert refusal(then, {"tasks_after": str(tmp_path / "moved")}) is None
    assert "gpu_tasks_after" in refusal(then, {"tasks_after": str(tmp_path / "edited")})


def test_the_refusal_names_all_that_differs_and_guesses_nothing():
    why = refusal({"benchmark_gate": True, "allow_reboot": True}, {"allow_reboot": True}, PLAN | {"steps": []})
    assert "approved, in its steps, gpu_benchmark_gate. " in why
    assert "since it was approved. " in why_not_approved("h", fingerprint(PLAN, {}), {"h": "0123456789abcdef"})
