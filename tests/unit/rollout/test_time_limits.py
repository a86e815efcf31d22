"""Ansible's task_timeout would cut off a drain, a reboot or an installation."""

import yaml
from support.modules import PROJECT

# These are included by a play that lifts the limit for all of its tasks.
UNDER_A_PLAY = {"accept_round.yml", "report.yml", "results.yml"}


def limited(node):
    if isinstance(node, list):
        return [name for each in node for name in limited(each)]
    if not isinstance(node, dict) or node.get("timeout") == 0:
        return []
    own = [node["name"]] if any(key.startswith("gpufleet.nvidia.") for key in node) else []
    return own + [name for key in ("tasks", "block", "rescue", "always") for name in limited(node.get(key))]


def test_no_task_of_the_collection_is_under_the_operators_time_limit():
    files = [*PROJECT.glob("roles/*/tasks/*.yml"), *PROJECT.glob("playbooks/**/*.yml")]
    found = {file for file in files if limited(yaml.safe_load(file.read_text()))}
    assert found == {PROJECT / "playbooks/tasks" / name for name in UNDER_A_PLAY}
