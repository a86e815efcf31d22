"""Every function of the C library against what a live H100 answered."""

import json
import re
import subprocess
from xml.etree import ElementTree

from gpusim.install import build_library

# Of these, only the type of the answer is compared. A name after a dot is one part of the answer.
IDENTITY = (
    "DeviceGetBoardPartNumber DeviceGetInforomImageVersion DeviceGetSerial DeviceGetUUID DeviceGetVbiosVersion "
    "SystemGetDriverBranch.branch"
)
MOMENTARY = (
    "DeviceGetBAR1MemoryInfo.bar1Free DeviceGetBAR1MemoryInfo.bar1Used DeviceGetClockInfo(0) DeviceGetClockInfo(1) "
    "DeviceGetPowerUsage DeviceGetTemperature(0) DeviceGetTemperatureV(0) DeviceGetTemperatureV1(0)"
)
VARIES = set(f"{IDENTITY} {MOMENTARY}".split())

# What the readings cannot speak for. Nothing was written to the live GPU, so it never had an instance either.
WRITES = re.compile(r"nvmlDevice(Set|Reset|Clear|Create)\w+")
NEEDS_AN_INSTANCE = re.compile(r"nvml(GpuInstance|ComputeInstance)\w+")
NOT_RECORDED = {
    *("nvmlErrorString", "nvmlInit_v2", "nvmlDeviceValidateInforom", "nvmlDeviceGetMemoryErrorCounter"),
    *("nvmlDeviceGetCpuAffinity", "nvmlDeviceGetP2PStatus", "nvmlDeviceGetTopologyCommonAncestor"),
    *("nvmlDeviceGetGpuInstances", "nvmlDeviceGetGpuInstanceById", "nvmlDeviceGetMigDeviceHandleByIndex"),
    "nvmlDeviceGetDeviceHandleFromMigDeviceHandle",
}

# Makes each call through the unmodified nvidia-ml-py, and notes the library's functions that it reaches.
REPLAY = """
import ctypes, json, sys
import pynvml
from pynvml import *

reached, find = [], pynvml._nvmlGetFunctionPointer

def noting(name):
    function = find(name)
    reached.append(name)
    return function

def plain(value):
    if isinstance(value, ctypes.Structure):
        return {name: plain(getattr(value, name)) for name, *_ in value._fields_}
    if isinstance(value, (list, tuple, ctypes.Array)):
        return [plain(each) for each in value]
    if isinstance(value, ctypes.c_uint):
        return value.value
    return value.decode() if isinstance(value, bytes) else value

def filled(function, structure):
    function(gpu, ctypes.byref(structure))
    return structure

def placements(profile):
    found, count = (c_nvmlGpuInstancePlacement_t * 8)(), ctypes.c_uint(8)
    nvmlDeviceGetGpuInstancePossiblePlacements(gpu, profile, found, ctypes.byref(count))
    return [[each.start, each.size] for each in found[: count.value]]

pynvml._nvmlGetFunctionPointer = noting
nvmlInit()
gpu, answers = nvmlDeviceGetHandleByIndex(0), {}
for call in sys.argv[1:]:
    before = len(reached)
    try:
        answers[call] = plain(eval(call))
    except NVMLError as error:
        if len(reached) > before:
            answers[call] = {"error": error.value}
nvmlShutdown()
print(json.dumps([answers, reached]))
"""


def replay(host, calls):
    """The answers to those calls that the library has a function for, and the functions that were reached."""
    done = host.run(host.python, "-c", REPLAY, *calls)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


def steady(call, answer):
    name = re.sub(r"^nvml|gpu(, )?", "", call).removesuffix("()")
    if isinstance(answer, dict):
        return {part: type(value) if f"{name}.{part}" in VARIES else value for part, value in answer.items()}
    return type(answer) if name in VARIES else answer


def implied_by_nvidia_smi(live):
    """Calls that were not recorded, but whose answers nvidia-smi printed."""
    gpu, profiles = ElementTree.fromstring(live.text("q-x.xml")).find("gpu"), live.text("mig.txt")
    calls = {
        "nvmlDeviceGetIndex(nvmlDeviceGetHandleByUUID(nvmlDeviceGetUUID(gpu)))": 0,
        f"nvmlDeviceGetIndex(nvmlDeviceGetHandleByPciBusId({gpu.get('id')!r}))": 0,
        "nvmlDeviceIsMigDeviceHandle(gpu)": 0,
        "filled(nvmlDeviceGetGpuFabricInfo, c_nvmlGpuFabricInfo_t()).state": {"N/A": 0}[gpu.findtext("fabric/state")],
        "filled(nvmlDeviceGetGpuFabricInfoV, c_nvmlGpuFabricInfo_v3_t()).state": 0,
        "filled(nvmlDeviceGetSramEccErrorStatus, c_nvmlEccSramErrorStatus_v1_t()).bThresholdExceeded": (
            gpu.findtext(".//sram_threshold_exceeded") == "Yes"
        ),
        "[[each.nvmlReturn, each.value.uiVal] for each in nvmlDeviceGetFieldValues(gpu, [230])]": [
            [0, gpu.findtext("gpu_recovery_action") != "None"]
        ],
    }
    for part in gpu.find("fb_memory_usage"):
        calls[f"nvmlDeviceGetMemoryInfo(gpu, nvmlMemory_v2).{part.tag} >> 20"] = int(part.text.split()[0])
    for clocks in gpu.find("supported_clocks"):
        memory, *graphics = (int(each.text.split()[0]) for each in clocks)
        calls[f"nvmlDeviceGetSupportedGraphicsClocks(gpu, {memory})"] = graphics
    for profile, starts, size in re.findall(r"Profile ID +(\d+) .*\{(.*)\}:(\d+)", profiles):
        calls[f"placements({profile})"] = [[int(start), int(size)] for start in starts.split(",")]
    for name, profile in re.findall(r"\| +0  (MIG \S+) +(\d+)", profiles):
        calls[f"nvmlDeviceGetGpuInstanceProfileInfoById(gpu, {profile}).name"] = name
    return calls


def with_the_first_structure(calls):
    """The oldest function for profiles gives the same answer, without a version and a name."""
    return {
        call.replace(")", ", version=1)"): {part: answer[part] for part in answer.keys() - {"version", "name"}}
        for call, answer in calls.items()
        if call.startswith("nvmlDeviceGetGpuInstanceProfileInfo(")
    }


def test_every_function_answers_as_the_live_one_did(twin, live):
    recorded = json.loads(live.text("nvml.json"))["calls"]
    real = recorded | with_the_first_structure(recorded) | implied_by_nvidia_smi(live)
    answers, reached = replay(twin, real)
    assert {call: steady(call, answer) for call, answer in answers.items()} == {
        call: steady(call, real[call]) for call in answers
    }

    job = ElementTree.fromstring(live.text("q-x-busy.xml")).find(".//process_info")
    twin.inject("busy", gpu=0, pid=job.findtext("pid"))
    answers, reached_when_busy = replay(twin, [f"nvmlSystemGetProcessName({job.findtext('pid')})"])
    assert list(answers.values()) == [job.findtext("process_name")]

    listing = subprocess.check_output(["nm", "-D", "--defined-only", build_library("580.178.04")], text=True)
    exported = set(re.findall(r" T (nvml\w+)", listing))
    unseen = exported - {*reached, *reached_when_busy}
    assert {name for name in unseen if not WRITES.match(name) and not NEEDS_AN_INSTANCE.match(name)} == NOT_RECORDED
