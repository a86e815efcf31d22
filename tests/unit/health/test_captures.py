"""The health parsers against output from real GPUs."""

import re
from xml.etree.ElementTree import Element

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.gpu.base import SmiGpu
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.gpu.links import NVLINK, NvLinks
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.gpu.memory import Repairs
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.gpu.pcie import PcieLink
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.gpu.table import check_gpus
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.system.backends import parse_health
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.errors import GpufleetError
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.gpu import Gpu
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.host import Host
from support.data import data_path

GEN5 = {"pcie": PcieLink(16, 16, 5)}
BASIC = {"pcie": PcieLink(16, 16, 4), "slowdown": (), "inforom": False}
A100 = {**BASIC, "ecc": 0, "row_remapping": Repairs(0, False), "sram": False, "recovery": "nothing"}
T4 = {**BASIC, "pcie": PcieLink(8, 16, 3), "ecc": 0, "retired_pages": Repairs(0, False)}


def capture(name):
    return data_path("captures", name).read_text()


@pytest.mark.parametrize(
    ("name", "device_id", "expected"),
    [
        ("qx-a100.xml", "20b0", [A100]),
        ("qx-h100.xml", "2330", [A100 | GEN5 | {"fabric_health": (), "repairs": ()}] * 8),
        ("qx-b200.xml", "2901", [A100 | GEN5 | {"fabric_health": (), "repairs": ()}] * 8),
        ("qx-t4.xml", "1eb8", [T4 | {"recovery": "nothing"}]),
        ("tesla-t4.xml", "1eb8", [T4]),
        ("a100-sxm4-v12.xml", "20b2", [BASIC | {"ecc": 0}]),
        ("rtx-3080-v13.xml", "2206", [BASIC | {"recovery": "nothing", "repairs": ()}]),
    ],
)
def test_real_reports_are_read_and_pass(name, device_id, expected):
    readings = parse_health(capture(f"xml/{name}"), str)
    assert [each.values for each in readings.values()] == expected
    assert not any(each.unreadable for each in readings.values())
    host = Host(gpus=tuple(Gpu(address, device_id) for address in readings))
    assert {finding.status for finding in check_gpus(host, readings)} == {"pass"}


@pytest.mark.parametrize(
    ("name", "tag", "text", "field", "expected"),
    [
        ("qx-a100.xml", "sram_uncorrectable_secded", "2", "ecc", 2),
        ("qx-t4.xml", "dram_uncorrectable", "3", "ecc", 3),
        ("qx-a100.xml", "remapped_row_failure", "Yes", "row_remapping", Repairs(0, False, True)),
        ("tesla-t4.xml", "pending_retirement", "Yes", "retired_pages", Repairs(0, True)),
        ("tesla-t4.xml", "clocks_throttle_reason_hw_slowdown", "Active", "slowdown", ("hw_slowdown",)),
        ("qx-t4.xml", "clocks_event_reason_sw_thermal_slowdown", "Active", "slowdown", ("sw_thermal_slowdown",)),
        ("qx-t4.xml", "current_link_width", "GPU is lost", "pcie", "the GPU is lost"),
        ("qx-a100.xml", "sram_threshold_exceeded", "Yes", "sram", True),
        ("qx-a100.xml", "gpu_recovery_action", "Drain and Reset", "recovery", "a reset"),
        ("a100-sxm4-v12.xml", "reset_required", "Yes", "recovery", "a reset"),
        ("qx-b200.xml", "summary", "Unhealthy", "fabric_health", ("an unhealthy state",)),
        ("qx-b200.xml", "channel_repair_pending", "Yes", "repairs", ("channel_repair_pending",)),
        ("qx-h100.xml", "tpc_repair_pending", "Unknown Error", "repairs", "unknown error"),
        ("qx-a100.xml", "row_remapper_histogram_none", "1 bank(s)", "row_remapping", Repairs(0, False, False, 1)),
    ],
)
def test_a_real_report_with_one_value_changed(name, tag, text, field, expected):
    xml = re.sub(f"<{tag}>[^<]*", f"<{tag}>{text}", capture(f"xml/{name}"), count=1)
    first = next(iter(parse_health(xml, str).values()))
    assert {**first.values, **first.unreadable}[field] == expected


def test_a_report_that_is_cut_off_is_an_error():
    with pytest.raises(GpufleetError, match="not in a form"):
        parse_health(capture("xml/qx-t4.xml")[:9000], str)


@pytest.mark.parametrize(
    ("bundle", "expected"),
    [
        ("h100-80gb-hbm3__590.48.01", [NvLinks(18)]),
        ("h100-mig__590.48.01", [None]),
        ("geforce-rtx-2080-super__610.57.04", [NvLinks(0)]),
    ],
)
def test_links_of_one_gpu(bundle, expected):
    text = capture(f"bundles/linux-x86_64__nvidia-{bundle}.txt")
    output = re.search(r"\$ nvidia-smi nvlink -s\n#+\n(.*?)\n#", text, re.S)[1]
    assert [NVLINK.from_smi(SmiGpu(Element("gpu"), lambda: output))] == expected


def test_links_of_a_whole_board():
    text = capture("text/nvidia-smi.nvlink.status.a100.txt").replace("Link 3: 25 GB/s", "Link 3: <inactive>", 1)
    uuids = iter(re.findall(r"UUID: (\S+)\)", text))
    xml = re.sub("<uuid>[^<]*", lambda _: f"<uuid>{next(uuids)}", capture("xml/qx-h100.xml"))
    assert [each.values["nvlink"] for each in parse_health(xml, lambda: text).values()] == [
        NvLinks(11, (3,)),
        *[NvLinks(12)] * 7,
    ]
