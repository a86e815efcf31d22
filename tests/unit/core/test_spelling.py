import re

import pytest
import yaml
from ansible_collections.gpufleet.nvidia.plugins.module_utils._change.model import REQUEST_OPTIONS
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._spelling import near_misses
from support.modules import PROJECT


def keys_of(variable):
    values = {}
    for path in PROJECT.glob("roles/gpu_request/vars/main/*.yml"):
        values |= yaml.safe_load(path.read_text())
    return dict.fromkeys(
        re.findall(
            r"^ *'?(\w+)'?:",
            values[variable] if isinstance(values[variable], str) else yaml.safe_dump(values[variable]),
            re.M,
        )
    )


OPTIONS = keys_of("gpu_request_options") | {
    "driver": keys_of("gpu_request_declared_driver"),
    **{group: keys_of(f"gpu_request_{group}") for group in ("handover", "drain", "benchmark")},
}


def test_the_role_passes_every_option_of_a_plan():
    assert OPTIONS.keys() == REQUEST_OPTIONS.keys() - {"runtime"}
    assert OPTIONS["driver"].keys() == REQUEST_OPTIONS["driver"]["options"].keys()


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("gpu_driver_verison", "gpu_driver_version"),
        ("gpu_ecc_enable", "gpu_ecc_enabled"),
        ("gpu_mig_layouts", "gpu_mig_layout"),
        ("gpu_allow_downgrade", "gpu_driver_allow_downgrade"),
        ("GPU_ALLOW_REBOOT", "gpu_allow_reboot"),
        ("gpu_override_driver_versio", "gpu_override_driver_version"),
    ],
)
def test_a_near_miss_is_named_with_its_fix(written, meant):
    assert near_misses([written], OPTIONS) == [
        f"{written} is not a variable of gpufleet.nvidia, and is ignored. Is it {meant}?"
    ]


def test_our_own_and_unrelated_variables_are_left_alone():
    specs = [
        yaml.safe_load(path.read_text())["argument_specs"] for path in PROJECT.glob("roles/*/meta/argument_specs.yml")
    ]
    ours = [name for spec in specs for entry in spec.values() for name in entry.get("options", {})]
    assert "gpu_drain_method" in ours
    assert near_misses([*ours, "gpu_count", "gpu_type", "gpu_model", "gpu_owner", "gpu_plan_result"], OPTIONS) == []
