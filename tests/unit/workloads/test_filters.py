import copy
import re

import pytest
from ansible.errors import AnsibleFilterError
from ansible_collections.gpufleet.nvidia.plugins.filter import devices as plugin
from support.fleet import FleetFixture
from support.mig import split
from support.modules import facts
from support.workloads import live

FILTERS = plugin.FilterModule().filters()


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """A T4, an A100 in two, an A100 with a shared instance, one with MIG on and empty, and one whole."""
    fleet = FleetFixture(tmp_path_factory.mktemp("fleet"))
    host = fleet.light("a=generic,gpus=t4+a100-80gb*4")
    split(host, 1, "2g.20gb@0", "1g.10gb@2")
    split(host, 2)
    host.run("nvidia-smi", "mig", "-i", 2, "-cgi", "3g.40gb", check=True)
    host.run("nvidia-smi", "mig", "-i", 2, "-cci", "0,0", check=True)
    split(host, 3)
    found = facts(host), live(host)
    fleet.down()
    return found


def on_driver(nvidia, version):
    return {**nvidia, "driver": {**nvidia["driver"], "loaded": version}}


def names(nvidia, value):
    return [device["cdi_name"].partition("=")[2] for device in FILTERS["visible_devices"](nvidia, value)]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        *((value, ["0", "1:0", "1:1", "2:0", "2:1", "4"]) for value in ("all", " ALL ", "nvidia.com/gpu=all")),
        *((value, []) for value in ("none", "void", "", " ", None, [], "-1", -1, "NoDevFiles")),
        *((value, ["4", "0"]) for value in ("4,0", "4, 0,", [4, "0"], "[4, 0]", '"device=4,0"', "4,0,4")),
        (0, ["0"]),
        *((value, ["1:0"]) for value in ("2g", "2G.20gb ")),
        ("1g.10gb,2g,0", ["1:1", "1:0", "0"]),
        *((value, ["2:0", "2:1"]) for value in ("1c.3g", "1c.3g.40gb")),
        ("1", ["1:0", "1:1"]),
        ("2:1,1:0", ["2:1", "1:0"]),
        (["nvidia.com/gpu=1:1", "nvidia.com/gpu=mig2:0", "nvidia.com/gpu=gpu4"], ["1:1", "2:0", "4"]),
    ],
)
def test_each_spelling_of_a_selection(mixed, value, expected):
    assert names(mixed[0], value) == expected


def test_every_device_is_found_by_its_uuid_and_by_a_prefix(mixed):
    nvidia, uuids = mixed
    for name in names(nvidia, "all"):
        uuid = uuids[name]
        for value in (uuid, uuid[:14], uuid.upper(), f"nvidia.com/gpu={uuid}"):
            assert names(nvidia, value) == [name]


def test_mig_devices_have_their_parents_and_answer_to_the_older_uuid(mixed):
    nvidia, _uuids = mixed
    found = FILTERS["visible_devices"](nvidia, "1,4")
    assert [(device["gpu"], device["profile"]) for device in found] == [(1, "2g.20gb"), (1, "1g.10gb"), (4, None)]
    shared = nvidia["gpus"][2]
    assert names(nvidia, f"MIG-{shared['uuid']}/{shared['mig']['instances'][0]['id']}/1") == ["2:1"]


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("0,7", "'7': the host's GPUs are 0, 1, 2, 3, 4"),
        ("0:0", "'0:0': GPU 0 has MIG off"),
        ("1:5", "'1:5': GPU 1 has MIG on, with only the devices 1:0, 1:1"),
        ("3", "'3': GPU 3 has MIG on, with no instance"),
        (60, "YAML reads an unquoted 1:0 as 60"),
        ("0,none", "'none': it means no device"),
        ("MIG-00000000-0000", "'MIG-00000000-0000': no device has such a UUID"),
        ("0 1", "'0 1': it is not a device's name"),
        ("amd.com/gpu=0", "'amd.com/gpu=0': it is not a device's name"),
        (True, "'True': it is not a device's name"),
        pytest.param("0," * 1025, "the limit is 1024", id="too many"),
    ],
)
def test_what_cannot_be_resolved_is_named(mixed, value, message):
    with pytest.raises(AnsibleFilterError, match=re.escape(message)):
        names(mixed[0], value)


def test_a_prefix_of_two_uuids_is_an_error(mixed):
    nvidia = copy.deepcopy(mixed[0])
    nvidia["gpus"][0]["uuid"], nvidia["gpus"][4]["uuid"] = "GPU-ab01", "GPU-ab02"
    with pytest.raises(AnsibleFilterError, match="the start of 2 UUIDs"):
        names(nvidia, "GPU-ab")


@pytest.mark.parametrize("name", FILTERS)
def test_input_that_is_not_the_facts_is_named(mixed, name):
    with pytest.raises(AnsibleFilterError, match=r"must be ansible_facts\.nvidia"):
        FILTERS[name](mixed[0]["devices"])


def test_values_are_uuids_since_cuda_orders_a_mixed_host_by_speed(mixed):
    nvidia, uuids = mixed
    assert FILTERS["cuda_visible_devices"](nvidia, 4) == uuids["4"]
    assert FILTERS["nvidia_visible_devices"](nvidia, "4,1:1") == f"{uuids['4']},{uuids['1:1']}"
    assert FILTERS["cdi_devices"](nvidia, "1:1") == [f"nvidia.com/gpu={uuids['1:1']}"]


def test_values_for_no_device(mixed):
    assert FILTERS["cuda_visible_devices"](mixed[0], "none") == ""
    assert [FILTERS["nvidia_visible_devices"](mixed[0], value) for value in ("none", "void", "")] == [
        "none",
        "void",
        "void",
    ]


@pytest.mark.parametrize(
    ("value", "before_570", "from_570"), [("0,4", 2, 2), ("1", 1, 2), ("2", 1, 1), ("all", 1, 5), ("none", 0, 0)]
)
def test_how_many_devices_one_process_sees_depends_on_the_branch(mixed, value, before_570, from_570):
    counts = [FILTERS["cuda_device_count"](on_driver(mixed[0], each), value) for each in ("565.57.01", "570.26")]
    assert counts == [before_570, from_570]


def test_a_joined_list_that_one_process_cannot_use_is_warned_of(mixed, monkeypatch):
    warnings = []
    monkeypatch.setattr(plugin.Display(), "warning", warnings.append)
    FILTERS["cuda_visible_devices"](mixed[0], "1")
    assert warnings == []
    FILTERS["cuda_visible_devices"](on_driver(mixed[0], "525.60.13"), "1")
    assert ["sees only 1 of these 2" in warning for warning in warnings] == [True]


def test_a_lost_gpu_and_a_broken_driver_are_named(fleet):
    host = fleet.light("a=generic,gpus=t4*2")
    host.inject("lost", gpu=1)
    with pytest.raises(AnsibleFilterError, match=r"Cannot resolve '1'.*does not answer for 0000:"):
        names(facts(host), "0,1")
    host.inject("unloaded")
    for name, arguments in (("visible_devices", [0]), ("slurm_gres", [])):
        with pytest.raises(AnsibleFilterError, match="module is not loaded"):
            FILTERS[name](facts(host), *arguments)


@pytest.mark.parametrize("profile", ["3g", "4g", "1g.20gb", "1g.10gb+me"])
def test_a_profile_that_no_device_has_is_an_error_that_lists_the_others(mixed, profile):
    with pytest.raises(AnsibleFilterError, match=re.escape("MIG devices are 1c.3g.40gb, 1g.10gb, 2g.20gb.")):
        names(mixed[0], profile)
