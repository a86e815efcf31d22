"""What a change must not cost a host: its scheduler's work, its layout, or the knowledge of its GPUs."""

import shutil

import pytest
from support.mig import modes, placed, query, split
from support.modules import run_module
from support.sweeps import further
from support.turns import converge, reboot, reboots

pytestmark = pytest.mark.slow
ECC_OFF = {"ecc_enabled": False, "allow_reboot": True}
WHOLE, POWER = {"mig_layout": [{"profiles": {"7g": 1}}]}, {"settings": {"power_limit": 300}}


def summaries(outcome):
    return [f"{step['target']}: {step['summary']}" for step in outcome["steps"]]


@pytest.mark.parametrize("daemon", ["slurmd", "kubelet", further("sbatchd")])
def test_a_scheduler_without_a_drain_refuses_what_would_interrupt_it(fleet, daemon):
    host = fleet.light("h=lambda-h100-pcie")
    (host.root / "proc/77/fd").mkdir(parents=True)
    (host.root / "proc/77/comm").write_text(f"{daemon}\n")
    for wanted in (ECC_OFF, WHOLE):
        ended = converge(host, wanted)
        assert (ended["status"], f"({daemon})" in ended["msg"], host.log()) == ("refused", True, [])
        assert converge(host, wanted, verb="audit")["status"] == "would_change"
    assert converge(host, POWER)["status"] == "changed"
    assert converge(host, WHOLE | {"drain_method": "none"})["status"] == "changed"


def test_drain_variables_without_a_method_are_refused(fleet):
    ended = converge(fleet.light("h=lambda-h100-pcie"), WHOLE | {"drain_kubeconfig": "/etc/kube"})
    assert (ended["status"], "gpu_drain_kubeconfig is set, and gpu_drain_method is not" in ended["msg"]) == (
        "refused",
        True,
    )


@pytest.mark.parametrize("by_hand", [["3g.40gb@4"], []])
def test_our_reboot_brings_back_what_was_made_by_hand_and_not_the_old_record(fleet, by_hand):
    host = fleet.light("h=lambda-h100-pcie")
    converge(host, WHOLE | POWER)
    for arguments in (["mig", "-dci"], ["mig", "-dgi"], ["-pl", 250], ["-mig", 0]):
        host.run("nvidia-smi", *arguments, check=True)
    if by_hand:
        split(host, 0, *by_hand)
    assert converge(host, ECC_OFF)["status"] == "changed"
    assert (placed(host), query(host, "power.limit")) == (by_hand, ["250.00 W"])


@pytest.mark.parametrize("was_set_up", [False, True])
@pytest.mark.parametrize("model", ["h100-80gb-pcie", "a100-80gb"])
def test_our_reboot_brings_back_the_instances_of_a_gpu_whose_mode_alone_is_declared(fleet, model, was_set_up):
    host, mode_alone = fleet.light(f"h=generic,gpus={model}"), {"mig_layout": [{"enabled": True}]}
    split(host, 0, "3g.40gb@4")
    if was_set_up:
        converge(host, mode_alone)
    ended = converge(host, ECC_OFF | mode_alone)
    assert (ended["status"], reboots(host), placed(host)) == ("changed", 1, ["3g.40gb@4"]), ended["msg"]
    assert converge(host, ECC_OFF | mode_alone)["status"] == "ok"


@pytest.mark.parametrize(("declared", "layout"), [({}, ["3g.40gb@4"]), (WHOLE, ["7g.80gb@0"])])
def test_a_job_right_after_the_reboot_fails_the_host_and_the_next_run_brings_the_layout(fleet, declared, layout):
    host, jobs = fleet.light("h=lambda-h100-pcie"), []
    split(host, 0, "3g.40gb@4")

    def start_a_job(_request):
        if reboots(host) and not jobs:
            jobs.append(host.inject("busy", gpu=0))

    assert converge(host, ECC_OFF | declared, before=start_a_job)["status"] == "failed"
    host.inject("idle")
    assert (converge(host, ECC_OFF | declared)["status"], placed(host)) == ("changed", layout)


def test_the_wait_for_jobs_is_not_taken_off_the_wait_for_cloud_init_after_the_reboot(fleet):
    host, waited = fleet.light("h=lambda-h100-pcie"), []
    host.inject("busy", gpu=0)

    def before(request):
        if request["operation"] == "wait":
            host.inject("idle")
        elif request["operation"] == "change":
            waited.append((reboots(host), request["details"]["order"]["waited"] > 0))

    assert converge(host, ECC_OFF | {"busy_timeout": 60}, before=before)["status"] == "changed"
    assert (waited[-1], (0, True) in waited) == ((1, False), True)


