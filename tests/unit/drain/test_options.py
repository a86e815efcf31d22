import re

import pytest
import yaml
from ansible_collections.gpufleet.nvidia.plugins.module_utils._drain.model.node import HOLD_PREFIX, REASON
from ansible_collections.gpufleet.nvidia.plugins.module_utils._drain.model.wanted import parse_drain
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.errors import Refused
from support.modules import PROJECT

COMMANDS = {"method": "command", "command": ["close"], "resume_command": ["open"], "status_command": ["show"]}


@pytest.mark.parametrize("method", [None, "", "  "])
def test_no_method_means_no_drain(method):
    assert parse_drain({"method": method, "node": "", "state": "resumed"}) is None
    with pytest.raises(Refused, match="gpu_drain_node is set, and gpu_drain_method is not"):
        parse_drain({"method": method, "node": "n1"})


def test_values_may_be_typed_as_text():
    wanted = parse_drain({"method": " Kubernetes\n", "evict": "yes", "node": 17, "environment": '{"PORT": 1}'})
    assert (wanted.method, wanted.evict, wanted.node, wanted.environment) == ("kubernetes", True, "17", {"PORT": "1"})


@pytest.mark.parametrize(
    "command",
    [["close", "-C", "a, b", "{node}"], '["close", "-C", "a, b", "{node}"]', "close -C 'a, b' {node}\n"],
)
def test_a_command_is_a_list_or_its_text(command):
    assert parse_drain(COMMANDS | {"command": command}).commands.drain == ("close", "-C", "a, b", "{node}")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"method": "lsf"}, "slurm, kubernetes, command"),
        ({"node": "gpu[1-4]"}, "one node"),
        ({"node": "a,b"}, "one node"),
        ({"node": "--all"}, "one node"),
        ({"evict": "maybe"}, "gpu_drain_evict"),
        ({"become": "root"}, "gpu_drain_become"),
        ({"delegate": ["a", "b"]}, "gpu_drain_delegate"),
        ({"environment": "PATH=/bin"}, "gpu_drain_environment"),
        ({"resume_command": None, "status_command": []}, "needs gpu_drain_resume_command and gpu_drain_status_command"),
        ({"command": yaml.safe_load("[close, {node}]")}, "Put it in quotes"),
        ({"command": "show {node} | grep closed"}, "no shell runs it"),
        ({"command": "close 'a"}, "No closing quotation"),
        ({"status_pattern": "closed("}, "not a regular expression"),
    ],
)
def test_bad_input_is_refused_with_its_cause(change, cause):
    with pytest.raises(Refused, match=cause):
        parse_drain(COMMANDS | change)


def test_the_documented_lsf_example_is_accepted():
    blocks = re.findall(r"```yaml\n(.*?)```", (PROJECT / "docs/reference/drain.md").read_text(), re.S)
    (example,) = [yaml.safe_load(block) for block in blocks if "badmin" in block]
    commands = parse_drain({key.removeprefix("gpu_drain_"): value for key, value in example.items()}).commands
    assert ("{reason}" in commands.drain, all(map(commands.owner_pattern.search, (REASON, HOLD_PREFIX)))) == (
        True,
        True,
    )
