"""Requests as people write them."""

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._engine.request import Request
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.errors import Refused
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.gpu import Gpu
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.host import DriverState, Host
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.selector import parse_selector
from ansible_collections.gpufleet.nvidia.plugins.module_utils._variables import value_of
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._options import as_variables

HOST = Host(
    driver=DriverState("ok"),
    gpus=(
        Gpu("0000:19:00.0", "2330", "16c1", 0, uuid="GPU-aa11", name="NVIDIA H100 80GB HBM3"),
        Gpu("0000:3b:00.0", "2342", "16eb", 1, uuid="GPU-aa22", name="NVIDIA GH200 480GB"),
        Gpu("0000:4c:00.0", "20b0", "134f", 2, uuid="GPU-bb33", name="NVIDIA A100-SXM4-40GB"),
    ),
)


def selected(value, device_ids=None):
    return [gpu.index for gpu in parse_selector(value, "gpus", device_ids).select(HOST)]


@pytest.mark.parametrize(
    ("value", "indices"),
    [
        *((value, [0, 1, 2]) for value in (None, "all", " ALL ", ["all"], "0-2", "0 - 2")),
        *((value, [0, 1]) for value in ([0, 1], "0,1", "0, 1", "[0, 1]", ["1", "0"], "1,0,1,", ["0,1"])),
        *((value, [1]) for value in (1, "1", "GPU-aa2", "gpu-AA22", "3b:00.0", "00000000:3B:00.0", "model:gh200")),
        *((value, [2]) for value in ("model:A100", "model: A100", {"model": "A100"})),
        *((value, []) for value in ("model:H200", "model:A10", [])),
    ],
)
def test_selectors(value, indices):
    assert selected(value) == indices


@pytest.mark.parametrize(
    "value", ["2330", 2330, "10DE:2330", "0x233010DE", 0x233010DE, "0x233010DE:0x16C110DE", "2330,ffff"]
)
def test_device_ids_narrow_a_selection(value):
    assert selected("all", value) == [0]
    assert selected("1-2", value) == []


def test_another_subsystem_does_not_match():
    assert selected("all", "0x233010DE:0x16C010DE") == []


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (3, "There is no GPU 3. This host's GPUs are: 0, 1, 2."),
        ("GPU-aa", "fits more than one GPU: GPU-aa11, GPU-aa22"),
        ("GPU-cc", "This host has: GPU-aa11, GPU-aa22, GPU-bb33"),
        ("0000:01:00.0", "This host has: 0000:19:00.0"),
        ("2-0", "Indices run upwards"),
        ("0-999999999", "from 0 to 255"),
        (1140.0, "PCI address that YAML misread"),
        (True, "Use all, an index"),
        (-1, "Use all, an index"),
        ("", "gpus is empty"),
        (list(range(300)), "the limit is 256"),
    ],
)
def test_bad_selectors(value, message):
    with pytest.raises(Refused) as refusal:
        selected(value)
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        *((off, False) for off in (False, "off", "False", "Disabled", "no", 0, " 0 ")),
        ("Enabled", True),
        (None, None),
        ("", None),
    ],
)
def test_off_is_not_unset(value, expected):
    assert value_of({"ecc_enabled": value}, "ecc_enabled") is expected
    if expected is not None:
        assert value_of({"mig_layout": [{"enabled": value}]}, "mig_layout")[0].enabled is expected


@pytest.mark.parametrize(
    "layout",
    [
        [{"gpus": "0,1", "profiles": {"1G.10GB": "2"}}],
        [{"gpus": "0-1", "profiles": {"MIG 1g.10gb": 2}, "enabled": "on"}],
        {"gpus": [0, 1], "profiles": {"1c.1g.10gb": 2}},
        '[{"gpus": [0, 1], "enabled": true, "profiles": {"1g.10gb": 2}}]',
        "[{'gpus': [0, 1], 'enabled': True, 'profiles': {'1g.10gb': 2}}]",
    ],
)
def test_spellings_of_a_layout_are_equal(layout):
    clean = [{"gpus": [0, 1], "profiles": {"1g.10gb": 2}}]
    assert value_of({"mig_layout": layout}, "mig_layout") == value_of({"mig_layout": clean}, "mig_layout")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ecc_enabled": "maybe"}, "gpu_ecc_enabled is 'maybe'. Use true or false"),
        ({"mig_layout": [{"profile": {}}]}, "entry 1 of gpu_mig_layout has the unknown key 'profile'. The keys are:"),
        ({"mig_layout": [{"gpus": 0}]}, "asks for nothing"),
        ({"mig_layout": "all-balanced"}, "Use a mapping with the keys gpus,"),
        ({"mig_layout": "[{gpus: 0}]"}, "not valid JSON"),
        ({"mig_layout": "[" * 200_000}, "longer than 100000 characters"),
        ({"mig_layout": [{"profiles": ["1g.10gb"]}]}, "Use a mapping of profile to count"),
        ({"mig_layout": [{"profiles": {"big": 1}}]}, "'big', which is not a MIG profile. Examples:"),
        ({"mig_layout": [{"profiles": {"1g": -1}}]}, "Use a whole number from 0 to 64"),
        ({"mig_layout": [{"profiles": {"1g": True}}]}, "Use a whole number from 0 to 64"),
        ({"mig_layout": [{"profiles": {"1g": 1}, "enabled": False}]}, "turns MIG off and also asks for instances"),
        ({"mig_layout": [{"enabled": True, "device_ids": 0x2330}]}, "converted from hexadecimal. Quote it."),
        ({"settings": [{"power_limit": "lots"}]}, "Use watts"),
        ({"settings": [{"locked_clocks": {"min": 1500, "max": 1200}}]}, "Use one clock in MHz"),
        ({"settings": [{"compute_mode": "exclusive"}]}, "Use one of: default, prohibited, exclusive_process."),
        ({"stop_services": ["--all"]}, "not a service's name"),
        ({"stop_services": ["nvidia*"]}, "not a service's name"),
        ({"batch_size": "1,25%"}, "Use a number of hosts"),
        ({"batch_size": 0}, "Use a number of hosts"),
        ({"platform": "gcp"}, "Use one of: lambda, aws, xe9680, generic."),
        ({"private_ip": "eth0"}, "Use an IP address"),
    ],
)
def test_bad_requests(options, message):
    with pytest.raises(Refused) as refusal:
        Request(as_variables(options))
    assert message in str(refusal.value)
