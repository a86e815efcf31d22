"""The floors of the burn and of copies from the host."""

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._accept.rules.burn_floor import burn_floor
from ansible_collections.gpufleet.nvidia.plugins.module_utils._benchmark.model.series import (
    HOST_TO_DEVICE,
    Device,
    Series,
)
from ansible_collections.gpufleet.nvidia.plugins.module_utils._benchmark.rules.floors import floor_of, pcie_peak
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.gpu import Gpu, GpuSettings, Limits, MigDevice

H100 = ("NVIDIA H100 80GB HBM3", "9.0", 132, 1980)


def floor(name, capability, multiprocessors, clock, device_id=None, locked=None, mig=None, **settings):
    limits = Limits(power_default=700, graphics_clock_max=clock, graphics_clock_default=clock, memory_clock_max=2619)
    about = {"name": name, "compute_capability": capability, "limits": limits, "settings": GpuSettings(**settings)}
    return burn_floor(Device(Gpu("0000:19:00.0", device_id, **about), mig), multiprocessors, locked)


@pytest.mark.parametrize(("device_id", "live"), [("2330", 676), ("2335", 672)])
def test_live_hoppers_pass_and_a_quarter_less_does_not(device_id, live):
    assert 0.75 * live < floor(*H100, device_id) < 0.85 * live


@pytest.mark.parametrize(
    ("gpu", "data_sheet"),
    [
        (("Tesla V100-SXM2-16GB", "7.0", 80, 1530), 125),
        (("Tesla T4", "7.5", 40, 1590), 65),
        (("NVIDIA A100-SXM4-80GB", "8.0", 108, 1410), 312),
        (("NVIDIA A10G", "8.6", 80, 1710), 70),
        (("NVIDIA L4", "8.9", 58, 2040), 121),
        (("NVIDIA L40S", "8.9", 142, 2520), 362),
        (("NVIDIA H100 PCIe", "9.0", 114, 1755), 756),
        (("NVIDIA H20", "9.0", 78, 1980), 148),
        (("NVIDIA B200", "10.0", 148, 1965), 2250),
    ],
)
def test_what_was_never_measured_has_a_generous_floor(gpu, data_sheet):
    assert 0.12 * data_sheet < floor(*gpu) < 0.37 * data_sheet


@pytest.mark.parametrize(
    "slowed",
    [
        {"power_limit": 350},
        {"locked": (345, 990)},
        {"application_clocks": (2619, 990)},
        {"application_clocks": (1593, 1980)},
        {"mig": MigDevice(0, "MIG-1", "7g.80gb", 0, 0, None)},
    ],
)
def test_a_gpu_that_is_slowed_on_purpose_has_a_lower_floor(slowed):
    assert 0.3 < floor(*H100, "2330", **slowed) / floor(*H100, "2330") < 0.51


@pytest.mark.parametrize(
    "gpu",
    [
        ("Tesla P100", "6.0", 56, 1328),
        ("NVIDIA T400", "7.5", 6, 2100),
        ("NVIDIA X1", "13.0", 200, 2000),
        ("NVIDIA H100-20C", "9.0", 114, 1755),
        (*H100[:2], None, 1980),
        (*H100[:3], None),
    ],
)
def test_there_is_no_floor_without_a_known_peak(gpu):
    assert floor(*gpu) is None


@pytest.mark.parametrize(
    ("generation", "is_guest", "copies", "passes"),
    [(4, True, 12.3, True), (5, True, 12.3, True), (5, True, 6.2, True), (5, True, 3, False), (5, False, 12.3, False)],
)
def test_a_guests_floor_allows_for_a_slower_link_above_the_gpu(generation, is_guest, copies, passes):
    device, peak = Device(Gpu("0000:19:00.0")), pcie_peak(generation, 16, is_guest=is_guest)
    assert (copies >= floor_of(Series(device, HOST_TO_DEVICE, (copies,), peak), [device], {})) == passes
