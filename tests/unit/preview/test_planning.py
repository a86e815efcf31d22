"""Plans from the stored sample, from an instance type, and from neither."""

import json
import random
import sys
from datetime import date

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.recording import OnlyHostKnows
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._preview.files import (
    file_name,
    list_snapshots,
    load_snapshot,
)
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._preview.stand_in import SnapshotMachine, SnapshotSession
from support.preview import SAMPLE, SAMPLE_INVENTORY, preview, summaries

BIG_CHANGE = SAMPLE_INVENTORY | {
    "driver_version": "595",
    "driver_repository_url": "https://mirror.example/cuda",
    "containers_toolkit_version": "1.20.1",
    "mig_layout": [{"gpus": [0], "profiles": {"7g.80gb": 1}}],
    "monitor_enabled": True,
    "allow_reboot": True,
}


def test_format_1_is_still_read():
    plan = preview(SAMPLE, SAMPLE_INVENTORY)
    assert (plan["status"], plan["steps"], plan["provisional"]) == ("ok", [], False)
    assert {
        "upgrade driver 580.105.08 to 595 (open) from NVIDIA's repository: the host tells which packages",
        "reboot once, for the change from driver 580.105.08 (open) to 595 (open)",
        "destroy 3g.40gb at 4",
        "create 7g.80gb at 0",
        "install 1.20.1",
        "check the host every five minutes with gpufleet-monitor.timer",
    } <= set(summaries(plan := preview(SAMPLE, BIG_CHANGE)))
    assert plan["provisional"]
    assert preview(SAMPLE, {"cuda_version": False, "nccl_version": False, "dcgm_enabled": False})["status"] == "ok"
    assert "is a downgrade" in preview(SAMPLE, {"driver_version": "570"})["msg"]
    assert "from 200 to 700 W, not 900" in preview(SAMPLE, {"settings": [{"power_limit": 900}]})["msg"]


def test_a_snapshot_has_no_way_to_the_controllers_machine():
    session = SnapshotSession(SnapshotMachine(load_snapshot(SAMPLE)))
    machine = session.machine
    for use in (
        machine.read,
        machine.exists,
        machine.glob,
        machine.link,
        machine.sealed,
        machine.which,
        machine.remove,
    ):
        with pytest.raises(OnlyHostKnows):
            use("no-such-name")
    for use in (lambda: machine.run(["true"]), session.gpus.open, machine.boot_id):
        with pytest.raises(OnlyHostKnows):
            use()


def test_a_preview_opens_its_snapshot_and_nothing_else():
    def plan_both():
        return preview(SAMPLE, BIG_CHANGE), preview(None, BIG_CHANGE | {"instance_type": "p5.48xlarge"})

    plan_both()  # For the imports.
    events, watching = [], [True]
    outside = ("open", "os.", "subprocess.", "socket.", "ctypes.", "glob.", "pathlib.", "tempfile.", "urllib.")
    sys.addaudithook(lambda event, details: watching and event.startswith(outside) and events.append(str(details[0])))
    try:
        plans = plan_both()
    finally:
        watching.clear()
    assert ([plan["status"] for plan in plans], events) == (["would_change"] * 2, [str(SAMPLE)])


def changed(change):
    content = json.loads(SAMPLE.read_text())
    change(content)
    return json.dumps(content)


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("", "is damaged: it is not JSON"),
        (f"<<<<<<< ours\n{SAMPLE.read_text()}", "is damaged: it is not JSON"),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 44490\n", "is damaged: it is not JSON"),
        ("[" * 100_000, "is damaged: it is not JSON"),
        ("[]", "does not say which format"),
        ('{"format": 1}', "is damaged"),
        (changed(lambda content: content.update(format=2)), "has format 2, from a newer gpufleet.nvidia"),
        (changed(lambda content: content.update(readings={})), "is damaged"),
        (changed(lambda content: content["host"]["gpus"][0].update(index="0")), "is damaged"),
        (changed(lambda content: content["host"]["gpus"][0].update(profiles=[])), "is damaged"),
        (changed(lambda content: content["readings"].update(system=[])), "is damaged"),
    ],
    ids=range(11),
)
def test_a_damaged_or_newer_snapshot_is_refused_by_its_name(tmp_path, text, why):
    (file := tmp_path / "node.json").write_text(text)
    plan = preview(file, SAMPLE_INVENTORY)
    assert (plan["status"], f"The snapshot {file} " in plan["msg"], why in plan["msg"]) == ("refused", True, True)


def test_no_damage_ends_in_a_traceback(tmp_path):
    chance, file, statuses = random.Random(1), tmp_path / "node.json", set()

    def damage(part):
        key = chance.choice(list(part) if isinstance(part, dict) else range(len(part)))
        if part[key] and isinstance(part[key], (dict, list)) and chance.random() < 0.85:
            damage(part[key])
        else:
            part[key] = chance.choice((None, "x", -1, [], {}, [None], True))

    for _try in range(100):
        file.write_text(changed(lambda content: damage(content[chance.choice(("host", "readings"))])))
        statuses.add(preview(file, BIG_CHANGE)["status"])
    assert {"refused", "would_change"} <= statuses