def test_any_reboot_brings_back_what_a_module_alone_put_in_place_of_the_record(fleet):
    host = fleet.light("h=lambda-h100-pcie")
    converge(host, WHOLE | POWER)
    run_module(host, "mig", layout=[{"instances": [{"profile": "3g.40gb", "start": 4}]}])
    run_module(host, "settings", settings={"power_limit": 250})
    reboot(host)
    assert (placed(host), query(host, "power.limit")) == (["3g.40gb@4"], ["250.00 W"])


def test_the_plan_says_what_the_reboot_does_unasked(fleet):
    host = fleet.light("h=generic,gpus=h100-80gb-sxm*3")
    split(host, 1, "3g.40gb@4")
    host.run("nvidia-smi", "-i", 2, "-e", 0, check=True)
    (host.root / "boot").mkdir(exist_ok=True)
    (host.root / "boot/vmlinuz-9.0.0").touch()
    effects = [each for each in summaries(run_module(host, "plan_info", **ECC_OFF, ecc_gpus=0)) if "also" in each]
    assert effects[0].startswith("host: the reboot also boots kernel 9.0.0 in place of ")
    assert effects[1:] == [
        "GPU 1: the reboot also wipes the MIG instances, which are made again with new UUIDs",
        "GPU 2: the reboot also turns ECC off, which is pending",
    ]


@pytest.mark.parametrize(
    ("entry", "effects"),
    [
        ({"profiles": {"3g": 1}}, ["wipes the MIG instances, and the declared ones are made with new UUIDs"]),
        ({"enabled": True}, ["wipes the MIG instances, which are made again with new UUIDs"]),
        ({"enabled": False}, []),
    ],
)
def test_the_plan_says_what_the_reboot_does_to_a_declared_layout(fleet, entry, effects):
    host = fleet.light("h=lambda-h100-pcie")
    split(host, 0, "3g.40gb@4")
    plan = run_module(host, "plan_info", **ECC_OFF, mig_layout=[entry])
    assert [each.partition(" also ")[2] for each in summaries(plan) if " also " in each] == effects


def test_a_mig_mode_that_somebody_left_pending_is_named_and_not_turned_back(fleet):
    host = fleet.light("h=aws-p4d")
    host.run("nvidia-smi", "-i", 0, "-mig", 1)
    ended = converge(host, ECC_OFF | {"ecc_gpus": 1})
    assert "GPU 0: the reboot also turns MIG on, which is pending" in summaries(ended)
    assert (ended["status"], reboots(host), modes(host)[0]) == ("changed", 1, "Enabled, Enabled")


@pytest.mark.parametrize("noted", [True, False])
def test_a_host_of_no_known_platform_misses_its_gpus_until_their_removal_is_accepted(fleet, noted):
    host = fleet.light("h=generic,gpus=h100-80gb-sxm*2")
    converge(host, POWER)
    if not noted:
        (host.root / "var/lib/gpufleet/hardware.json").unlink()
    host.inject("off-bus", gpu=1)
    audited = converge(host, {}, verb="audit")
    assert (audited["status"], "gpu_expected_gpus" in audited["msg"]) == ("unhealthy", True), audited
    converge(host, {})
    assert not run_module(host, "health_info")["healthy"]
    assert run_module(host, "health_info", expected_gpus=1)["healthy"]

    assert converge(host, {"expected_gpus": 1})["status"] == "ok"
    assert converge(host, {}, verb="audit")["status"] == "ok"

    host.inject("off-bus", gpu=0)
    assert [converge(host, {}, verb=verb)["status"] for verb in ("setup", "audit")] == ["refused"] * 2
    assert converge(host, {"expected_gpus": 0})["status"] == "skipped"


def test_an_image_does_not_expect_the_gpus_of_another_kind_of_machine(fleet):
    built, launched = fleet.light("a=aws-g4dn", "b=cpu-only")
    converge(built, {"settings": {"power_limit": 60}})
    shutil.copytree(built.root / "var/lib/gpufleet", launched.root / "var/lib/gpufleet")
    assert converge(launched, {})["status"] == "skipped"
