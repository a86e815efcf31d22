"""Every real report of a healthy machine passes the GPUs' checks, and acceptance, which forgives no warning."""

import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.gpu.table import check_gpus
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.system.backends import parse_health
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.host import Fabric, Host
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.smi_output import parse_report
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._accept.candidate import Candidate
from support.data import data_path

# Where `-q -x` has what `-q` prints under these headings.
PATHS = {
    "GPU UUID": "uuid",
    "MIG Mode/Current": "mig_mode/current_mig",
    "Inforom Version/Image Version": "inforom_version/img_version",
    "GPU Virtualization Mode/Virtualization Mode": "gpu_virtualization_mode/virtualization_mode",
    "GPU Recovery Action": "gpu_recovery_action",
    "GPU Reset Status/(.*)": "gpu_reset_status/{}",
    "PCI/Device Id": "pci/pci_device_id",
    "PCI/GPU Link Info/Link Width/(.*)": "pci/pci_gpu_link_info/link_widths/{}_link_width",
    "Clocks Event Reasons/(?:HW Slowdown/)?(.*)": "clocks_event_reasons/clocks_event_reason_{}",
    "ECC Errors/Volatile/(.*)": "ecc_errors/volatile/{}",
    "ECC Errors/Aggregate/(.*)": "ecc_errors/aggregate/{}",
    "ECC Errors/([^/]*)": "ecc_errors/{}",
    "Remapped Rows/Correctable Error": "remapped_rows/remapped_row_corr",
    "Remapped Rows/Uncorrectable Error": "remapped_rows/remapped_row_unc",
    "Remapped Rows/Pending": "remapped_rows/remapped_row_pending",
    "Remapped Rows/Remapping Failure Occurred": "remapped_rows/remapped_row_failure",
    "Remapped Rows/Bank .*/(.*)": "remapped_rows/row_remapper_histogram/row_remapper_histogram_{}",
    "Fabric/State": "fabric/state",
    "Fabric/Health/(.*)": "fabric/health/{}",
}


