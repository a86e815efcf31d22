import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.host import Host, PciDevice, Platform
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.platforms import (
    as_declared,
    default_reboot_timeout,
    unexpected_gpus,
    with_expectations,
)

BMC = PciDevice("0000:03:00.0", "102b", "0536", None, "0300", None)


def bus(device, count, switches=0):
    vendor, _colon, device = device.rpartition(":")
    kind = (vendor, device, None, "1200") if vendor else ("10de", device, None, "0302")
    return (
        BMC,
        *(PciDevice(f"0000:1{at}:00.0", *kind, None) for at in range(count)),
        *(PciDevice(f"0000:8{at}:00.0", "10de", "22a3", None, "0680", None) for at in range(switches)),
    )


def expected(name, instance_type, pci=()):
    platform = with_expectations(Platform(name, instance_type), pci)
    return platform.expected_model, platform.expected_gpus, platform.expected_nvswitches, platform.minimum_driver


@pytest.mark.parametrize(
    ("name", "instance_type", "should_have"),
    [
        ("aws", "g4dn.12xlarge", ("T4", 4, 0, None)),
        ("aws", "g4dn.16xlarge", ("T4", 1, 0, None)),
        ("aws", "g4dn.metal", ("T4", 8, 0, None)),
        ("aws", "g5g.16xlarge", ("T4G", 2, 0, "470.82.01")),
        ("aws", "g7e.12xlarge", ("RTX PRO 6000", 2, 0, "575")),
        ("aws", "p4de.24xlarge", ("A100", 8, 6, None)),
        ("aws", "p5.4xlarge", ("H100", 1, 0, "530")),
        ("aws", "p5.48xlarge", ("H100", 8, 4, "530")),
        ("aws", "p6-b200.48xlarge", ("B200", 8, None, "570")),
        ("lambda", "gpu_8x_h100_sxm5gdr", ("H100", 8, None, None)),
        ("lambda", "gpu_1x_a10", ("A10", 1, None, None)),
        ("lambda", "gpu_2x_a100", ("A100", 2, None, None)),
    ],
)
def test_what_an_instance_type_should_have(name, instance_type, should_have):
    assert expected(name, instance_type) == should_have


@pytest.mark.parametrize(
    ("name", "instance_type"),
    [
        *(("aws", each) for each in ("p9.48xlarge", "p5.24xlarge", "m5.large", None)),
        *(("lambda", each) for each in ("gpu_8x_z900", "cpu_4x_general", None)),
        ("generic", "p5.48xlarge"),
    ],
)
def test_an_unknown_type_is_a_generic_host(name, instance_type):
    assert with_expectations(Platform(name, instance_type), bus("2330", 1)) == Platform(name, instance_type)


@pytest.mark.parametrize(
    ("device", "should_have"),
    [
        ("2330", ("H100", 8, 4, "525.85.12")),
        ("2335", ("H200", 8, 4, None)),
        ("2329", ("H20", 8, 4, None)),
        ("232c", ("H20", 8, 4, None)),
        ("20b2", ("A100", 8, 6, None)),
        ("3fff", (None, 8, None, None)),
    ],
)
def test_an_xe9680s_variant_comes_from_its_pci_ids(device, should_have):
    assert expected("xe9680", None, bus(device, 8)) == should_have


@pytest.mark.parametrize(
    ("platform", "pci", "reason"),
    [
        (Platform("xe9680"), bus("1002:74a1", 8), "This XE9680 has AMD Instinct MI300X"),
        (Platform("xe9680"), bus("1da3:1060", 8), "This XE9680 has Intel Gaudi"),
        (Platform("aws", "g4ad.4xlarge"), (), "This g4ad.4xlarge has AMD Radeon"),
        (Platform("aws", "g6f.large"), bus("27b8", 1), "GRID driver"),
        (Platform("aws", "gr6f.4xlarge"), bus("27b8", 1), "GRID driver"),
    ],
)
def test_what_cannot_be_managed_has_a_reason_and_no_shortfall(platform, pci, reason):
    found = with_expectations(platform, pci)
    assert reason in found.unsupported
    assert found.shortfall is None


@pytest.mark.parametrize(
    ("gpus", "switches", "lacking"),
    [(8, 4, None), (7, 4, "7 of 8 GPUs"), (8, 3, "3 of 4 NVSwitches"), (6, 0, "6 of 8 GPUs and 0 of 4 NVSwitches")],
)
def test_a_shortfall_counts_gpus_and_switches(gpus, switches, lacking):
    shortfall = with_expectations(Platform("xe9680"), bus("2330", gpus, switches)).shortfall
    assert shortfall == (lacking and f"This XE9680 has {lacking} on its PCI bus.")


def test_gpus_of_another_model_are_found():
    assert len(unexpected_gpus(Platform("aws", "g5.12xlarge"), bus("1eb8", 4))) == 4
    assert unexpected_gpus(Platform("aws", "g5.12xlarge"), bus("2237", 4)) == ()


def test_a_declared_type_serves_a_host_that_cannot_tell_its_own():
    host = as_declared(Host(pci=bus("2330", 7)), "lambda", "gpu_8x_h100_sxm5", "10.1.1.1")
    assert host.platform.shortfall == "This gpu_8x_h100_sxm5 has 7 of 8 GPUs on its PCI bus."
    assert host.platform.private_ip == "10.1.1.1"


def test_a_declaration_does_not_hide_what_the_host_shows():
    pci = bus("2330", 7, 4)
    host = Host(platform=with_expectations(Platform("aws", "p5.48xlarge"), pci), pci=pci)
    declared = as_declared(host, "generic", "p5.4xlarge", None).platform
    assert (declared.name, declared.instance_type) == ("generic", "p5.48xlarge")
    assert "7 of 8 GPUs" in declared.shortfall


def test_an_xe9680_gets_longer_to_boot():
    assert [default_reboot_timeout(Platform(name)) for name in ("xe9680", "aws")] == [1800, 900]
