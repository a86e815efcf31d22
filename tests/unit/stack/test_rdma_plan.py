from dataclasses import replace

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.machine import Machine
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.rdma import model, system
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.rdma.model import KernelModules, Starter
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.rdma.plan import Circumstances, plan_enabled
from support.driver_models import host_with

NEW, RHEL_8 = "6.8.0-90-generic", "4.18.0-553.el8_10.x86_64"
PEERMEM = ["nvidia-peermem: load it at every boot", "nvidia-peermem: load it"]


def plan(flavour="open", release=NEW, peermem="usable", now=None, **fields):
    host = host_with("2330", loaded="580.105.08")
    host = replace(host, driver=replace(host.driver, kernel_module=flavour))
    kernel = KernelModules(release, flavour, peermem)
    files = {model.LIMITS_FILE: model.limits_text(None)}
    state = model.RdmaState(has_cards=True, has_systemd=True, files=files, running=kernel, next_boot=kernel)
    return plan_enabled(host, replace(state, **fields), now or Circumstances())


def steps(plan):
    return [f"{step.target}: {step.summary}" for step in plan.steps]


@pytest.mark.parametrize(
    ("host", "expected"),
    [
        ({}, []),
        ({"flavour": "proprietary"}, PEERMEM),
        ({"release": RHEL_8}, PEERMEM),
        ({"now": Circumstances(coming_flavour="proprietary")}, PEERMEM),
        ({"flavour": "proprietary", "now": Circumstances(coming_flavour="open")}, []),
        ({"flavour": "proprietary", "peer_modules": ("nvidia_peermem",)}, PEERMEM[:1]),
        ({"flavour": "proprietary", "peer_modules": ("nv_peer_mem",)}, []),
        ({"flavour": "proprietary", "vendor": "EFA"}, []),
        ({"is_unit_enabled": True}, ["nvidia-peermem: no longer load it at boot"]),
    ],
)
def test_peermem_is_loaded_only_where_nothing_else_serves(host, expected):
    assert steps(plan(**host)) == expected


def test_a_peermem_that_cannot_load_is_a_shortfall_only_where_there_are_cards():
    with_cards, without = (plan(release=RHEL_8, peermem="empty", has_cards=each) for each in (True, False))
    assert (with_cards.steps, without.steps, without.shortfalls, len(without.warnings)) == ((), (), (), 1)
    assert "Install DOCA" in with_cards.shortfalls[0]
    assert "open kernel module" not in with_cards.shortfalls[0]


def test_a_driver_that_would_cost_the_host_gpudirect_is_refused_unless_doca_has_come():
    coming = Circumstances(coming_flavour="proprietary")
    assert "Keep the open module" in plan(peermem="empty", now=coming).refusals[0]
    assert plan(peermem="empty", now=replace(coming, may_lose_gpudirect=True)).refusals == ()
    assert steps(plan(peermem="empty", now=coming, vendor="DOCA")) == PEERMEM


def test_the_plan_for_a_first_driver_foresees_a_peermem_that_will_not_load():
    def bare(release, **fields):
        return plan(None, release, "absent", Circumstances(coming_flavour="open"), **fields)

    assert (steps(bare(RHEL_8)), "Install DOCA" in bare(RHEL_8).shortfalls[0]) == ([], True)
    assert steps(bare(RHEL_8, vendor="DOCA")) == steps(bare("5.4.0-200-generic", is_ubuntu=True)) == PEERMEM
    assert (steps(bare("5.14.0-570.el9_6.x86_64")), bare("5.14.0-570.el9_6.x86_64").shortfalls) == ([], ())


def test_systemd_is_not_reloaded_under_containers_that_have_gpus():
    starters = (Starter("containerd", runs_limited=True), Starter("slurmd", starts_unlimited=True))
    idle, busy = (plan(starters=starters, now=Circumstances(may_reload_systemd=each)) for each in (True, False))
    assert [step.target for step in idle.steps] == ["containerd", "systemd", "containerd"]
    assert [step.target for step in busy.steps] == ["containerd", "containerd"]
    assert (idle.interrupts, "a restart of containerd" in busy.warnings[0]) == (False, True)


def test_a_daemon_that_only_a_restart_would_help_is_named_and_left_running():
    planned = plan(starters=(Starter("slurmd", starts_unlimited=True, needs_restart=True),))
    assert (planned.steps, "Jobs of slurmd keep its limit" in planned.warnings[0]) == ((), True)


@pytest.mark.parametrize(
    ("settings", "propagates"),
    [
        ("ClusterName=a", True),
        ("#PropagateResourceLimitsExcept=MEMLOCK", True),
        ("PropagateResourceLimitsExcept=NOFILE,memlock # RDMA", False),
        ("PropagateResourceLimitsExcept=NOFILE", True),
        ("PropagateResourceLimits=NONE", False),
        ("PropagateResourceLimits=ALL", True),
        ("Include /etc/slurm/limits.conf", False),
    ],
)
def test_slurm_passes_the_submitters_limit_on_unless_it_is_told_not_to(settings, propagates):
    assert system.propagates_memlock(settings) == propagates


@pytest.mark.parametrize(
    ("capabilities", "users", "limit"),
    [
        ("000001ffffffffff", "0 0 4294967295", "unlimited"),
        ("000001fffeffffff", "0 0 4294967295", "8192"),
        ("000001ffffffffff", "0 100000 65536", "8192"),
    ],
)
def test_logins_are_never_given_a_limit_that_root_may_not_set(tmp_path, monkeypatch, capabilities, users, limit):
    monkeypatch.setenv("GPUFLEET_ROOT", str(tmp_path))
    (first := tmp_path / "proc/1").mkdir(parents=True)
    (first / "status").write_text(f"Name:\tsystemd\nCapBnd:\t{capabilities}\n")
    (first / "uid_map").write_text(f"  {users}\n")
    (first / "limits").write_text("Max locked memory         65536                8388608              bytes\n")
    assert f"* - memlock {limit}\n" in model.limits_text(system.read_rdma_state(Machine()).ceiling)


@pytest.mark.parametrize(
    ("path", "vendor"),
    [("opt/amazon/efa", "EFA"), ("etc/yum.repos.d/doca.repo", "DOCA"), ("usr/bin/ofed_info", "OFED"), ("opt/a", None)],
)
def test_a_vendors_stack_is_recognised(tmp_path, monkeypatch, path, vendor):
    monkeypatch.setenv("GPUFLEET_ROOT", str(tmp_path))
    (tmp_path / path).mkdir(parents=True)
    assert system.read_rdma_state(Machine()).vendor == vendor
