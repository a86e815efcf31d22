"""CUDA, NCCL and DCGM on hosts that boot, with the real apt and dnf."""

import shutil

import pytest
from support.data import skip_or_fail
from support.driver_hosts import mirror_of, service_verbs, summaries
from support.preview import live_check, preview, take_snapshot
from support.pythons import PROJECT
from support.stack import DCGM, StackHost
from support.turns import converge

pytestmark = pytest.mark.booted

OLD, NEW = "570.172.08", "580.178.04"
STACK = {"cuda_version": "13.0", "nccl_version": "2.28.3", "dcgm_version": "4.6"}
BOTH = pytest.mark.parametrize("system", ["ubuntu", "rocky"])


def boot(fleet, spec):
    return StackHost(fleet, f"host={spec}")


def test_they_follow_the_driver_up_and_keep_it_from_going_down_under_them(fleet):
    host = boot(fleet, f"aws-g4dn,driver={OLD}")
    assert "needs driver 580 or later, and the host has 570.172.08. CUDA 12.8 would do." in host.turned_down(STACK)
    host.change({"dcgm_version": "4.6"})
    assert host.diagnoses()

    # Neither a variable nor the tag names DCGM, and it has the GPU open.
    host.writes()
    upgrade = host.change({"driver_version": NEW, "allow_reload": True}, tags=["driver"])
    assert "packages: add DCGM's plugins for CUDA 13" in summaries(upgrade)
    assert service_verbs(host.writes(), "nvidia-dcgm") == ["stop", "start"]
    assert (host.loaded(), host.dcgm_versions(), host.diagnoses()) == (NEW, {"4.6.1"}, True)

    host.inject("busy", gpu=0, name="trainer")
    host.change(STACK)
    assert (host.login_release(), host.nccl_build(), host.driver_versions()) == ("13.0", "2.28.3-1+cuda13.0", {NEW})
    host.assert_unchanged(STACK)
    assert "busy with trainer" in host.turned_down({"cuda_version": "12.9"}, "deferred")
    host.inject("idle")
    down = {"driver_version": OLD, "driver_allow_downgrade": True, "allow_reload": True}
    refusal = host.turned_down(down, tags=["driver"])
    assert "has CUDA 13.0, which needs driver 580 or later, and the host would have 570.172.08" in refusal
    assert "NCCL 2.28.3 is for CUDA 13.0" in refusal

    host.change({}, verb="rollback")
    assert (host.stack_packages("cuda-", "libnccl"), host.login_release(), host.diagnoses()) == ({}, None, True)


@pytest.mark.exhaustive
def test_our_dcgm_gives_way_to_a_change_of_mig_mode(fleet):
    host = boot(fleet, "generic")
    host.change({"dcgm_enabled": True})
    host.change({"mig_layout": [{"profiles": {"7g": 1}}], "stop_services": "nvidia-persistenced"}, tags=["mig"])
    assert "MIG 7g" in host.sh("nvidia-smi -L")
    assert host.is_active("nvidia-dcgm")


@pytest.mark.exhaustive
@BOTH
def test_a_change_is_pinned_exported_and_rolled_back(fleet, system):
    host = boot(fleet, f"aws-g4dn,os={system},driver={NEW}")
    host.install("cuda-toolkit-12-9")
    before = host.stack_packages()
    host.change({**STACK, "driver_version": NEW})
    installed = host.stack_packages()
    assert before.items() <= installed.items()
    assert {f"{DCGM}-4-cuda13", f"{DCGM}-4-proprietary", f"{DCGM}-4-proprietary-cuda13"} <= set(installed)
    assert f"{DCGM}-4-cuda12" not in installed

    host.upgrade()
    assert host.stack_packages() == installed
    host.install("cuda-cudart-13-5")
    assert (host.login_release(), host.nccl_build()) == ("13.0", "2.28.3-1+cuda13.0")
    host.assert_unchanged(STACK)
    exported = converge(host.host, {"export_dir": "/"}, verb="audit")["export"]
    assert [exported[f"gpu_{name}_version"] for name in ("cuda", "nccl", "dcgm")] == ["13.0", "2.28.3", "4.6.1"]

    host.change({}, verb="rollback", tags=["stack"])
    assert {name for name in host.stack_packages() if "13-5" not in name} == {*before, "cuda-toolkit-13-config-common"}
    assert (host.sh("readlink -f /usr/local/cuda"), host.login_release()) == ("/usr/local/cuda-12.9", None)
    assert not host.is_active("nvidia-dcgm")
    assert host.sh("grep -rlE 'nccl|gpu-manager' /etc/apt/preferences.d /etc/dnf/plugins || true") == ""


