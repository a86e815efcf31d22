"""What `mig` makes of a layout on healthy GPUs."""

import json
from collections import Counter

import pytest
from support.data import data_path
from support.mig import BALANCED, BALANCED_PLACED, devices, modes, placed, split

H100 = "h=generic,gpus=h100-80gb-sxm"


@pytest.mark.parametrize(("driver", "provisional"), [("570.172.08", True), ("580.178.04", False)])
def test_a_plan_then_the_change_then_nothing(fleet, mig, driver, provisional):
    host = fleet.light(f"{H100}*3,driver={driver}")
    layout = ({"gpus": [0, 1], "profiles": BALANCED}, {"gpus": "all", "enabled": False})
    planned = mig(host, *layout, check=True, diff=True)
    assert (planned["changed"], planned["provisional"], host.log()) == (True, provisional, [])
    assert planned["diff"]["before"] == "GPU 0: MIG off\nGPU 1: MIG off\n"
    done = mig(host, *layout)
    assert sorted(map(str, done["steps"])) == sorted(map(str, planned["steps"]))
    assert [placed(host, gpu) for gpu in range(3)] == [BALANCED_PLACED, BALANCED_PLACED, []]
    assert len(devices(host)) == 8
    writes = len(host.log())
    assert (mig(host, *layout)["changed"], len(host.log())) == (False, writes)


def test_any_order_of_the_profiles_gives_one_result(fleet, mig):
    hosts = fleet.light("a=generic", "b=generic")
    profiles = {"1g.5gb": 2, "2g.10gb": 1, "3g.20gb": 1}
    mig(hosts[0], {"profiles": profiles})
    mig(hosts[1], {"profiles": dict(reversed(profiles.items()))})
    assert placed(hosts[0]) == placed(hosts[1]) == ["2g.10gb@0", "1g.5gb@2", "1g.5gb@3", "3g.20gb@4"]


def test_a_gpu_is_reshaped_around_a_running_job(fleet, mig):
    host = fleet.light(H100)
    split(host, 0, "3g.40gb@4", "2g.20gb@0", "1g.10gb@2")
    host.inject("busy", gpu=0, start=4)
    before = devices(host)
    result = mig(host, {"profiles": {"3g": 1, "1g": 4}})
    assert placed(host) == ["1g.10gb@0", "1g.10gb@1", "1g.10gb@2", "1g.10gb@3", "3g.40gb@4"]
    assert sorted(before[uuid] for uuid in before.keys() & devices(host).keys()) == ["1g.10gb", "3g.40gb"]
    assert [step["interrupts"] for step in result["steps"]] == ["device", "nothing", "nothing", "nothing"]


def test_busy_instances_in_the_way_defer_the_whole_host(fleet, mig):
    host = fleet.light(f"{H100}*2")
    split(host, 1, "1g.10gb@0", "1g.10gb@1", "1g.10gb@5", "1g.10gb@6")
    for start in (0, 1, 5):
        host.inject("busy", gpu=1, start=start, name="train", pid=4000 + start)
    writes = len(host.log())
    result = mig(host, {"profiles": {"1g": 3, "3g": 1}})
    assert (result["status"], result["changed"], len(host.log())) == ("deferred", False, writes)
    assert result["msg"] == "GPU 1: 1g.10gb at 5 is in the way, and is busy with train (pid 4005)."


@pytest.mark.parametrize("enabled", [True, False])
def test_a_busy_gpu_keeps_its_mode(fleet, mig, enabled):
    host = fleet.light(H100)
    if not enabled:
        split(host, 0, "3g.40gb@4", "1g.10gb@0")
    host.inject("busy", gpu=0)
    writes = len(host.log())
    assert (mig(host, {"enabled": enabled})["status"], len(host.log())) == ("deferred", writes)


@pytest.mark.parametrize(
    ("profiles", "message"),
    [
        ({"1g.5gb": 1}, "has no profile 1g.5gb. Its profiles: 1g.10gb, 1g.10gb+me,"),
        ({"1g": 4, "2g": 1, "3g": 1}, "cannot fit"),
    ],
)
def test_a_layout_that_cannot_be_leaves_the_old_one(fleet, mig, profiles, message):
    host = fleet.light(f"{H100}*2")
    split(host, 0, "7g.80gb@0")
    writes = len(host.log())
    result = mig(host, {"profiles": profiles})
    assert (result["status"], len(host.log())) == ("refused", writes)
    assert result["msg"].startswith("Each of GPUs 0-1 (NVIDIA H100 80GB HBM3) ")
    assert message in result["msg"]


