"""The table of variables, and what is made from it."""

import re

import pytest
import yaml
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible_collections.gpufleet.nvidia.plugins.module_utils._engine.request import Request
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.errors import Refused
from ansible_collections.gpufleet.nvidia.plugins.module_utils._secrets import masked
from ansible_collections.gpufleet.nvidia.plugins.module_utils._variables import GROUPS, TAGS, VARIABLES, value_of
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._declared import (
    chosen_tags,
    near_misses,
    read_declared,
    without_effect,
)
from support.modules import PROJECT

SPECS = {
    name: option
    for path in PROJECT.glob("roles/*/meta/argument_specs.yml")
    for name, option in yaml.safe_load(path.read_text())["argument_specs"]["main"]["options"].items()
}


def read(**variables):
    return read_declared(VARIABLES, variables, variables.get, str)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("gpu_driver_verison", "gpu_driver_version"),
        ("gpu_ecc_enable", "gpu_ecc_enabled"),
        ("gpu_mig_layouts", "gpu_mig_layout"),
        ("gpu_allow_downgrade", "gpu_driver_allow_downgrade"),
        ("GPU_ALLOW_REBOOT", "gpu_allow_reboot"),
        ("gpu_override_driver_versio", "gpu_override_driver_version"),
        ("gpu_ecc", "gpu_ecc_enabled"),
        ("gpu_drain", "gpu_drain_method"),
        ("gpu_mig", "gpu_mig_layout"),
        ("gpu_driver", "gpu_driver_version"),
        ("gpu_reboot", "gpu_allow_reboot"),
    ],
)
def test_a_near_miss_is_named_with_its_fix(written, meant):
    assert list(near_misses([written])) == [
        f"{written} is not a variable of gpufleet.nvidia, and is ignored. Is it {meant}?"
    ]


def test_our_own_and_unrelated_variables_are_left_alone():
    theirs = ["gpu_count", "gpu_type", "gpu_model", "gpu_owner", "gpu_plan_result", "gpu_lambda_private_ip"]
    assert list(near_misses([*SPECS, *theirs])) == []


def test_every_variable_of_a_setup_belongs_to_a_role_and_each_has_a_default_that_parses():
    of_playbooks = {row.name for group in ("maintain", "accept", "playbooks") for row in GROUPS[group]}
    assert SPECS.keys() == {f"gpu_{name}" for name in VARIABLES.keys() - of_playbooks}
    assert (value_of({}, "batch_size"), value_of({}, "timeout")) == ("25%", 120)
    for name in VARIABLES:
        value_of({}, name)


def test_every_variable_that_the_manual_names_exists():
    text = "".join(path.read_text() for path in (*PROJECT.glob("docs/**/*.md"), *PROJECT.glob("inventories/**/*.yml")))
    named = set(re.findall(r"^ *gpu_(\w+):", text, re.M))
    assert len(named) > 10
    assert named - VARIABLES.keys() == set()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("gpu_ecc_enabled", "Disabled"),
        ("gpu_allow_reboot", True),
        ("gpu_allow_reload", ""),
        ("gpu_backend", "NVML"),
        ("gpu_timeout", "30"),
        ("gpu_driver_version", 580),
        ("gpu_stop_services", '["nvsm", "nvidia-dcgm"]'),
        ("gpu_settings", {"power_limit": 300}),
        ("gpu_ecc_gpus", {"model": "T4"}),
        ("gpu_slurm_types", '{"h100": "big"}'),
        ("gpu_benchmark_tolerance", "10%"),
        ("gpu_drain_command", "badmin hclose {node}"),
        ("gpu_batch_size", 4),
    ],
)
def test_a_roles_types_take_what_the_parsers_take(name, value):
    spec = {key: each for key, each in SPECS[name].items() if key != "description"}
    assert ArgumentSpecValidator({name: spec}).validate({name: value}).error_messages == []


def test_only_what_may_be_a_list_or_a_mapping_is_untyped():
    untyped = {name for name, option in SPECS.items() if option["type"] == "raw"}
    assert untyped == {"gpu_mig_layout", "gpu_settings", "gpu_ecc_gpus", "gpu_benchmark_gpus"}


def test_an_override_counts_only_if_it_says_something():
    assert read(gpu_timeout=5, gpu_override_timeout=" ", gpu_batch_size=1, gpu_override_batch_size="2") == {
        "timeout": 5,
        "batch_size": "2",
    }


@pytest.mark.parametrize(
    ("variables", "named"),
    [
        ({"gpu_mig_parted_label": "all-1g"}, "gpu_mig_parted_file is not"),
        ({"gpu_mig_layout": [{"gpus": None, "enabled": False}]}, "gpus in entry 1 of gpu_mig_layout is empty"),
        (
            {"gpu_mig_layout": [{"device_ids": "", "enabled": False}]},
            "device_ids in entry 1 of gpu_mig_layout is empty",
        ),
        ({"gpu_settings": [{"gpus": None, "power_limit": 300}]}, "gpus in entry 1 of gpu_settings is empty"),
        ({"gpu_ecc_enabled": False, "gpu_ecc_gpus": None}, "gpu_ecc_gpus is empty"),
        ({"gpu_benchmark_gpus": None}, "gpu_benchmark_gpus is empty"),
    ],
)
def test_what_could_be_ignored_or_read_as_all_gpus_is_refused(variables, named):
    with pytest.raises(Refused, match=named):
        Request(read(**variables))


def test_a_variable_that_needs_another_says_so():
    assert list(without_effect(read(gpu_ecc_gpus=0, gpu_drain_node="n1", gpu_drain_method="slurm"))) == [
        "gpu_ecc_gpus has no effect without gpu_ecc_enabled."
    ]


@pytest.mark.parametrize(
    ("run", "skipped", "inherited", "chosen"),
    [
        (["all"], [], [], TAGS),
        (["mig", "nginx"], [], [], ("mig",)),
        (["all"], ["driver", "workloads"], [], ("ecc", "mig", "settings", "stack")),
        (["gpu"], [], ["gpu"], TAGS),
        (["nginx"], [], ["gpu"], ()),
        (["all"], [], ["never", "gpu"], ()),
    ],
)
def test_tags_choose_resources(run, skipped, inherited, chosen):
    assert tuple(chosen_tags(run, skipped, ["always", *inherited])) == chosen


@pytest.mark.parametrize(("run", "skipped"), [(["drivers"], []), (["all"], TAGS), (["mig"], ["mig"])])
def test_tags_that_choose_nothing_are_refused(run, skipped):
    with pytest.raises(Refused, match="select nothing"):
        chosen_tags(run, skipped, ["always"])


def test_secrets_are_masked_in_prose_alone():
    declared = {"driver_proxy": "http://me:hunter22@proxy", "drain_environment": '{"NODE": "gpu-node-1", "DEBUG": 1}'}
    reply = {"msg": "407 for hunter22 on gpu-node-1, try 1", "node": "gpu-node-1", "warnings": ["hunter22"]}
    assert masked(reply, declared) == {
        "msg": "407 for ******** on ********, try 1",
        "node": "gpu-node-1",
        "warnings": ["********"],
    }
