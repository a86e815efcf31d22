import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.model.readings import (
    CudaProbe,
    GpuHealth,
    NvLinks,
)
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.plan.gpus import check_gpus
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.plan.host import (
    check_count,
    check_cuda,
    check_driver,
    check_fabric,
)
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.plan.xids import check_xids
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.gpu import Gpu
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.host import Driver, Fabric, Host, Platform

GPUS = (Gpu("0000:19:00.0", "2330", index=0), Gpu("0000:db:00.0", "2330", index=1))
LOADED = "[    9.1] NVRM: loading NVIDIA UNIX x86_64 Kernel Module  535.104.12  Wed Sep 20 09:35:17 UTC 2023"
RECOVERED = "GPU recovery action changed from 0x1 (GPU Reset Required) to 0x0 (None)"


def xid(code, text="pid='<unknown>', name=<unknown>", bus="db"):
    return f"[ 4711.2] NVRM: Xid (PCI:0000:{bus}:00): {code}, {text}"


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ([LOADED, "nvidia-nvswitch0: SXid (PCI:0000:83:00.0): 12028, Non-fatal"], [("host", "pass")]),
        ([LOADED, xid(79), xid(79)], [("GPU 1", "failure")]),
        ([xid(13), xid(9999)], [("GPU 1", "warning")] * 2),
        ([xid(119), LOADED], [("GPU 1", "warning")]),
        ([xid(119), LOADED, xid(119)], [("GPU 1", "failure")]),
        ([xid(95, bus="19"), xid(95), xid(154, RECOVERED)], [("GPU 0", "failure"), ("GPU 1", "warning")]),
        ([xid(154, "GPU recovery action changed from 0x0 (None) to 0x2 (OS Reboot)")], [("GPU 1", "failure")]),
        ([xid(79, bus="5d")], [("GPU 0000:5d:00.0", "failure")]),
    ],
)
def test_xids(lines, expected):
    assert [(each.target, each.status) for each in check_xids(Host(gpus=GPUS), "\n".join(lines))] == expected


@pytest.mark.parametrize(
    ("switched", "links", "expected"),
    [
        (True, [NvLinks(18), NvLinks(0)], ["failure"]),
        (True, [NvLinks(18), NvLinks(17)], ["failure"]),
        (True, [NvLinks(8, (8, 9))] * 2, ["warning"] * 2),
        (True, [NvLinks(0)] * 2, ["warning"] * 2),
        (True, [NvLinks(18), None], ["pass"]),
        (False, [NvLinks(0)] * 2, ["pass"]),
        (False, [NvLinks(12), NvLinks(8, (0, 1, 2, 3))], ["warning"]),
    ],
)
def test_links_are_held_to_those_of_peers(switched, links, expected):
    readings = {gpu.pci_address: GpuHealth(nvlink=each) for gpu, each in zip(GPUS, links, strict=True)}
    findings = check_gpus(Host(gpus=GPUS, fabric=Fabric(required=switched)), readings)
    assert [finding.status for finding in findings if finding.check == "nvlink"] == expected


@pytest.mark.parametrize(("expected", "status"), [(None, "pass"), (2, "pass"), (8, "failure"), (1, "warning")])
def test_the_expected_count(expected, status):
    assert [finding.status for finding in check_count(Host(Platform(expected_gpus=expected), gpus=GPUS))] == [status]


def test_too_few_switches_are_a_warning():
    host = Host(Platform(expected_nvswitches=4), fabric=Fabric(3, True, manager_active=True), gpus=GPUS)
    assert (check_fabric(host).status, "3 NVSwitches" in check_fabric(host).message) == ("warning", True)


def test_a_module_on_disk_that_the_next_boot_would_break_on():
    finding = check_driver(Host(driver=Driver("ok", loaded="570.172.08", on_disk="580.105.08", library="570.172.08")))
    assert finding.status == "warning"
    assert finding.advice.startswith("Do not reboot")


def test_a_gpu_that_cuda_does_not_find():
    assert check_cuda(CudaProbe(asked_for=8, found=7)).status == "failure"
