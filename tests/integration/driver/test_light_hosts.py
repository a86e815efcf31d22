"""Hosts with no package manager, and the role as Ansible runs it."""

import pytest
from support.modules import facts, run_module, run_playbook


@pytest.mark.parametrize("version", ["580.178.04", "580", "installed"])
def test_a_host_without_apt_or_dnf_keeps_the_wanted_driver_and_says_that_it_is_not_pinned(fleet, version):
    result = run_module(fleet.light("a=aws-g4dn"), "driver", version=version)
    assert (result["failed"], result["changed"]) == (False, False)
    assert "It is left as it is, and is not pinned." in result["warnings"][0]


@pytest.mark.parametrize(
    "wanted", [{"version": "595"}, {"version": "580.105.08"}, {"version": "580", "kernel_module": "proprietary"}]
)
def test_a_host_without_apt_or_dnf_is_refused_any_other(fleet, wanted):
    result = run_module(fleet.light("a=aws-g4dn"), "driver", **wanted)
    assert (result["status"], result["changed"], result["driver"]["status"]) == ("refused", False, "ok")
    assert "that needs apt on Ubuntu or Debian, or dnf on RHEL" in result["msg"]
    assert "a change of driver or of any package needs a booted host" in result["msg"]


def test_a_host_without_a_gpu_or_without_a_request_is_left_alone(fleet):
    bare, gpu = fleet.light("a=cpu-only", "b=aws-g4dn,driver=580.105.08")
    assert run_module(bare, "driver", version="580")["warnings"] == [
        "The host has no NVIDIA GPU, so its driver is left alone."
    ]
    result = run_module(gpu, "driver")
    assert (result["changed"], result["driver"]["loaded"]) == (False, "580.105.08")


def test_versions_that_differ_only_in_their_last_part_are_both_shown_in_full(fleet):
    host = fleet.light("a=aws-g4dn,driver=570.124.06")
    host.inject("mismatch", library="570.124.04")
    driver = facts(host)["driver"]
    assert (driver["status"], driver["loaded"], driver["library"]) == ("mismatch", "570.124.06", "570.124.04")


def test_a_fabric_without_its_manager_is_not_ready_although_the_driver_answers(fleet):
    host = fleet.light("a=xe9680-h100")
    assert facts(host)["fabric"]["ready"] is True
    host.inject("fabric-down")
    found = facts(host)
    assert (found["driver"]["status"], found["fabric"]["manager_active"], found["fabric"]["ready"]) == (
        "ok",
        False,
        False,
    )


@pytest.mark.booted
def test_the_role_takes_text_and_empty_values_and_shows_no_password(fleet):
    host = fleet.boot("a=aws-g4dn,driver=580.178.04")
    play = fleet.folder / "play.yml"
    play.write_text("[{hosts: all, become: true, gather_facts: false, roles: [gpufleet.nvidia.gpu_driver]}]")
    variables = {
        "gpu_driver_version": "580.105.08",
        "gpu_driver_source": "",
        "gpu_driver_module_options": None,
        "gpu_driver_repository_url": "http://fleet:hunter2@127.0.0.1/compute/cuda/repos",
        "gpu_allow_reload": "true",
    }

    refused = run_playbook(fleet, "-e", "gpu_driver_allow_downgrade=false", playbook=play, **variables)
    assert (refused.rc, "is a downgrade" in refused.output) == (2, True)

    done = run_playbook(fleet, "-vvv", "-e", "gpu_driver_allow_downgrade=true", playbook=play, **variables)
    assert (done.rc, "hunter2" in done.output) == (0, False)
    assert host.run("cat", "/sys/module/nvidia/version").stdout == "580.105.08\n"
