import re

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.errors import Refused
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.workloads.model.wanted import parse_handover


@pytest.mark.parametrize(
    "options",
    [
        {"environment_enabled": None, "slurm_gres_conf": "", "containers_enabled": " "},
        {"containers_runtimes": [], "slurm_types": {}, "pytorch_environments": "[]"},
        {"containers_remove_stale_cdi": "false", "driver_version": "580", "proxy": "http://proxy.example:3128"},
    ],
)
def test_empty_values_ask_for_nothing(options):
    assert parse_handover(options) is None


def test_text_from_the_command_line_means_the_same_as_yaml():
    typed = {
        "environment_enabled": "yes",
        "containers_runtimes": "Docker, podman",
        "containers_toolkit_version": "1.20.1-1",
        "slurm_types": '{"H100": "big"}',
        "pytorch_environments": "/opt/a/,/opt/b",
    }
    clean = {
        "environment_enabled": True,
        "containers_runtimes": ["docker", "podman"],
        "containers_toolkit_version": "1.20.1",
        "slurm_types": {"h100": "big"},
        "pytorch_environments": ["/opt/a", "/opt/b"],
    }
    assert parse_handover(typed) == parse_handover(clean)
    assert set(parse_handover(clean).files) == {"environment", "cdi", "slurm"}


def test_false_wins_over_a_parts_other_options():
    wanted = parse_handover({"containers_enabled": "false", "containers_runtimes": ["docker"]})
    assert (wanted.files, wanted.containers) == ({"cdi": None}, None)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("environment_enabled", "maybe", "Use true or false"),
        ("containers_runtimes", "crio", "Use one of: docker, containerd, podman"),
        ("containers_toolkit_version", 1.2, "Use all three numbers"),
        ("slurm_gres_conf", "gres.conf", "Use an absolute path"),
        ("slurm_gres_conf", "/etc/a\nb", "Use an absolute path"),
        ("slurm_types", "h100", "Use a mapping"),
        ("slurm_types", {"h100": "x File=/dev/null"}, "Use up to 64 letters"),
        ("slurm_types", {"h100": "80g"}, "do not read as a number"),
        ("pytorch_environments", ["~/venv"], "Use an absolute path"),
        ("pytorch_environments", [f"/v{number}" for number in range(33)], "the limit is 32"),
    ],
)
def test_bad_input_names_the_variable(name, value, message):
    with pytest.raises(Refused, match=f"gpu_{name}.*{re.escape(message)}"):
        parse_handover({name: value})
