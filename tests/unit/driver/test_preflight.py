"""What GPUs, kernels and Secure Boot allow, before a repository is asked."""

from dataclasses import replace
from datetime import date

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.driver_support import advisories
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.errors import Refused
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.system import Kernel
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.driver.model.system import Toolchain
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.driver.model.wanted import parse_driver
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.driver.plan import preflight
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.driver.plan.fabric import fabric_problem
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.driver.plan.target import choose_flavour
from support.driver_models import B200, H100, T4, V100, host_with, packages, system_with

TODAY = date(2026, 12, 1)
UNLISTED_BLACKWELL = "2f99"


def refusal(host, **options):
    with pytest.raises(Refused) as caught:
        preflight.check_request(host, system_with(), parse_driver(options))
    return str(caught.value)


@pytest.mark.parametrize(
    ("device", "branch", "installed", "flavour"),
    [
        (UNLISTED_BLACKWELL, 580, "nvidia-dkms-570", "open"),
        ("2342", 535, "", "open"),
        (V100, 580, "", "proprietary"),
        (H100, 535, "", "proprietary"),
        (H100, 580, "", "open"),
        (H100, 580, "nvidia-dkms-535", "proprietary"),
        (H100, 620, "nvidia-dkms-535", "open"),
    ],
)
def test_the_module_is_chosen_by_architecture_then_by_what_the_host_has(device, branch, installed, flavour):
    system = system_with(*packages(installed, "535.104.12-1"))
    assert choose_flavour(host_with(device), system, parse_driver({"version": branch}), branch) == flavour


@pytest.mark.parametrize(
    ("devices", "options", "reason"),
    [
        ([V100], {"version": 580, "kernel_module": "open"}, "works only with the proprietary kernel module"),
        ([UNLISTED_BLACKWELL], {"version": 580, "kernel_module": "proprietary"}, "works only with the open kernel"),
        ([V100, B200], {"version": 580}, "One host cannot load both."),
        (
            [T4, V100],
            {"version": 595},
            "Tesla V100-SXM2-16GB at 0000:11:00.0 (Maxwell, Pascal or Volta) is 580, not 595",
        ),
        ([B200], {"version": "535.104.12"}, "needs driver branch 570 or later, not 535"),
        (["2335"], {"version": 535}, "NVIDIA H200 at 0000:10:00.0 (Hopper) needs driver branch 550 or later"),
        ([H100], {"version": 620, "kernel_module": "proprietary"}, "there is only the open kernel module"),
        ([H100], {"version": "installed"}, "but no driver is installed"),
    ],
)
def test_a_driver_that_cannot_work_is_refused_with_the_reason(devices, options, reason):
    assert reason in refusal(host_with(*devices), **options)


def test_gpus_that_are_kept_for_virtual_machines_demand_nothing():
    assert refusal(host_with(T4, bound_to="vfio-pci"), version=580).startswith("Every GPU is bound to vfio-pci")
    host = host_with(V100, H100)
    host = replace(host, pci=(replace(host.pci[0], bound_to="vfio-pci"), host.pci[1]))
    assert choose_flavour(host, system_with(), parse_driver({"version": 595}), 595) == "open"


def test_known_bad_and_ended_versions_get_a_warning_with_the_reason():
    ended = "NVIDIA's support for driver branch {} has ended, so it gets no security fixes. Supported branches: {}."
    slow, old = advisories("525.60.13", frozenset({H100}), TODAY)
    assert slow.startswith("Driver 525.60.13 is older than 525.85.12, which is the first to support HGX H100")
    assert old == ended.format(525, "580, 595, 620")
    assert "570.172.08 fixes that" in advisories("570.148.08", frozenset({T4}), TODAY)[0]
    assert advisories("595.91.07", frozenset({H100}), TODAY) == ()
    assert advisories("595.91.07", frozenset({H100}), date(2027, 4, 1)) == (ended.format(595, "580, 620"),)
    assert advisories("640.10.01", frozenset({H100}), TODAY) == ()


def test_another_compiler_than_the_kernels_is_a_warning():
    assert preflight.check_toolchain(Toolchain(kernel_compiler=12, compilers=frozenset({11, 12}))) == ()
    assert preflight.check_toolchain(Toolchain(kernel_compiler=12, compilers=frozenset({11}))) == (
        "The kernel was built with gcc 12, and the host has gcc 11. If the module does not build, install gcc 12.",
    )


def test_a_key_that_cannot_be_checked_is_no_refusal():
    (warning,) = preflight.check_toolchain(Toolchain(secure_boot=True, signing_key="/mok.pub", key_enrolled=None))
    assert "nothing shows that /mok.pub is enrolled" in warning


def test_a_reboot_is_safe_only_if_the_next_kernels_module_fits_the_library():
    host = host_with(H100, loaded="580.105.08")
    system = system_with(*packages("nvidia-dkms-580-open", "580.105.08-1"), module="580.105.08")
    assert preflight.boot_problems(host, system, Toolchain()) == ()
    (problem,) = preflight.boot_problems(host, replace(system, next_boot=Kernel("K2", True, "570.172.08")), Toolchain())
    assert problem.startswith(
        "Kernel K2 boots next with nvidia module 570.172.08, and the driver's library is 580.105.08."
    )
    assert "Secure Boot is on" in preflight.boot_problems(host, system, Toolchain(secure_boot=True))[0]
    assert preflight.boot_problems(host_with(H100), system_with(), Toolchain()) == ()


@pytest.mark.parametrize(
    ("facts", "problem"),
    [
        ({"switches": 4, "manager_active": True, "fabric_state": "completed"}, None),
        # An A100 reports no fabric state.
        ({"switches": 6, "manager_active": True}, None),
        ({"manager_active": False, "manager_version": "570.172.08"}, None),
        ({"fabric_state": "not_started"}, None),
        ({"fabric_state": "in_progress"}, "Joining the NVLink fabric is still in progress on GPU 0, GPU 1."),
        ({"switches": 4, "manager_active": False}, "The host has NVSwitches, and Fabric Manager is not running."),
        (
            {"switches": 4, "manager_active": False, "manager_version": "580.178.04"},
            "Fabric Manager is 580.178.04 and the loaded driver is 580.105.08. It starts only when they are equal.",
        ),
        (
            {"switches": 4, "manager_active": True, "fabric_state": "in_progress", "missing_modules": ("ib_umad",)},
            "Joining the NVLink fabric is still in progress on GPU 0, GPU 1. "
            "These kernel modules are needed and not loaded: ib_umad.",
        ),
    ],
)
def test_the_fabric_is_judged_by_the_switches_the_manager_and_the_gpus(facts, problem):
    assert fabric_problem(host_with(H100, H100, loaded="580.105.08", **facts)) == problem