@pytest.mark.exhaustive
@BOTH
def test_dcgm_moves_as_one_across_its_versions_and_only_on_an_idle_host(fleet, system):
    host = boot(fleet, f"aws-g4dn,os={system},driver={OLD}")
    host.install(DCGM)
    host.sh("systemctl enable --now nvidia-dcgm")
    upgrade = {"driver_version": NEW, "allow_reload": True}
    unmanaged = host.module("plan_info", driver={"version": NEW}, allow_reboot=True)
    assert "DCGM 3.3.9 has no plugins for CUDA 13" in str(unmanaged["warnings"])
    host.change({"dcgm_enabled": True})
    assert "Set gpu_dcgm_version to one of 4.6.1, 4.7.0, 4.7.1" in host.turned_down(upgrade)
    host.change({**upgrade, "dcgm_enabled": True})
    assert (host.dcgm_versions(), host.diagnoses()) == ({"4.7.1"}, True)

    host.inject("busy", gpu=0, name="trainer")
    assert "busy with trainer" in host.turned_down({"dcgm_version": "4.6.1"}, "deferred")
    host.inject("idle")
    engine = host.sh("systemctl show -p InvocationID nvidia-dcgm")
    host.change({"dcgm_version": "4.6.1"})
    assert (host.dcgm_versions(), host.diagnoses()) == ({"4.6.1"}, True)
    assert host.sh("systemctl show -p InvocationID nvidia-dcgm") != engine
    host.change({"dcgm_version": "4.7.0"})
    assert host.dcgm_versions() == {"4.7.0"}
    host.change({"rollback_changes": 3, "allow_reload": True}, verb="rollback")
    assert (host.loaded(), host.stack_packages(), host.diagnoses()) == (OLD, {DCGM: "3.3.9"}, True)
    host.change({"dcgm_enabled": False})
    assert not host.is_active("nvidia-dcgm")


@pytest.mark.exhaustive
def test_a_maintenance_moves_none_of_them_and_nccl_follows_the_toolkit(fleet):
    host = boot(fleet, f"aws-g4dn,driver={NEW}")
    parts = ["toolkit-13-0=13.0.1-1", "compiler-13-0=13.0.1-1", "libraries-13-0=13.0.1-1"]
    host.install(*(f"cuda-{part}" for part in parts), "libnccl2=2.28.3-1+cuda13.0", "libnccl-dev=2.28.3-1+cuda13.0")
    before = host.stack_packages()
    maintenance = {"maintain_upgrade": "all", "allow_reboot": True}
    declared = {"cuda_version": "13.0", "nccl_version": "2.28"}
    host.change({**maintenance, **declared}, verb="maintain")
    assert host.stack_packages() == before
    host.change(declared)
    host.change(maintenance, "ok", verb="maintain")
    host.upgrade()
    assert host.stack_packages() == before

    assert "For that CUDA, set gpu_nccl_version to one of 2.26.2." in host.turned_down({"cuda_version": "12.8"})
    host.change({"cuda_version": "12.9"})
    assert (host.login_release(), host.nccl_build()) == ("12.9", "2.28.3-1+cuda12.9")
    assert host.stack_packages()["cuda-toolkit-13-0"] == "13.0.1"


