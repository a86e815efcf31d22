import re
from datetime import UTC, datetime

import pytest
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._report.outcomes import counted_steps, outcome_of
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._report.page import render_page
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._report.prose import fold_gpus, fold_steps, name_hosts
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._report.speed import describe_change
from support.sample_results import series


@pytest.mark.parametrize(
    ("text", "folded"),
    [
        ("GPU 0 is hot. GPU 1 is hot. GPU 3 is hot. Cool it.", "Each of GPUs 0-1, 3 is hot. Cool it."),
        (
            "It waits, but GPU 0 is busy with a.py; GPU 1 is busy with a.py.",
            "It waits, but each of GPUs 0-1 is busy with a.py.",
        ),
        ("MIG has instances on GPU 0, GPU 1, GPU 2.", "MIG has instances on GPUs 0-2."),
        ("It failed on GPU 4. It failed on GPU 5.", "It failed on each of GPUs 4-5."),
    ],
)
def test_what_differs_only_in_the_gpu_is_said_once(text, folded):
    assert fold_gpus(text) == folded


@pytest.mark.parametrize(
    "text",
    [
        "GPU 0 is busy with a.py; GPU 1 is busy with a.py2.",
        "GPU 0 has 11 links. GPU 1 has 12 links.",
        "GPU 0 MIG 1 (1g.10gb) is slow. GPU 1 MIG 1 (1g.10gb) is slow.",
        "GPU 0000:19:00.0 is lost. GPU 0001:19:00.0 is lost.",
        "GPU 0 is slower than GPU 1. GPU 2 is slower than GPU 3.",
    ],
)
def test_what_differs_in_more_is_left_whole(text):
    assert fold_gpus(text) == text


def test_hosts_in_a_row_become_a_range():
    names = ["gpu-08.dc", "gpu-09.dc", "gpu-10.dc", "gpu-12.dc", "n9", "n10", "n11", "head", "x1", "x2"]
    assert name_hosts(names) == "gpu-[08:10].dc, gpu-12.dc, n[9:11], head, x1, x2"


@pytest.mark.parametrize(
    ("before", "after", "is_time", "words"),
    [
        ([100, 46, 46, 100, 100], [100] * 5, False, "compute is steadier: samples swung by 54%, and now by 0%."),
        ([100] * 5, [112] * 5, False, "compute is faster: the median gained 12%."),
        ([100] * 5, [125] * 5, True, "compute is slower: the median lost 20%."),
        ([100] * 5, [100.2] * 5, False, "The host is as fast and as steady as before."),
    ],
)
def test_a_change_of_speed_is_told_in_words(before, after, is_time, words):
    runs = {"before": before, "after": after}
    assert (
        describe_change(
            {when: [series(0, each, "compute") | {"higher_is_better": not is_time}] for when, each in runs.items()}
        )
        == words
    )


def test_steps_are_folded_only_where_each_gpus_order_stays():
    courses = {0: ["create"], 1: ["destroy", "create"], 2: ["create"]}
    steps = [{"resource": "mig", "target": f"GPU {gpu}", "summary": each} for gpu in courses for each in courses[gpu]]
    assert [f"{step['target']}: {step['summary']}" for step in fold_steps(steps)] == [
        "GPUs 0, 2: create",
        "GPU 1: destroy",
        "GPU 1: create",
    ]


def test_the_page_keeps_each_gpus_order_too():
    course = [("GPU 0", "create"), ("GPU 1", "destroy"), ("GPU 1", "create")]
    steps = [{"resource": "mig", "target": gpu, "summary": each, "interrupts": "none"} for gpu, each in course]
    outcome = outcome_of({"status": "would_change", "steps": steps})
    page = render_page({"a": outcome}, title="setup", check_mode=True, created=datetime.now(UTC))
    assert re.findall(r"<td>mig</td><td>(.*?)</td><td>(\w+)", page) == course


def test_one_slower_gpu_is_named():
    before = [series(index, [100] * 5, "compute") for index in range(3)]
    after = [*before[:2], series(2, [80] * 5, "compute")]
    assert describe_change({"before": before, "after": after}) == "compute is slower on GPU 2: its median lost 20%."


def test_the_side_effects_of_a_reboot_are_not_counted_as_reboots():
    steps = [{"resource": each} for each in ("driver", "driver", "reboot", "reboot", "reboot")]
    assert counted_steps(steps) == "driver (2 steps), reboot"
