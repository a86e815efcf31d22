import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.model.advice import RESET
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.model.finding import Finding, explained
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.rules.causes import with_one_advice_for_each_cause
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._report.causes import causes_of
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._report.outcomes import outcome_of
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._report.prose import fold_gpus
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._report.service import describe_service
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._report.timeline import duration, rollout_of
from support.sample_results import finding, gpu, host, result


def test_checks_that_could_not_run_for_one_reason_are_one_cause_and_other_faults_stay_apart():
    unread = [
        finding(
            "warning",
            check,
            f"The {check} check could not run on GPU {index}: no permission.",
            "Be root.",
            f"GPU {index}",
        )
        for check in ("ecc", "sram", "pcie")
        for index in (0, 1)
    ]
    alike = [finding("warning", "peers", text, "Run gpu_setup.") for text in ("ECC differs.", "MIG differs.")]
    failed = [
        finding("failure", "ecc", f"GPU {index} has {index} errors.", "Reset.", f"GPU {index}") for index in (2, 3)
    ]
    assert [each["message"] for each in causes_of(outcome_of(result(findings=[*unread, *alike, *failed])))] == [
        "GPU 2 has 2 errors.",
        "GPU 3 has 3 errors.",
        "3 checks could not run on each of GPUs 0-1: no permission.",
        "ECC differs.",
        "MIG differs.",
    ]


def test_each_advice_follows_the_faults_that_it_is_for():
    faults = {1: ("has errors", RESET.text), 2: ("is worn", "Replace it."), 3: ("has errors", RESET.text)}
    found = [
        Finding("ecc", f"GPU {n}", "failure", f"GPU {n} {words}.", advice) for n, (words, advice) in faults.items()
    ]
    assert fold_gpus(explained(found)) == f"Each of GPUs 1, 3 has errors. {RESET.text} GPU 2 is worn. Replace it."


def test_gpu_repair_is_advised_only_where_it_would_act():
    pending = Finding("row_remapping", "GPU 0", "warning", "It waits.", *RESET)
    (alone,) = with_one_advice_for_each_cause([pending])
    beside, _failure = with_one_advice_for_each_cause([pending, Finding("ecc", "GPU 0", "failure", "Errors.", *RESET)])
    assert [each.advice.split()[0] for each in (alone, beside)] == ["gpu_maintain", "gpu_repair"]


@pytest.mark.parametrize(
    ("status", "takes_jobs", "words"),
    [
        ("ok", True, ""),
        ("ok", None, ""),
        ("unhealthy", True, "still takes jobs"),
        ("unhealthy", None, "may still take jobs"),
        ("ok", False, "takes no jobs, taken out by alice at 1970-01-02 00:00 UTC: bad fan"),
    ],
)
def test_a_row_says_whether_the_host_takes_jobs(status, takes_jobs, words):
    service = {"takes_jobs": takes_jobs, "out_by": "alice", "reason": "bad fan", "since": 86_400}
    assert describe_service(outcome_of(result(status, service=service))) == words


def test_gpu_hours_count_each_gpu_while_it_is_out():
    turns = {
        "back": ({"queued": 0, "draining": 0, "out": 900, "back": 2700, "soaking": 2700, "ended": 3600}, 8),
        "stays": ({"queued": 0, "out": 3600, "ended": 4000}, 2),
        "given back": ({"queued": 0, "draining": 3600, "back": 7200, "ended": 7200}, 1),
        "never": ({"queued": 0, "ended": 7200}, 8),
        "was out": ({"queued": 0, "draining": 0, "out": 60, "ended": 7200, "was_out": True}, 8),
    }
    outcomes = {
        name: outcome_of(result(timeline=moments, host=host([gpu(index) for index in range(gpus)])))
        for name, (moments, gpus) in turns.items()
    }
    rollout = rollout_of(outcomes)
    assert {lane.name: (lane.gpu_hours("out"), lane.stays_out) for lane in rollout.lanes} == {
        "back": (4, False),
        "stays": (2, True),
        "given back": (0, False),
        "never": (0, False),
        "was out": (0, True),
    }
    assert rollout.cost == "The rollout took 2 h. It cost 6.0 GPU-hours, and up to 3.0 more while hosts drained."
    assert rollout_of({"never": outcomes["never"]}) is None
    assert [duration(each) for each in (0, 59.6, 3601, 90_000)] == ["0 s", "1 min", "1 h", "1 d 1 h"]
