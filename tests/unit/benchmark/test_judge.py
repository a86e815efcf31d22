import random

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._benchmark.model.series import (
    HOST_TO_DEVICE,
    Device,
    Metric,
    Series,
)
from ansible_collections.gpufleet.nvidia.plugins.module_utils._benchmark.rules.judge import (
    judge_baselines,
    judge_siblings,
    judge_steadiness,
)
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.gpu import Gpu, GpuSettings, Mode

SPEED, TIME = Metric("command", "images/s"), Metric("command", "ms", higher_is_better=False)


def series(*samples, metric=SPEED, index=0, **gpu):
    return Series(Device(Gpu(f"0000:0{index}:00.0", index=index, **{"device_id": "2330", **gpu})), metric, samples)


def steadiness(samples, metric=SPEED):
    (finding,) = judge_steadiness([series(*samples, metric=metric)], 20)
    return finding.status


@pytest.mark.parametrize(
    ("samples", "status"),
    [
        ([1200, 2600] * 10, "failure"),
        ([1200, 2600] * 2, "failure"),
        ([2600] * 16 + [1200] * 4, "failure"),
        ([1200] * 16 + [2600] * 4, "failure"),
        (range(1200, 2601, 100), "failure"),
        ([2600] * 17 + [3100, 3300, 3050], "pass"),
        ([2600] * 6 + [3400] * 4, "pass"),
        ([267, *[2600] * 8], "pass"),
        ([2600], "warning"),
    ],
)
def test_steadiness(samples, status):
    assert steadiness(samples) == status
    assert steadiness([1 / sample for sample in samples], TIME) == status


def test_noisy_swings_fail_and_noisy_peaks_pass():
    chance = random.Random(7)
    for _ in range(200):
        count = chance.randint(30, 200)
        swinging = [chance.uniform(1200, 2600) for _ in range(count)]
        holding = [chance.gauss(2600, 40) for _ in range(count)] + [chance.uniform(3000, 3600) for _ in range(6)]
        assert (steadiness(swinging), steadiness(holding)) == ("failure", "pass")


@pytest.mark.parametrize(
    ("median", "metric", "status"),
    [
        (900, SPEED, "pass"),
        (899, SPEED, "failure"),
        (5000, SPEED, "pass"),
        (1200, TIME, "failure"),
        (500, TIME, "pass"),
        (850, HOST_TO_DEVICE, "pass"),
        (790, HOST_TO_DEVICE, "failure"),
    ],
)
def test_against_a_baseline_of_1000(median, metric, status):
    assert [finding.status for finding in judge_baselines([(series(median, metric=metric), 1000)], 10)] == [status]


def laggards(*measured, locked=None):
    return [(each.target, each.status) for each in judge_siblings(measured, 10, locked or {}) if each.status != "pass"]


@pytest.mark.parametrize(
    ("medians", "slow"),
    [([100, 97, 103, 80], [3]), ([50, 100], [0]), ([100, 100, 50, 50], [2, 3]), ([100, 100, 100, 150], [])],
)
def test_siblings(medians, slow):
    measured = [series(median, index=index) for index, median in enumerate(medians)]
    assert laggards(*measured) == [(f"GPU {index}", "failure") for index in slow]


@pytest.mark.parametrize(
    "other", [{"device_id": "1eb8"}, {"ecc": Mode(True)}, {"settings": GpuSettings(power_limit=200)}]
)
def test_gpus_that_have_reason_to_differ_are_not_siblings(other):
    assert laggards(series(100), series(50, index=1, **other)) == []


def test_nor_are_those_with_other_locked_clocks():
    assert laggards(series(100), series(50, index=1), locked={"0000:01:00.0": (900, 900)}) == []


def test_uneven_wiring_is_only_a_warning():
    measured = (series(median, metric=HOST_TO_DEVICE, index=index) for index, median in enumerate((24, 12)))
    assert laggards(*measured) == [("GPU 1", "warning")]
