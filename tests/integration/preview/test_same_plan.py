"""A preview says what a live --check says, of inventories other than the one that the snapshot was taken with."""

import random
import re
from collections import Counter

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._variables import TAGS
from support.preview import SAMPLE_INVENTORY, live_check, preview, summaries, take_snapshot
from support.sweeps import further
from support.turns import Scheduler, converge, dying_at
from support.workloads import write

MODELS = (
    *("xe9680-h100", "aws-p4d", "aws-g5", "lambda-h100-pcie", "generic,gpus=a100-40gb+t4+h100-80gb-sxm"),
    *("cloud,gpus=a100-40gb*2", "lambda-a10", "hgx-b200", "cpu-only", "aws-g4ad", "aws-p5,driver=none"),
)
FAULTS = (
    *(("lost", {"gpu": 0}), ("off-bus", {"gpu": 0}), ("vfio", {"gpu": 0}), ("ecc-unsupported", {"gpu": 0})),
    *(("unloaded", {}), ("mismatch", {"library": "570.195.03"}), ("gpu-operator", {}), ("image-driver", {})),
    ("holder", {"name": "nv-hostengine"}),
)
FILES = (
    ("/etc/slurm/gres.conf", "Name=gpu File=/dev/nvidia0\n"),
    ("/etc/slurm/gres.conf", "# Ours.\nName=shard Count=8\n"),
    ("/etc/systemd/system/multi-user.target.wants/nvidia-mig-manager.service", ""),
    ("/etc/cdi/old.yaml", "kind: nvidia.com/gpu\ndevices:\n- name: '63'\n"),
    ("/etc/gpufleet/state.json", "{"),
    ("/proc/4242/comm", "slurmd\n"),
)
LAYOUTS = (
    [{"profiles": {"1g": "max"}}],
    [{"gpus": [0], "profiles": {"3g": 1, "2g": 1}}],
    [{"gpus": "model:H100", "profiles": {"3g.40gb": 2}}, {"gpus": "all", "enabled": False}],
    [{"gpus": [0], "profiles": {"3g": 1, "1g": 2}}],
    [{"enabled": False}],
    [{"gpus": [0], "enabled": True}],
    [{"profiles": {"4g": 2}}],
)
SETTINGS = (
    [{"persistence_mode": True}],
    [{"gpus": [0], "power_limit": 250}],
    [{"locked_clocks": [1200, 1300]}],
    [{"compute_mode": "exclusive_process"}],
    [{"persistence_mode": False, "power_limit": "default"}],
    [{"application_clocks": "recommended"}],
)
# Each variable's share of the inventories, and its values.
CHOICES = {
    "mig_layout": (0.5, LAYOUTS),
    "settings": (0.5, SETTINGS),
    "ecc_enabled": (0.35, (True, False)),
    "allow_reboot": (0.5, (True,)),
    "allow_reload": (0.3, (True,)),
    "stop_services": (0.2, (["nvidia-dcgm"],)),
    "mig_ignore_gpu_operator": (0.2, (True,)),
    "environment_enabled": (0.35, (True, True, False)),
    "slurm_enabled": (0.3, (True, True, False)),
    "slurm_types": (0.1, ({"h100": "big"},)),
    "containers_enabled": (0.25, (True, False)),
    "containers_remove_stale_cdi": (0.2, (True,)),
    "drain_method": (0.3, ("none", "slurm")),
    "driver_version": (0.1, ("installed", "570")),
    "rdma_enabled": (0.08, (True, False)),
    "cuda_version": (0.05, ("13.0", "12.8", False)),
    "nccl_version": (0.03, ("2.28", False)),
    "dcgm_enabled": (0.05, (True, False)),
    "monitor_enabled": (0.1, (True, False)),
    "hold": (0.08, ("a new fan", "a new cable")),
    "expected_gpus": (0.08, (0, 1, 8)),
    "instance_type": (0.08, ("gpu_8x_h100_sxm5", "gpu_1x_a10")),
    "platform": (0.04, ("lambda", "generic")),
    "required_platform": (0.04, ("aws",)),
    "benchmark_gate": (0.05, (True,)),
    "soak_seconds": (0.1, (1,)),
}
_PID = re.compile(r" \(pid \d+\)")


def random_inventory(chance):
    return {name: chance.choice(values) for name, (share, values) in CHOICES.items() if chance.random() < share}


