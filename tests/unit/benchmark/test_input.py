import re

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._benchmark.model.wanted import parse_benchmark
from ansible_collections.gpufleet.nvidia.plugins.module_utils._benchmark.rules.samples import find_samples
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.errors import GpufleetError, Refused

COMMAND = {"command": ["train", "-b", 256], "metric": "ips"}


def test_text_from_the_command_line_means_the_same():
    typed = {"command": '["train", "-b", "256"]', "metric": "ips\n", "tolerance": " 7.5 %", "higher_is_better": "No"}
    clean = {**COMMAND, "tolerance": 7.5, "higher_is_better": False, "baseline": "record"}
    assert parse_benchmark({**typed, "baseline": "Record", "samples": ""}) == parse_benchmark(clean)


def test_only_the_command_and_its_metric_make_another_workload():
    def workload(**changes):
        return parse_benchmark({**COMMAND, **changes}).workload

    assert workload(unit="images/s", tolerance=5, gpus=0) == workload()
    assert len({workload(), workload(metric="loss"), workload(command=["train"]), parse_benchmark({}).workload}) == 4


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"command": ["train"]}, "x_command and x_metric go together"),
        ({"metric": "ips"}, "go together"),
        ({**COMMAND, "command": "python3 train.py"}, "x_command is not a list"),
        ({**COMMAND, "command": "[python3, train.py]"}, "not valid JSON"),
        ({**COMMAND, "command": ["train", 1.10]}, "Argument 2 of x_command"),
        ({**COMMAND, "command": ["train", {"a": "b"}]}, "Quote it"),
        ({**COMMAND, "command": ["x"] * 257}, "the limit is 256"),
        ({**COMMAND, "metric": "ips: ([0-9"}, "not a regular expression"),
        ({**COMMAND, "metric": r"(\d+(\.\d+)?)"}, "has 2 groups"),
        ({"tolerance": 0.1}, "percentage from 1 to 100"),
        ({"unsteadiness": "nan"}, "percentage"),
        ({"samples": 4}, "from 5 to 1000"),
        ({"baseline": True}, "auto, compare, record, ignore"),
        ({"gpus": ""}, "x_gpus is empty"),
    ],
)
def test_bad_options_are_refused(options, words):
    with pytest.raises(Refused, match=words):
        parse_benchmark(options, "x_")


@pytest.mark.parametrize(
    ("line", "metric", "expected"),
    [
        ("Iteration: 2  train.loss : 6.93  train.total_ips : 2594.91 img/s", "train.total_ips", [2594.91]),
        ("train.total_ips : 2594.91 img/s", r"train\.total_ips : ([\d.]+)", [2594.91]),
        ('{"train.total_ips": 2.6e3, "x": 1}', "train.total_ips", [2600]),
        ("ips=\x1b[32m2,600.5\x1b[0m, ips=12, done", "ips", [2600.5, 12]),
        ("took 17 ms\n", r"\d+(?= ms$)", [17]),
        ("ips: None", "ips", []),
        ("ips: 2600,5", "ips", []),
    ],
)
def test_samples(line, metric, expected):
    assert list(find_samples([line], re.compile(metric))) == expected


@pytest.mark.parametrize(
    ("lines", "words"),
    [(["ips nan"], "caught 'nan'"), (["ips -3"], "caught '-3'"), (["ips 1"] * 10_001, "more than 10000")],
)
def test_output_that_gives_no_usable_series(lines, words):
    with pytest.raises(GpufleetError, match=words):
        find_samples(lines, re.compile(r"ips (\S+)"))
