"""CUDA, NCCL and DCGM on hosts that have other people's packages, and in runs that fail or are cut off."""

import pytest
import yaml
from ansible_collections.gpufleet.nvidia.plugins.module_utils._variables import TAGS
from support.acceptance import accept, stages
from support.driver_hosts import HGX, mirror_of, summaries
from support.preview import live_check
from support.pythons import PROJECT
from support.stack import DCGM, StackHost
from support.turns import DIE, once

pytestmark = [pytest.mark.booted, pytest.mark.exhaustive]

OLD, NEW = "570.172.08", "580.178.04"
STACK = {"cuda_version": "13.0", "nccl_version": "2.28.3", "dcgm_version": "4.6", "rdma_enabled": True}


def of_the_stack(outcome):
    parts = ("cuda", "nccl", "dcgm", "rdma")
    return summaries({"steps": [step for step in outcome["steps"] if step["resource"] in parts]})


def test_they_move_down_with_the_driver_as_planned_and_stay_when_a_driver_fails(fleet):
    host = StackHost(fleet, f"host=aws-g4dn,driver={NEW}")
    host.change(STACK, "killed", at_write=once("stack-nccl.pref", lambda: DIE))
    host.change(STACK, approved=True)
    host.assert_unchanged(STACK)

    down = {"driver_version": OLD, "driver_allow_downgrade": True, "allow_reload": True, "cuda_version": "12.9"}
    planned = live_check(host.host, down)
    assert of_the_stack(host.change(down, approved=True)) == of_the_stack(planned)
    assert (host.login_release(), host.nccl_build(), host.diagnoses()) == ("12.9", "2.28.3-1+cuda12.9", True)

    before = host.stack_packages()
    host.inject("bad-driver", version=NEW)
    up = {"driver_version": NEW, "allow_reload": True, "allow_reboot": True, "rollback_on_failure": True, **STACK}
    assert "It was rolled back" in host.change(up, "failed")["msg"]
    assert (host.loaded(), host.stack_packages(), host.login_release(), host.diagnoses()) == (OLD, before, "12.9", True)


def test_the_distributions_old_nccl_does_not_hide_nvidias_repository(fleet):
    host = StackHost(fleet, f"host=aws-g4dn,driver={NEW},repo=missing")
    host.sh(
        "mkdir /srv/own; cd /srv/own; printf 'Package: libnccl2\\nVersion: 2.18.5-1-2\\nArchitecture: all\\n"
        "Filename: pool/multiverse/n.deb\\nSize: 1\\n' >Packages;"
        "echo 'deb [trusted=yes] file:/srv/own ./' >/etc/apt/sources.list.d/own.list"
    )
    mirror = {f"driver_{name}": value for name, value in mirror_of(host).items()}
    wanted = {"nccl_version": "2.28.3-1+cuda13.0", "dcgm_version": "1:4.6.1-1", **mirror}
    assert "would expose the unpinned driver" in host.turned_down(wanted)
    wanted["driver_version"] = "installed"
    planned = live_check(host.host, wanted)
    assert of_the_stack(host.change(wanted, approved=True)) == of_the_stack(planned)
    assert (host.nccl_build(), host.dcgm_versions(), host.driver_versions()) == ("2.28.3-1+cuda13.0", {"4.6.1"}, {NEW})
    host.assert_unchanged(wanted)


def test_an_operators_lock_holds_on_rocky_and_one_listing_serves_all_parts(fleet):
    host = StackHost(fleet, f"host=aws-g4dn,os=rocky,driver={NEW}")
    host.install("python3-dnf-plugin-versionlock", f"{DCGM}-4-cuda13-1:4.7.1-2")
    host.sh(f"dnf versionlock add {DCGM}-4-core")
    assert "dnf versionlock delete" in host.turned_down({"dcgm_version": "4.6"})
    wanted = STACK | {"driver_version": NEW, "dcgm_version": "4.7"}
    host.change(wanted)
    host.sh(
        r"""printf '#!/bin/sh\necho ran >>/tmp/ran; exec /usr/bin/rpm "$@"' | install /dev/stdin /usr/local/sbin/rpm"""
    )
    host.assert_unchanged(wanted)
    assert host.sh("cat /tmp/ran") == "ran"


def test_the_example_server_is_accepted_before_it_is_split_and_can_lose_its_driver(fleet):
    host = StackHost(fleet, f"host={HGX},driver=none")
    example = yaml.safe_load((PROJECT / "inventories/xe9680/group_vars/xe9680.yml").read_text())
    wanted = {name.removeprefix("gpu_"): value for name, value in example.items()} | {"expected_gpus": 2}
    host.inject("rdma-cards")
    host.change(wanted, tags=[tag for tag in TAGS if tag != "mig"], approved=True)
    _run, report = accept(fleet, gpu_accept_dcgm_level=1, gpu_expected_gpus=2)
    assert stages(report["host"])["dcgm"] == "pass"
    host.change(wanted, approved=True)
    assert ("MIG 3g" in host.sh("nvidia-smi -L"), host.is_active("nvidia-dcgm")) == (True, True)
    host.change({"driver_state": "absent", "allow_reload": True, "expected_gpus": 2})
    assert host.driver_packages() == {}