def give_history(host, chance):
    """Returns the inventory that it was last set up with."""
    declared = {}
    for _run in range(chance.choice((0, 1, 1, 2))):
        declared = {"mig_layout": chance.choice(LAYOUTS[:4])} | random_inventory(chance)
        for name in ("benchmark_gate", "drain_method", "soak_seconds"):
            declared.pop(name, None)
        declared |= Scheduler(host).declared if chance.random() < 0.2 else {}
        converge(host, declared, at_write=dying_at(chance.randint(2, 9)) if chance.random() < 0.25 else None)
    if chance.random() < 0.3:
        write(host, *chance.choice(FILES))
    if chance.random() < 0.25 and host.run("nvidia-smi", "-L").returncode == 0:
        fault, options = chance.choice(FAULTS)
        host.inject(fault, **options)
    return declared


def told(plan):
    """A snapshot has no process IDs, and no reason of a hold that the inventory does not give."""
    reasons = "|".join((*CHOICES["hold"][1], r"\(not in the snapshot\)"))
    texts = (re.sub(reasons, "", _PID.sub("", text)) for text in (plan["msg"], *plan["warnings"]))
    keys = ("status", "steps", "reboot_required", "provisional", "rollout", "new_hold")
    for_rollout = {key: plan.get("turn", {}).get(key) for key in ("kinds", "out", "open", "halt")}
    return {key: plan.get(key) for key in keys} | for_rollout | {"texts": list(texts)}


@pytest.mark.parametrize("seed", [0, *map(further, range(1, 6))])
def test_random_inventories_on_random_hosts(fleet, tmp_path, seed):
    chance, seen = random.Random(seed), Counter()
    for number, model in enumerate(chance.sample(MODELS[:6], 5) + chance.sample(MODELS[6:], 2)):
        host = fleet.light(f"host{number}={model}")
        earlier = give_history(host, chance) if model in MODELS[:8] else {}
        snapshot = take_snapshot(host, tmp_path, random_inventory(chance))
        for declared in (
            earlier,
            earlier | random_inventory(chance),
            *(random_inventory(chance) for _each in range(5)),
        ):
            tags = TAGS if chance.random() < 0.85 else chance.sample(TAGS, 2)
            live = live_check(host, declared, tags)
            assert told(preview(snapshot, declared, tags)) == told(live), (model, earlier, declared, tags)
            seen[live["status"]] += 1
    assert min(seen["would_change"], seen["refused"]) >= 5, seen


DRIVER_INVENTORIES = (
    {"driver_version": "installed"},
    {"driver_version": "580", "driver_module_options": {"NVreg_RestrictProfilingToAdminUsers": 0}},
    {"driver_version": "580", "driver_module_options": {"NVreg_EnableGpuFirmware": 0}, "allow_reload": True},
    {"driver_version": "470"},
    {"driver_version": "570.172.08"},
    {"driver_version": "580.178.04"},
    {"driver_version": "580.105.08", "driver_source": "debian"},
    {"ecc_enabled": False, "allow_reboot": True},
    {"monitor_enabled": True},
    {"monitor_enabled": True, "batch_size": 3},
    {"monitor_enabled": False},
    {"settings": [{"persistence_mode": False, "power_limit": "default"}]},
    {"containers_runtimes": ["docker"]},
)


@pytest.mark.booted
@pytest.mark.parametrize("system", [further("ubuntu"), further("rocky")])
def test_a_host_with_packages_and_systemd(fleet, tmp_path, system):
    host = fleet.boot(f"node=xe9680-h100,driver=580.105.08,os={system}")
    bare = take_snapshot(host, tmp_path / "bare")
    assert summaries(preview(bare, {"driver_version": "installed"})) == summaries(
        live_check(host, {"driver_version": "installed"})
    )
    assert converge(host, SAMPLE_INVENTORY | {"monitor_enabled": True})["status"] == "changed"
    snapshot = take_snapshot(host, tmp_path)
    assert preview(snapshot, SAMPLE_INVENTORY)["status"] == "ok"
    for declared in DRIVER_INVENTORIES:
        expected, found = told(live_check(host, declared)), told(preview(snapshot, declared))
        if expected["status"] == "refused":
            expected, found = ({"status": each["status"], "why": each["texts"][0]} for each in (expected, found))
        assert found == expected, declared

    upgrade = SAMPLE_INVENTORY | {"driver_version": "580.178.04", "allow_reboot": True}
    live, found = live_check(host, upgrade), preview(snapshot, upgrade)
    packages = re.compile(r"(?<=repository): .*")
    expected = [packages.sub("", each) for each in summaries(live) if not each.startswith("keep the packages")]
    assert [packages.sub("", each) for each in summaries(found)] == expected
    assert (found["provisional"], found["turn"]["kinds"]) == (True, live["turn"]["kinds"])

    before = snapshot.read_text()
    host.reboot()
    assert live_check(host, SAMPLE_INVENTORY)["status"] == "ok"
    assert take_snapshot(host, tmp_path).read_text() == before