def test_a_checkout_on_windows_is_read(tmp_path):
    (file := tmp_path / "node.json").write_text(SAMPLE.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert preview(file, SAMPLE_INVENTORY)["status"] == "ok"


def test_a_merge_of_the_days_makes_no_snapshot_look_fresher(tmp_path):
    for name in ("a.json", "b.json"):
        (tmp_path / name).touch()
    (tmp_path / "taken.txt").write_text("<<<<<<< ours\na.json 2026-01-01\n=======\na.json 2026-02-02\n>>>>>>> theirs\n")
    assert list_snapshots(tmp_path) == {"a.json": date(2026, 1, 1), "b.json": None}


def test_a_monitor_is_not_judged_without_the_secret_that_it_keeps():
    declared = {"drain_method": "slurm", "drain_environment": {}, "monitor_enabled": True}
    assert not preview(SAMPLE, declared)["provisional"]
    assert preview(SAMPLE, declared, lacking={"drain_environment"})["provisional"]
    assert not preview(SAMPLE, declared, ["ecc"], lacking={"drain_environment"})["provisional"]
    assert not preview(SAMPLE, declared | {"monitor_enabled": False}, lacking={"drain_environment"})["provisional"]


def test_a_format_may_gain_keys(tmp_path):
    (file := tmp_path / "node.json").write_text(changed(lambda content: content["host"]["gpus"][0].update(later=1)))
    assert preview(file, SAMPLE_INVENTORY)["status"] == "ok"


@pytest.mark.parametrize(
    ("instance_type", "declared", "status", "words"),
    [
        ("p5.48xlarge", {"mig_layout": [{"profiles": {"4g.40gb": 2}}]}, "refused", "cannot fit 2 x 4g.40gb"),
        ("p5.48xlarge", {"mig_layout": [{"profiles": {"3g.40gb": 2}}]}, "would_change", "create 3g.40gb at 4"),
        ("p5.4xlarge", {"mig_layout": [{"gpus": [1], "enabled": True}]}, "refused", "There is no GPU 1"),
        ("g5.xlarge", {"mig_layout": [{"enabled": True}]}, "refused", "cannot do MIG"),
        ("g5.xlarge", {"ecc_enabled": False, "allow_reboot": True}, "would_change", "reboot once"),
        ("g5.xlarge", {"containers_enabled": True, "slurm_enabled": True}, "would_change", "write gres.conf"),
        ("g5.xlarge", {}, "skipped", "only the host can tell"),
        ("p6-b200.48xlarge", {"driver_version": "535"}, "refused", "570"),
        ("g5g.xlarge", {"driver_version": "470"}, "would_change", "install driver 470"),
        ("g4ad.xlarge", {}, "refused", "AMD"),
        ("p5.48xlarge", {"required_platform": "lambda"}, "refused", "is for lambda hosts"),
        # It has either 40 or 80 GB.
        ("gpu_8x_a100", {"mig_layout": [{"profiles": {"7g.80gb": 1}}]}, "would_change", "create 7g.80gb"),
        ("p5.48xlarge", {"settings": [{"gpus": "53:00.0", "power_limit": 500}]}, "skipped", "Only its variables"),
        ("m7i.large", {"ecc_enabled": True}, "skipped", "are not known"),
        (None, {"mig_layout": [{"profiles": {"4g.40gb": 2}}]}, "skipped", "Only its variables"),
        (None, {"mig_layout": [{"profile": {"4g.40gb": 1}}]}, "refused", "profile"),
        (None, {"driver_state": "absent", "ecc_enabled": True}, "refused", "need a driver"),
        (None, {"driver_proxy": "user:hunter22@nowhere"}, "refused", "gpu_driver_proxy"),
        (None, {"image_for": "q9.large"}, "refused", "gpu_image_for"),
    ],
)
def test_a_host_without_a_snapshot(tmp_path, instance_type, declared, status, words):
    plan = preview(tmp_path / "none.json", declared | ({"instance_type": instance_type} if instance_type else {}))
    said = " ".join((plan["msg"], *summaries(plan)))
    assert (plan["status"], words in said, "hunter22" in said) == (status, True, False), said
    assert status == "refused" or plan["provisional"]


def test_each_name_has_a_plain_file_of_its_own():
    names = ["gpu-01.example.org", "../x", "..", ".git", "-rf", "a/b", "a%2Fb", "a b", "\udcff", "é" * 200, "é" * 201]
    files = list(map(file_name, names))
    assert (files[0], len(set(files))) == ("gpu-01.example.org.json", len(names))
    assert [each for each in files if each[0] in ".-" or {"/", " "} & set(each) or len(each.encode()) > 255] == []
