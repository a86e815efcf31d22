"""The health parsers against output from real GPUs."""

import re

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.model.readings import (
    GpuHealth,
    NvLinks,
    PcieWidth,
    RemappedRows,
    RetiredPages,
)
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.plan.gpus import check_gpus
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.system.smi import parse_health, parse_links
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.errors import GpufleetError
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.gpu import Gpu
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.host import Host
from support.data import data_path

FULL = PcieWidth(16, 16)
REMAPS = GpuHealth(pcie=FULL, ecc=0, row_remapping=RemappedRows(0, False, False), slowdown=())
T4 = GpuHealth(pcie=PcieWidth(8, 16), ecc=0, retired_pages=RetiredPages(0, False), slowdown=())


def capture(name):
    return data_path("captures", name).read_text()


@pytest.mark.parametrize(
    ("name", "device_id", "expected"),
    [
        ("qx-a100.xml", "20b0", [REMAPS]),
        ("qx-h100.xml", "2330", [REMAPS] * 8),
        ("qx-b200.xml", "2901", [REMAPS] * 8),
        ("qx-t4.xml", "1eb8", [T4]),
        ("tesla-t4.xml", "1eb8", [T4]),
        ("a100-sxm4-v12.xml", "20b2", [GpuHealth(pcie=FULL, ecc=0, slowdown=())]),
        ("rtx-3080-v13.xml", "2206", [GpuHealth(pcie=FULL, slowdown=())]),
    ],
)
def test_real_reports_are_read_and_pass(name, device_id, expected):
    readings = parse_health(capture(f"xml/{name}"), {}.get)
    assert list(readings.values()) == expected
    host = Host(gpus=tuple(Gpu(address, device_id) for address in readings))
    assert {finding.status for finding in check_gpus(host, readings)} == {"pass"}


@pytest.mark.parametrize(
    ("name", "tag", "text", "field", "expected"),
    [
        ("qx-a100.xml", "sram_uncorrectable_secded", "2", "ecc", 2),
        ("qx-t4.xml", "dram_uncorrectable", "3", "ecc", 3),
        ("qx-a100.xml", "remapped_row_failure", "Yes", "row_remapping", RemappedRows(0, False, True)),
        ("tesla-t4.xml", "pending_retirement", "Yes", "retired_pages", RetiredPages(0, True)),
        ("tesla-t4.xml", "clocks_throttle_reason_hw_slowdown", "Active", "slowdown", ("hw_slowdown",)),
        ("qx-t4.xml", "clocks_event_reason_sw_thermal_slowdown", "Active", "slowdown", ("sw_thermal_slowdown",)),
        ("qx-t4.xml", "current_link_width", "GPU is lost", "unreadable", {"pcie": "the GPU is lost"}),
    ],
)
def test_a_real_report_with_one_value_changed(name, tag, text, field, expected):
    xml = re.sub(f"<{tag}>[^<]*", f"<{tag}>{text}", capture(f"xml/{name}"), count=1)
    (health,) = parse_health(xml, {}.get).values()
    assert getattr(health, field) == expected


def test_a_report_that_is_cut_off_is_an_error():
    with pytest.raises(GpufleetError, match="not in a form"):
        parse_health(capture("xml/qx-t4.xml")[:9000], {}.get)


@pytest.mark.parametrize(
    ("bundle", "expected"),
    [
        ("h100-80gb-hbm3__590.48.01", [NvLinks(18)]),
        ("h100-mig__590.48.01", []),
        ("geforce-rtx-2080-super__610.57.04", [NvLinks(0)]),
    ],
)
def test_links_of_one_gpu(bundle, expected):
    text = capture(f"bundles/linux-x86_64__nvidia-{bundle}.txt")
    output = re.search(r"\$ nvidia-smi nvlink -s\n#+\n(.*?)\n#", text, re.S)[1]
    assert list(parse_links(output).values()) == expected


def test_links_of_a_whole_board():
    text = capture("text/nvidia-smi.nvlink.status.a100.txt").replace("Link 3: 25 GB/s", "Link 3: <inactive>", 1)
    assert list(parse_links(text).values()) == [NvLinks(11, (3,)), *[NvLinks(12)] * 7]