@pytest.mark.exhaustive
def test_the_modules_refuse_what_touches_the_driver_and_bring_dcgm_along(fleet):
    host = boot(fleet, f"aws-g4dn,driver={OLD}")
    assert host.module("stack", dcgm_version="4.6", check=True)["changed"]
    assert host.stack_packages() == {}
    assert host.module("stack", dcgm_version="4.6")["changed"]
    assert not host.module("stack", dcgm_version="4.6")["changed"]
    assert host.driver(version=NEW, allow_reboot=True)["reboot_required"]
    host.reboot()
    assert host.diagnoses()

    # A mirror's own toolkit package, which depends on a part of the driver.
    host.sh(
        "mkdir -p /tmp/p/DEBIAN /srv/own; cd /srv/own; printf 'Package: cuda-toolkit-13-1\\nVersion: 13.1.0-1\\n"
        "Architecture: all\\nDepends: nvidia-imex\\nMaintainer: x\\nDescription: x\\n' >/tmp/p/DEBIAN/control;"
        "dpkg -b /tmp/p p.deb; (cat /tmp/p/DEBIAN/control; echo Filename: ./p.deb; echo Size: 1) >Packages;"
        "echo 'deb [trusted=yes] file:/srv/own ./' >/etc/apt/sources.list.d/own.list"
    )
    refused = host.module("stack", cuda_version="13.1")
    assert "would change the driver: nvidia-imex" in refused["msg"]


@pytest.mark.exhaustive
def test_a_first_setup_is_rolled_back_with_its_driver(fleet):
    host = boot(fleet, "aws-g4dn,driver=none")
    host.change({"driver_version": NEW, **STACK})
    host.change({"driver_allow_removal": True, "allow_reboot": True}, verb="rollback")
    assert (host.driver_packages(), host.stack_packages(), host.login_release()) == ({}, {}, None)


@pytest.mark.exhaustive
def test_a_preview_has_the_steps_and_refusals_of_the_host_itself(fleet, tmp_path):
    host = boot(fleet, f"aws-g4dn,driver={OLD}")
    ours = {"cuda_version": "12.9", "nccl_version": "2.28.3", "dcgm_version": "4.6.1"}
    upgrade = {"driver_version": NEW, "allow_reload": True}

    def assert_foreseen(*inventories):
        snapshot = take_snapshot(host.host, tmp_path)
        for declared in inventories:
            live, found = (
                (plan["status"], plan["msg"], [step for step in plan["steps"] if step["resource"] != "driver"])
                for plan in (live_check(host.host, declared), preview(snapshot, declared))
            )
            assert found == live, declared

    assert_foreseen(ours, STACK | {"dcgm_version": None})
    host.change(ours)
    released = {"cuda_version": False, "nccl_version": False, "dcgm_enabled": False}
    assert_foreseen(ours, released, upgrade, upgrade | {"cuda_version": "13.0", "dcgm_version": "4.7.1"})


@pytest.mark.exhaustive
def test_an_image_has_them_and_its_dcgm_starts_at_boot(fleet):
    host = boot(fleet, "cpu-only,repo=missing")
    mirror = {f"driver_{name}": value for name, value in mirror_of(host).items()}
    wanted = {"image_for": "T4", "driver_version": NEW, "containers_enabled": False, **STACK, **mirror}
    assert "CUDA 12.9 would do" in host.turned_down({**wanted, "image_for": "V100"})
    host.change(wanted)
    host.change(wanted, "ok")
    assert (host.login_release(), host.dcgm_versions()) == ("13.0", {"4.6.1"})
    assert (host.sh("systemctl is-enabled nvidia-dcgm"), host.is_active("nvidia-dcgm")) == ("enabled", False)


def test_a_real_nvcc_that_no_package_brought_is_linked_and_left_as_it_is(fleet):
    nvcc = PROJECT / ".cache/tools/bin/nvcc"
    if not nvcc.exists():
        skip_or_fail("nvcc is not installed: run `make setup-tests`")
    host = boot(fleet, f"aws-g4dn,driver={NEW}")
    shutil.copy(nvcc, host.shared / "nvcc")
    host.sh("install -D /var/lib/gpusim/host/nvcc /usr/local/cuda-13.0/bin/nvcc; ln -s cuda-12.6 /usr/local/cuda")
    host.change({"cuda_version": 13.0})
    assert (host.login_release(), host.stack_packages()) == ("13.0", {})
    assert "compute_70" not in host.sh("bash -lc 'nvcc --list-gpu-arch'")
    host.change({"cuda_version": False})
    assert host.login_release() is None
    # The link led nowhere.
    host.change({"rollback_changes": 2}, verb="rollback")
    assert (host.sh("ls -d /usr/local/cuda*"), host.login_release()) == ("/usr/local/cuda-13.0", None)
