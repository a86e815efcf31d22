import json

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.gpu.base import Readings
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.gpu.links import NvLinks
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.gpu.table import check_gpus
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.rules.host import (
    CudaProbe,
    check_count,
    check_cuda,
    check_driver,
    check_fabric,
)
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.rules.xids import check_sxids, check_xids
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.gpu import Gpu
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.host import (
    DriverState,
    Fabric,
    Host,
    Platform,
)
from support.data import data_path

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
    assert [(each.target, each.status) for each in check_xids(Host(gpus=GPUS), "\n".join(lines), {})] == expected


def test_what_the_catalogue_says_of_each_xid():
    remedies = {
        "RESET_GPU": "reset",
        "RESTART_BM": "reboot",
        "RESTART_VM": "reboot",
        "RESTART_APP": "none",
        "IGNORE": "none",
    }
    rows = [
        row for row in json.loads(data_path("cluster/xid/catalog.json").read_text()) if row["immediate"] in remedies
    ]
    assert len(rows) > 80
    for row in rows:
        (finding,) = check_xids(Host(gpus=GPUS), xid(row["xid"]), {})
        remedy = remedies[row["immediate"]]
        assert (finding.remedy, finding.status) == (remedy, "warning" if remedy == "none" else "failure"), row


ASKED = xid(154, "GPU recovery action changed from 0x0 (None) to 0x1 (GPU Reset Required)")
DRAINED = xid(154, "GPU recovery action changed from 0x0 (None) to 0x3 (Drain P2P)")


@pytest.mark.parametrize(
    ("lines", "now", "expected"),
    [
        ([xid(119), ASKED], {"0000:db:00.0": "nothing"}, ["warning"]),
        ([xid(119), ASKED], {"0000:db:00.0": "a reset"}, ["failure"]),
        ([xid(119), ASKED], {"0000:19:00.0": "nothing"}, ["failure"] * 2),
        ([xid(119), DRAINED], {"0000:db:00.0": "nothing"}, ["failure"]),
        ([xid(46)], {"0000:db:00.0": "nothing"}, ["failure"]),
        ([DRAINED], {}, ["warning"]),
        ([xid(149, "NETIR Fatal XC0"), xid(149, "NETIR Nonfatal XC0")], {}, ["failure"]),
    ],
)
def test_only_a_reset_that_shows_ends_a_failure(lines, now, expected):
    assert [each.status for each in check_xids(Host(gpus=GPUS), "\n".join(lines), now)] == expected


def test_a_fatal_sxid_stands_until_the_driver_is_loaded_again():
    fatal = "nvidia-nvswitch1: SXid (PCI:0000:84:00.0): 20034, Fatal, Link 30 LTSSM Fault Up"
    statuses = [check_sxids("\n".join(lines))[0].status for lines in ([LOADED, fatal], [fatal, LOADED])]
    assert statuses == ["failure", "warning"]


@pytest.mark.parametrize(
    ("switched", "links", "expected"),
    [
        (True, [NvLinks(18), NvLinks(0)], ["failure"]),
        (True, [NvLinks(18), NvLinks(17)], ["failure"]),
        (True, [NvLinks(8, (8, 9))] * 2, ["failure"] * 2),
        (True, [NvLinks(0)] * 2, ["failure"] * 2),
        (True, [NvLinks(18), None], ["failure"]),
        (False, [NvLinks(0)] * 2, ["pass"]),
        (False, [NvLinks(12), NvLinks(8, (0, 1, 2, 3))], ["warning"]),
    ],
)
def test_links_are_held_to_those_of_peers(switched, links, expected):
    readings = {
        gpu.pci_address: Readings({"nvlink": each} if each else {}) for gpu, each in zip(GPUS, links, strict=True)
    }
    findings = check_gpus(Host(gpus=GPUS, fabric=Fabric(required=switched)), readings)
    assert [finding.status for finding in findings if finding.check == "nvlink"] == expected


def test_links_that_a_board_for_export_leaves_out_pass():
    gpus = tuple(Gpu(gpu.pci_address, "2324") for gpu in GPUS)
    readings = {gpu.pci_address: Readings({"nvlink": NvLinks(8, (8, 9))}) for gpu in gpus}
    findings = check_gpus(Host(gpus=gpus, fabric=Fabric(required=True)), readings)
    assert {finding.status for finding in findings if finding.check == "nvlink"} == {"pass"}


@pytest.mark.parametrize(("expected", "status"), [(None, "pass"), (2, "pass"), (8, "failure"), (1, "warning")])
def test_the_expected_count(expected, status):
    assert [finding.status for finding in check_count(Host(Platform(expected_gpus=expected), gpus=GPUS))] == [status]


def test_too_few_switches_are_a_warning():
    host = Host(Platform(expected_nvswitches=4), fabric=Fabric(3, True, manager_active=True), gpus=GPUS)
    assert (check_fabric(host).status, "3 NVSwitches" in check_fabric(host).message) == ("warning", True)


def test_a_module_on_disk_that_the_next_boot_would_break_on():
    finding = check_driver(
        Host(driver=DriverState("ok", loaded="570.172.08", on_disk="580.105.08", library="570.172.08")), ()
    )
    assert finding.status == "warning"
    assert finding.advice.startswith("Do not reboot")


def test_a_gpu_that_cuda_does_not_find():
    assert check_cuda(Host(), CudaProbe(asked_for=8, found=7)).status == "failure"


def test_a_gpu_that_is_gone_from_the_readings_passes_no_check():
    findings = check_gpus(Host(gpus=GPUS), {GPUS[0].pci_address: Readings()})
    assert {(finding.target, finding.status) for finding in findings} == {("GPU 1", "warning")}
