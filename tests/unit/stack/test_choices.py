"""Which toolkit, NCCL and DCGM suit a driver and its GPUs."""

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host import pins, rpm
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.machine import Machine
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.errors import Refused
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.gpu import Gpu
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.host import DriverState, Host
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.packages import Package, matcher
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.plan import Plan
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.system import Distribution
from ansible_collections.gpufleet.nvidia.plugins.module_utils._packages.model import PackageChange
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.cuda import model as cuda
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.cuda.plan import why_hidden
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.cuda.system import read_toolkits
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.dcgm.plan import needed_majors
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.nccl.plan import choose_build
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.stack.model import review
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.stack.rules import (
    foundation_of,
    limits_of,
    why_not_on,
)
from ansible_collections.gpufleet.nvidia.plugins.module_utils._variables import value_of
from support.data import data_path

V100, T4, B200 = "1db5", "1eb8", "2901"


def foundation(driver, *devices):
    gpus = tuple(Gpu(f"0000:0{number}:00.0", device) for number, device in enumerate(devices))
    return foundation_of(
        Host(driver=DriverState("ok", cuda="12.2", library="535.104.12"), gpus=gpus), Plan(driver=driver)
    )


@pytest.mark.parametrize(
    ("release", "driver", "devices", "words"),
    [
        ("13.0", "580.178.04", [T4], None),
        ("13.5", "580", [T4], None),
        ("11.8", "620.70.06", [T4], None),
        ("12.9", "525", [T4], None),
        ("14.0", "640", [T4], None),
        ("14.0", "620.70.06", [T4], "needs a newer driver"),
        ("13.0", "575.57.08", [T4], "needs driver 580 or later, and the host would have 575.57.08. CUDA 12.9 would"),
        ("13.0", None, [T4], "the host has 535.104.12. CUDA 12.2 would do"),
        ("13.0", "580.178.04", [T4, V100], "Maxwell, Pascal or Volta GPUs. CUDA 12.9 would do"),
    ],
)
def test_a_toolkit_must_suit_the_coming_driver_and_every_gpu(release, driver, devices, words):
    why = why_not_on(release, foundation(driver, *devices))
    assert words in why if words else why is None


def test_a_toolkit_that_runs_only_in_part_is_warned_of():
    assert limits_of("13.0", foundation("580.105.08", B200)) == ()
    assert "not its PTX" in limits_of("13.5", foundation("580.105.08", T4))[0]
    assert "That takes CUDA 12.8" in limits_of("12.6", foundation("580.105.08", B200))[0]


@pytest.mark.parametrize(
    ("driver", "device", "majors"), [("570", T4, [12]), ("580", T4, [13]), ("580", V100, [12, 13]), ("470", V100, [11])]
)
def test_dcgm_needs_the_plugins_of_the_driver_and_of_old_gpus(driver, device, majors):
    assert needed_majors(foundation(driver, device)) == majors


def test_the_real_packages_of_a_toolkit_are_its_members_and_no_others():
    rows = (line.split("\t") for line in data_path("live-h100/cuda-packages.tsv").read_text().splitlines())
    packages = [Package(row[0], row[1]) for row in rows if row[1]]
    is_read = matcher(cuda.GLOBS)
    members = cuda.Toolkits(tuple(each for each in packages if is_read(each.name))).members("13.0")
    assert {each.name for each in packages} - {each.name for each in members} == {
        *("cuda-compat-13-0", "libnccl2", "libnccl-dev", "nsight-compute-2025.3.1"),
        *("libcudnn9-cuda-13", "libcudnn9-dev-cuda-13", "libcudnn9-headers-cuda-13"),
    }
    assert not any(map(cuda.release_of, ("cuda-13-0", "cuda-runtime-13-0", "cuda-drivers-580", "cuda-toolkit-13")))


def test_nccl_is_chosen_by_the_cuda_in_its_version_and_as_a_pair():
    names, builds = ("libnccl2", "libnccl-dev"), ("2.28.3-1+cuda13.0", "2.28.7-1+cuda13.0", "2.28.9-1+cuda13.1")
    offers = [Package(name, build) for name in names for build in builds] + [Package("libnccl2", "2.28.8-1+cuda13.0")]
    assert choose_build(offers, [], names, "2.28", "13.0") == builds[1]
    assert choose_build(offers, offers[:1], names, "2.28", "13.0") == builds[0]
    with pytest.raises(Refused, match=r"one of 2.28.3, 2.28.7. NCCL 2.28.9 is built for CUDA 13.1"):
        choose_build(offers, [], names, "2.28.9", "13.0")
    assert choose_build(offers, [], names, "2.28.3-1", "13.0") == builds[0]
    for version in ("2.2", "2.28.3-2"):
        with pytest.raises(Refused):
            choose_build(offers, [], names, version, "13.0")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (PackageChange("libnvidia-compute-580", None, "580.95.05-0ubuntu1"), "change the driver"),
        (PackageChange("nvidia-fabricmanager-direct", "2.0.0.rel1-1", "2.0.0.rel2-1"), "change the driver"),
        (PackageChange("linux-image-6.8.0-101-generic", None, "6.8.0-101.101"), "another kernel"),
        (PackageChange("datacenter-gpu-manager-exporter", "4.8.2-1", None), "would have to go"),
        (PackageChange("libc6", "2.39-1", "2.40-1", forced=True), "though held"),
        (PackageChange("libnccl2", "2.27.7-1+cuda13.0", "2.28.3-1+cuda13.0"), "apt-mark unhold"),
    ],
)
def test_a_transaction_that_goes_beyond_its_part_is_refused(change, words):
    with pytest.raises(Refused, match=words):
        review(
            "install it", [change], {"libnccl2": Package("libnccl2", "2.27.7-1+cuda13.0", held=True)}, "libnccl2".__eq__
        )