def test_correct_and_unselected_gpus_are_not_touched(fleet, mig):
    host = fleet.light("h=generic,gpus=a100-80gb*3")
    split(host, 0, "7g.80gb@0")
    split(host, 2, "1g.10gb@0")
    writes = len(host.log())
    assert mig(host, {"gpus": "0-1", "profiles": {"7g.80gb": 1}}, allow_reload=True)["failed"] is False
    assert {entry["gpu"] for entry in host.log()[writes:]} == {1}
    assert [placed(host, gpu) for gpu in range(3)] == [["7g.80gb@0"], ["7g.80gb@0"], ["1g.10gb@0"]]


@pytest.mark.parametrize("entry", [{"profiles": {"1c.1g.10gb": 1, "2g.20gb": 0}}, {"enabled": True}])
def test_an_equivalent_layout_changes_nothing(fleet, mig, entry):
    host = fleet.light(H100)
    split(host, 0, "1g.10gb@3")
    result = mig(host, entry)
    assert (result["failed"], result["changed"]) == (False, False)


def test_a_gpu_without_mig_is_named_and_costs_the_others_nothing(fleet, mig):
    host = fleet.light("h=generic,gpus=t4+a100-40gb")
    split(host, 1, "7g.40gb@0")
    result = mig(host, {"profiles": {"1g": 7}})
    assert (result["status"], placed(host, 1)) == ("refused", ["7g.40gb@0"])
    assert result["msg"].startswith("GPU 0 (Tesla T4) cannot do MIG.")
    assert mig(host, {"enabled": False})["changed"]
    assert modes(host) == ["[N/A], [N/A]", "Disabled, Disabled"]


def test_sizes_alone_serve_a_host_of_mixed_models(fleet, mig):
    host = fleet.light("h=generic,gpus=a100-40gb+h100-80gb-sxm+a30+t4")
    mig(host, {"gpus": ["model:A100", "model:H100", "model:A30", "model:B200"], "profiles": {"4g": 1}})
    assert [placed(host, gpu) for gpu in range(3)] == [["4g.20gb@0"], ["4g.40gb@0"], ["4g.24gb@0"]]


def test_compute_instances_change_around_a_busy_one(fleet, mig):
    host = fleet.light(H100)
    mig(host, {"profiles": {"1c.3g.40gb": 3}})
    host.inject("busy", gpu=0, start=4, ci=2)
    before = devices(host)
    assert mig(host, {"profiles": {"3g.40gb": 1}})["status"] == "deferred"
    assert mig(host, {"profiles": {"1c.3g.40gb": 1, "2c.3g.40gb": 1}})["failed"] is False
    assert sorted(devices(host).values()) == ["1c.3g.40gb", "2c.3g.40gb"]
    assert before.keys() & devices(host).keys() == {list(before)[2]}


def test_a_double_memory_slice_gets_all_its_multiprocessors(fleet, mig):
    host = fleet.light("h=generic,gpus=gb200")
    mig(host, {"instances": [{"profile": "1g.47gb", "start": 2}]})
    assert placed(host) == ["1g.47gb@2"]
    assert host.log()[-1]["profile_id"] == 7


def test_indices_are_refused_while_a_gpu_is_missing(fleet, mig):
    host = fleet.light("h=xe9680-h100")
    host.inject("missing", gpu=3)
    result = mig(host, {"gpus": 5, "enabled": True})
    assert (result["status"], host.log()) == ("refused", [])
    assert "0000:5d:00.0" in result["msg"]
    assert "driver_version" not in result["msg"]
    assert mig(host, {"gpus": "0000:bb:00.0", "enabled": True})["failed"] is False
    assert [mode.startswith("Enabled") for mode in modes(host)] == [False] * 4 + [True, False, False]


def test_a_gpu_outside_the_catalogue_is_checked_with_mig_on_and_put_back(fleet, mig):
    host = fleet.light("h=generic,gpus=rubin-vr-nvl72,driver=580.178.04")
    result = mig(host, {"profiles": {"1g.10gb": 1}})
    assert (result["status"], result["changed"], modes(host)) == ("refused", False, ["Disabled, Disabled"])
    assert "Its profiles: 1g.35gb," in result["msg"]


@pytest.mark.slow
def test_every_profile_of_every_model_fills_its_gpu(fleet, mig, backend):
    for number, (name, model) in enumerate(json.loads(data_path("mig_profiles.json").read_text())["gpus"].items()):
        # The models differ in their tables, and nvidia-smi's wording differs only with the width of a name.
        if backend == "nvidia-smi" and not name.startswith(("RTX", "A30")):
            continue
        for first in range(0, len(model["profiles"]), 8):
            rows = model["profiles"][first : first + 8]
            host = fleet.light(f"h{number}x{first}=generic,gpus={name.lower()}*{len(rows)}")
            result = mig(host, *({"gpus": gpu, "profiles": {row["name"]: "max"}} for gpu, row in enumerate(rows)))
            assert result["failed"] is False, result
            assert Counter(devices(host).values()) == {row["name"]: row["max_instances"] for row in rows}
