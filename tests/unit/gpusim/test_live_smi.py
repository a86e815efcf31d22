"""nvidia-smi, /proc and the kernel's log against what a live H100 answered."""

import os
import re
from xml.etree import ElementTree

import pytest
from gpusim.smi import fields, mig_command
from gpusim.smi.field_names import canonical_name

# Of these, only the form is compared: the words around the figures. Query fields come first, then XML paths.
IDENTITY = (
    "serial vbios_version inforom.img platform.module_id gpu/serial gpu/vbios_version gpu/processes/process_info/pid"
)
MOMENTARY = (
    "timestamp temperature.gpu temperature.gpu.tlimit temperature.memory power.draw power.draw.average "
    "power.draw.instant gpu/temperature/gpu_temp gpu/gpu_power_readings/average_power_draw "
    "gpu/gpu_power_readings/instant_power_draw"
)
# The GPU had not yet settled when the idle report was taken.
SETTLING = "gpu/clocks/graphics_clock gpu/clocks/sm_clock"
SIZE_OF_THE_JOB = (
    "gpu/fb_memory_usage/used gpu/fb_memory_usage/free gpu/bar1_memory_usage/used gpu/bar1_memory_usage/free "
    "gpu/utilization/gpu_util gpu/utilization/memory_util gpu/processes/process_info/used_memory"
)


def steady(values, *also):
    varying = " ".join([IDENTITY, MOMENTARY, *also]).split()

    def form(name, value):
        value = re.sub(r"GPU-[-0-9a-f]{36}", "GPU-UUID", value)
        value = re.sub(r"^\w{3} \w{3} +\d", "DAY 0", value) if name == "timestamp" else value
        return re.sub(r"\b[0-9A-F]+\b|\d+", "0", value) if name in varying else value

    return {name: form(name, value) for name, value in values.items()}


def texts(element, prefix=""):
    """The text of each element by its path, with the white space that nvidia-smi prints."""
    found = {}
    for child in element:
        found[prefix + child.tag] = child.text or ""
        found |= texts(child, f"{prefix}{child.tag}/")
    return found


@pytest.mark.parametrize("busy", [False, True])
def test_every_element_of_the_report(twin, live, smi, busy):
    name, varying = ("q-x-busy.xml", SIZE_OF_THE_JOB) if busy else ("q-x.xml", SETTLING)
    if busy:
        twin.inject("busy", gpu=0)
    output, status = smi(twin, "-q -x")
    ours, real = (ElementTree.fromstring(text) for text in (output, live.text(name)))
    assert (status, output.splitlines()[:3]) == (0, live.text(name).splitlines()[:3])
    assert ours.find("gpu").attrib == real.find("gpu").attrib
    ours, real = texts(ours), texts(real)
    assert list(ours) == [path for path in real if path in ours]
    assert steady(ours, varying) == steady({path: real[path] for path in ours}, varying)
    assert {f"gpu/ecc_errors/{tag}" for tag in ("channel_repair_pending", "unrepairable_memory")} <= ours.keys()


def test_every_query_field(twin, live, smi):
    rows = dict(line.split("\t") for line in live.text("query-gpu.tsv").splitlines())
    ours = {name: smi(twin, f"--query-gpu={name} --format=csv,noheader")[0].strip("\n") for name in rows}
    assert steady(ours) == steady(rows)
    # The live driver took the old names too, but listed only the new ones.
    offered = {name.replace("_throttle_", "_event_") for name in fields.READERS if canonical_name(name, 580)}
    assert offered - rows.keys() == set()


def test_the_lists_of_mig_and_nvlink(twin, live, smi):
    real = live.sections("mig.txt", "$ nvidia-smi ")
    assert {command: smi(twin, command) for command in real} == {command: (text, 0) for command, text in real.items()}
    lists = {f"mig {option}" for option in mig_command.ACTIONS if option.startswith("-l")}
    assert lists - real.keys() == {"mig -lcip"}  # It needs an instance.


def test_the_drivers_files_in_proc(twin, live):
    def lines(text):
        text = re.sub(r"\(builder@.*|gcc version .*|GPU-[-0-9a-f]{36}|(?<=IRQ:).*|(?<=Video BIOS:).*", "", text)
        return text.splitlines()

    real = live.sections("procfs.txt", "## ")
    files = (path for path in (twin.root / "proc/driver/nvidia").rglob("*") if path.is_file())
    ours = {f"/{path.relative_to(twin.root)}": lines(path.read_text()) for path in files}
    parameters = "/proc/driver/nvidia/params"
    assert set(ours.pop(parameters)) <= set(lines(real[parameters]))
    assert len(ours) >= 2
    assert ours == {path: lines(real[path]) for path in ours}


def test_the_kernels_log(twin, live):
    def lines(text):
        text = re.sub(
            r"^\[.*?\] |\(builder@.*|GPU-[-0-9a-f]{36}|\d{13}|(?<=pid=)\d+|(?<=0x)\w{8}", "", text, flags=re.M
        )
        # That interrupt was left over on this one board.
        return [line for line in text.splitlines() if "FBHUB" not in line and not line.startswith("Linux version")]

    twin.inject("xid", gpu=0, code=43)
    assert lines(twin.run("dmesg").stdout) == lines(live.text("dmesg.txt"))


def test_a_job_keeps_the_capability_files_open_although_mig_is_off(twin, live):
    real = live.sections("procfs.txt", "## /proc/driver/nvidia/capabilities/mig/").values()
    twin.inject("busy", gpu=0, pid=2073)
    held = {os.readlink(link) for link in (twin.root / "proc/2073/fd").iterdir()}
    minors = [re.search(r"DeviceFileMinor: (\d+)", text)[1] for text in real]
    assert {name for name in held if "caps" in name} == {f"/dev/nvidia-caps/nvidia-cap{minor}" for minor in minors}


@pytest.mark.parametrize(
    ("gpu", "driver", "listed"),
    [
        ("h200-141gb", "580.178.04", True),
        ("h100-80gb-pcie", "595.91.07", True),
        ("h100-80gb-sxm", "570.172.08", False),
        ("a100-40gb", "580.178.04", False),
        ("a100-40gb", "615.71.09", True),
    ],
)
def test_which_gpus_list_their_profiles_with_mig_off(fleet, smi, gpu, driver, listed):
    output, status = smi(fleet.light(f"a=generic,gpus={gpu},driver={driver}"), "mig -lgip")
    assert ("MIG 7g" in output, status == 0) == (listed, listed)


def test_only_the_old_persistence_mode_is_called_deprecated_and_only_once(fleet, smi):
    plain, served = fleet.light("plain=xe9680-h100", "served=xe9680-h100")
    served.inject("holder", name="nvidia-persistenced")
    for host in (plain, served):
        smi(host, "-pm 1")
    assert [host.run("dmesg").stdout.count("is deprecated") for host in (plain, served)] == [1, 0]


@pytest.mark.parametrize("repair", ["channel_repair_pending", "tpc_repair_pending", "unrepairable_memory"])
def test_each_repair_field_can_be_set_alone(twin, smi, repair):
    twin.inject("repair-flag", gpu=0, field=repair)
    report = ElementTree.fromstring(smi(twin, "-q -x")[0])
    assert [each.tag for each in report.find("gpu/ecc_errors") if each.text == "Yes"] == [repair]