def as_xml(text):
    log, headings = ElementTree.Element("nvidia_smi_log"), []
    for line in text[re.search("^GPU 0", text, re.M).start() :].splitlines():
        if line.startswith("GPU "):
            gpu = ElementTree.SubElement(log, "gpu", id=line.split()[1])
        elif line.startswith("    "):
            name, _, value = line.partition(" : ")
            headings[(len(line) - len(line.lstrip())) // 4 - 1 :] = [name.strip()]
            for pattern, path in PATHS.items():
                if value and (found := re.fullmatch(pattern, "/".join(headings))):
                    element = gpu
                    for tag in path.format(*(re.sub(r"\W", "_", each.lower()) for each in found.groups())).split("/"):
                        known = element.find(tag)
                        element = ElementTree.SubElement(element, tag) if known is None else known
                    element.text = value.strip()
    return ElementTree.tostring(log, encoding="unicode")


def machines():
    """Each is a name, `-q -x` and `nvlink -s`."""
    for path in (*data_path("captures/xml").iterdir(), *data_path("live-h100").glob("*.xml")):
        yield path.name, path.read_text(), ""
    for path in data_path("captures/bundles").iterdir():
        sections = re.findall(r"\$ nvidia-smi ([^\n]*)\n#+\n(.*?)(?=\n#{9}|\Z)", path.read_text(), re.S)
        yield from ((path.name, as_xml(text), dict(sections)["nvlink -s"]) for each, text in sections if each == "-q")
    # Only its links were recorded, so each is given the report of another A100.
    links = data_path("captures/text/nvidia-smi.nvlink.status.a100.txt").read_text()
    xml = data_path("captures/xml/qx-a100.xml").read_text()
    one = re.search("<gpu .*</gpu>", xml, re.S)[0]
    board = (
        re.sub('id="[^"]*"', f'id="00000000:0{index}:00.0"', re.sub("<uuid>[^<]*", f"<uuid>{uuid}", one), count=1)
        for index, uuid in enumerate(re.findall(r"UUID: (\S+)\)", links))
    )
    yield "a100 links", xml.replace(one, "".join(board)), links


def judged(xml, links, *, in_guest=None):
    """The checks that had readings, those that did not pass, and the stages that an acceptance fails."""
    bare = re.sub("<mig_devices>.*?</mig_devices>", "", xml, flags=re.S)  # Their names are in another output.
    gpus = [replace(gpu, passthrough=in_guest or gpu.passthrough) for gpu in parse_report(bare, {}).gpus]
    readings = parse_health(xml, lambda: links)
    findings = list(check_gpus(Host(gpus=tuple(gpus), fabric=Fabric(required=len(gpus) == 8)), readings))
    candidate = Candidate({"status": "ok", "state": {"ignored": [], "speed": None, "lacks": {}}})
    candidate.judge_quick_stages(findings, check_mode=False)
    read = {name for each in readings.values() for name in each.values}
    return read, {each.check for each in findings if each.status != "pass"}, candidate.failed


def test_each_passes_and_its_twin_with_one_value_changed_does_not():
    found, read_anywhere = list(machines()), set()
    assert len(found) >= 18
    for name, xml, links in found:
        read, *verdict = judged(xml, links)
        assert (read >= {"pcie", "slowdown"}, verdict) == (True, [set(), []]), name
        braked = re.sub("(_reason_hw_power_brake_slowdown>)Not ", r"\1", xml, count=1)
        assert judged(braked, links)[1:] == ({"slowdown"}, ["health"]), name
        narrow = re.sub("(<current_link_width>)16x", r"\g<1>8x", xml)
        assert judged(narrow, links, in_guest=True)[1:] == (set(), []), name
        read_anywhere |= read
    assert read_anywhere >= {"nvlink", "ecc", "sram", "row_remapping", "repairs", "inforom", "fabric_health"}


def test_the_one_capture_of_a_sick_machine_fails():
    """The power brake is on in all eight of its GPUs."""
    text = data_path("captures/text/nvidia-smi-query.535.161.08.out.0.valid.txt").read_text()
    assert judged(as_xml(text), "")[1:] == ({"slowdown"}, ["health"])


@pytest.mark.parametrize(
    ("tag", "text", "check"),
    [
        ("unrepairable_memory", "Yes", "repairs"),
        ("channel_repair_pending", "Yes", "repairs"),
        ("tpc_repair_pending", "Yes", "repairs"),
        ("sram_uncorrectable_parity", "1", "ecc"),
        ("sram_uncorrectable_secded", "1", "ecc"),
        ("dram_uncorrectable", "1", "ecc"),
        ("sram_threshold_exceeded", "Yes", "sram"),
        ("remapped_row_pending", "Yes", "row_remapping"),
        ("remapped_row_failure", "Yes", "row_remapping"),
        ("row_remapper_histogram_none", "1 bank(s)", "row_remapping"),
        ("gpu_recovery_action", "Reset", "recovery"),
        ("img_version", "Unknown Error", "inforom"),
        ("dram_correctable", "40", None),
        ("remapped_row_unc", "2", None),
        ("replay_counter", "174", None),
    ],
)
def test_each_field_of_the_live_h100_that_tells_of_damage(tag, text, check):
    xml, changed = re.subn(f"<{tag}>[^<]*", f"<{tag}>{text}", data_path("live-h100/q-x.xml").read_text(), count=1)
    assert (changed, *judged(xml, "")[1:]) == ((1, {check}, ["health"]) if check else (1, set(), []))


def test_links_that_mig_has_turned_off_are_not_missed():
    """An HGX A100 takes down the links of a GPU in MIG mode. NVML is not asked for them either."""
    _name, xml, links = list(machines())[-1]
    first = re.search(r"\)\n(.*?)^GPU", links, re.S | re.M)
    links = links[: first.start(1)] + re.sub(r"[\d.]+ GB/s", "<inactive>", first[1]) + links[first.end(1) :]
    for mode, missed in (("Enabled", set()), ("Disabled", {"nvlink"})):
        assert judged(re.sub("<current_mig>[^<]*", f"<current_mig>{mode}", xml, count=1), links)[1] == missed