@pytest.mark.parametrize(
    ("name", "typed", "meant"),
    [
        *(("cuda", 13.0, "13.0"), ("cuda", 12.8, "12.8"), ("cuda", " 12.10 ", "12.10"), ("cuda", "False", False)),
        *(
            ("nccl", 2.28, "2.28"),
            ("nccl", "2.30", "2.30"),
            ("nccl", False, False),
            ("dcgm", 4, "4"),
            ("dcgm", 4.6, "4.6"),
        ),
        *(("cuda", "13-0", "13.0"), ("nccl", "v2.28.3-1", "2.28.3-1"), ("dcgm", "1:4.6.1-1", "4.6.1-1")),
        *(("nccl", typed, typed) for typed in ("2.28.3-1+cuda13.0", "2.28+cuda12.9")),
    ],
)
def test_a_version_is_taken_as_it_was_meant(name, typed, meant):
    assert value_of({f"{name}_version": typed}, f"{name}_version") == meant


@pytest.mark.parametrize(
    ("name", "typed", "words"),
    [
        *(("cuda", 12.10, "in quotes"), ("nccl", 2.30, "in quotes"), ("dcgm", 4.10, "in quotes")),
        *(
            ("cuda", typed, "two numbers")
            for typed in (13, "13", "13.0.2", "13-0-2", "latest", True, ["13.0"], "13.0; ls")
        ),
        *(("nccl", "2.28.3+cuda13", "such as"), ("dcgm", "4.6-1", "such as"), ("dcgm", False, "such as")),
    ],
)
def test_a_version_that_may_mean_another_is_refused(name, typed, words):
    with pytest.raises(Refused, match=words):
        value_of({f"{name}_version": typed}, f"{name}_version")


def test_our_locks_live_beside_the_drivers_and_the_operators(tmp_path, monkeypatch):
    monkeypatch.setenv("GPUFLEET_ROOT", str(tmp_path))
    machine, rocky, path = Machine(), Distribution("Rocky", "rpm"), "/etc/dnf/plugins/versionlock.list"
    machine.write(rpm.LOCK_SETTINGS, "[main]\n")
    machine.write(path, "slurm-0:24.11-1.*")
    wanted = {"nccl": {"libnccl": "0:2.28.3-1+cuda13.0"}, "dcgm": {"dcgmi": "1:4.7.1-2"}}
    for name, pin in (("nccl", {"libnccl": "0:2.27.7-1+cuda13.0"}), *wanted.items()):
        pins.write_pin(machine, rocky, name, pin)
    machine.write(path, rpm.render_locks(machine.read(path), {"nvidia-driver": "3:580.178.04-1.el9"}))
    assert pins.read_pins(machine) == wanted
    assert pins.locked_by_others(machine) == ["slurm-0:24.11-1.*", "nvidia-driver-3:580.178.04-1.el9.*"]
    for name in wanted:
        pins.write_pin(machine, rocky, name, {})
    assert rpm.render_locks(machine.read(path), {}) == "slurm-0:24.11-1.*\n"


@pytest.mark.parametrize(
    ("lock", "is_locked"),
    [
        *((lock, True) for lock in ("dcgmi-1:4.7.1-2.*", "1:dcgmi-4.7.1-2.*", "dcgmi-4.7.1", "dcgm*-4.7*")),
        *((lock, False) for lock in ("dcgmi-1:4.7.0-1.*", "dcgmi-extra-1:4.7.1-2.*")),
    ],
)
def test_an_operators_lock_counts_however_it_is_spelled(lock, is_locked):
    assert rpm.is_locked(Package("dcgmi", "1:4.7.1-2"), [lock]) == is_locked


def test_cuda_compat_is_in_the_way_of_a_newer_driver_only_on_the_loaders_path(tmp_path, monkeypatch):
    monkeypatch.setenv("GPUFLEET_ROOT", str(tmp_path))
    machine = Machine()
    for name in ("libcuda.so.1", "libcuda.so.580.95.05"):
        machine.write(f"/usr/local/cuda-13.0/compat/{name}", "")
    machine.write("/etc/ld.so.conf.d/compat.conf", "#/usr/local/cuda-13.0/compat\n")
    assert why_hidden(read_toolkits(machine), foundation("590.44.01", T4)) is None
    machine.write("/etc/ld.so.conf.d/compat.conf", "/usr/local/cuda-13.0/compat/\n")
    assert "libcuda 580.95.05 would hide" in why_hidden(read_toolkits(machine), foundation("590.44.01", T4))
    assert why_hidden(read_toolkits(machine), foundation("570.172.08", T4)) is None
