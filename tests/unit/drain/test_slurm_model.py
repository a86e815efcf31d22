from dataclasses import replace

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._drain.model import slurm
from ansible_collections.gpufleet.nvidia.plugins.module_utils._drain.model.devices import Devices
from ansible_collections.gpufleet.nvidia.plugins.module_utils._drain.model.slurm import OurReason, Shown
from ansible_collections.gpufleet.nvidia.plugins.module_utils._monitor.model import why_over_budget

OURS, DRAINED = "gpufleet: GPU maintenance", frozenset({"IDLE", "DRAIN"})
TOO_FEW = "gres/gpu count reported lower than configured (0 < 1)"


def shown(reason, states=DRAINED, **more):
    return Shown("n1", frozenset(states), reason, **more)


@pytest.mark.parametrize(
    ("reason", "ours"),
    [
        (f"{OURS} : reboot issued : Not responding", OurReason(OURS)),
        (f"{OURS}; was down: Not responding", OurReason(OURS, "was down: Not responding")),
        (f"{OURS}; was drained: a; was down: b\nc", OurReason(OURS, "was drained: a; was down: b\nc")),
        ("gpufleet hold: x [self-check] : Node unexpectedly rebooted", OurReason("gpufleet hold: x", "", True)),
        (slurm.as_label("gpufleet hold: x; was down: y"), OurReason("gpufleet hold: x, was down: y")),
        (f"{OURS}, and a fan", None),
    ],
)
def test_our_reason_is_known_with_what_lies_under_it(reason, ours):
    assert shown(reason).our_reason == ours
    assert shown(reason, {"IDLE"}).our_reason is None


def test_a_reason_of_several_lines_is_read_whole():
    text = (
        "NodeName=n1 Arch=x86_64\n   State=IDLE+DRAIN Weight=1\n   Reason=a [b] [root@17]\n          c\n   Comment=d\n"
    )
    assert slurm.parse_nodes(text * 2) == [shown("a [b]\nc", reason_by="root", reason_since=17)] * 2


@pytest.mark.parametrize(
    ("reason", "author", "user", "version", "is_slurms"),
    [
        (TOO_FEW, "slurm", "slurm(64030)", "24.11.5", True),
        (TOO_FEW, "root", "slurm(64030)", "24.11.5", False),
        (TOO_FEW, "slurm", "slurm(64030)", "22.05.8", False),
        (f"{TOO_FEW}, Low CPUs", "root", "root(0)", "24.11.5", True),
        ("gres/gpu 3 is noisy", "root", "root(0)", "24.11.5", False),
        ("Low RealMemory, ticket 7", "root", "root(0)", "24.11.5", False),
        ("Prolog error", "slurm", "slurm(64030)", "24.11.5", False),
    ],
)
def test_only_slurm_itself_replaces_our_reason(reason, author, user, version, is_slurms):
    config = {"SlurmUser": user, "SLURM_VERSION": version}
    assert slurm.is_slurms_replacement(shown(reason, reason_by=author), config) == is_slurms


@pytest.mark.parametrize(
    ("node", "missing_at", "is_heard"),
    [
        ({}, 0, True),
        ({"booted": 0}, 0, True),  # A resume has cleared it.
        ({"slurmd_started": 700}, 0, True),  # The host's clock was behind when slurmd started.
        ({"slurmd_started": 700, "booted": 690}, 0, False),
        ({"slurmd_started": 0}, 0, False),
        ({"states": DRAINED | {"NOT_RESPONDING"}}, 0, False),
        ({"states": DRAINED | {"REBOOT_ISSUED"}}, 0, False),
        ({}, 1030, False),
        ({}, 1010, True),
    ],
)
def test_slurmd_must_have_been_heard_in_this_boot(node, missing_at, is_heard):
    seen = replace(shown(OURS, booted=1001, slurmd_started=1020), **node)
    assert (slurm.why_unheard(seen, Devices(booted_at=1000, agent_missing_at=missing_at)) is None) == is_heard


@pytest.mark.parametrize(
    ("share", "out", "has_room"),
    [("25%", 1, True), ("25%", 2, False), (None, 2, False), ("1%", 0, True), ("1%", 1, False), ("3", 2, True)],
)
def test_the_budget_is_of_the_gpu_nodes_and_counts_our_drains(share, out, has_room):
    with_gpus = [shown(OURS if index < out else "bad DIMM", gres="gpu:a100:8(S:0-1)") for index in range(8)]
    others = [shown("", {"IDLE"}, gres="(null)"), shown("", {"FUTURE"}, gres="gpu:8")] * 8
    assert (why_over_budget(with_gpus + others, share) is None) == has_room
