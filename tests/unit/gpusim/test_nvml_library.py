"""The C library, under the unmodified nvidia-ml-py."""

import ctypes
import json
import signal
import subprocess
import sys
import textwrap

import pytest
from gpusim.install import build_library
from support.data import data_path

PRELUDE = """
import json, os
from ctypes import byref, c_uint
from pynvml import *

def show(*values):
    print(json.dumps(values), flush=True)

def code(function, *arguments):
    try:
        function(*arguments)
    except NVMLError as error:
        return error.value
    return 0
"""


def run(host, script):
    """What the script passed to `show`."""
    done = host.run(host.python, "-c", PRELUDE + textwrap.dedent(script))
    assert (done.returncode, done.stderr) == (0, "")
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.mark.parametrize("version", ["535.261.03", "550.163.01", "620.70.06"])
def test_symbols_are_those_of_the_real_library(version):
    library = ctypes.CDLL(build_library(version))
    for function in json.loads(data_path("nvml_functions.json").read_text())["functions"]:
        exported = function.get(f"exported_by_real_{version[:3]}", True)
        assert hasattr(library, function["symbol"]) == exported, function["symbol"]


def test_reading_and_setting(fleet):
    host = fleet.light("a=xe9680-h100")
    host.inject("busy", gpu=1, name="/opt/train")
    host.inject("lost", gpu=3)
    assert run(
        host,
        """
        nvmlInit()
        gpu = nvmlDeviceGetHandleByPciBusId("0000:3b:00.0")
        show(nvmlSystemGetDriverVersion(), nvmlSystemGetCudaDriverVersion_v2(), nvmlDeviceGetCount())
        show(nvmlDeviceGetIndex(gpu), nvmlDeviceGetMinorNumber(gpu), nvmlDeviceGetPciInfo(gpu).pciDeviceId)
        show(nvmlDeviceGetMemoryInfo(gpu).used >> 20, nvmlDeviceGetMemoryInfo(gpu, nvmlMemory_v2).used >> 20)
        show(*[nvmlSystemGetProcessName(job.pid) for job in nvmlDeviceGetComputeRunningProcesses(gpu)])
        show(code(nvmlDeviceGetHandleByIndex, 3), code(nvmlDeviceSetPowerManagementLimit, gpu, 1))
        nvmlDeviceSetEccMode(gpu, 0)
        nvmlDeviceSetPowerManagementLimit(gpu, 300000)
        nvmlDeviceSetApplicationsClocks(gpu, 2619, 1500)
        show(*nvmlDeviceGetEccMode(gpu), nvmlDeviceGetPowerManagementLimit(gpu))
        show(*nvmlDeviceGetPowerManagementLimitConstraints(gpu), nvmlDeviceGetPowerManagementDefaultLimit(gpu))
        show(nvmlDeviceGetApplicationsClock(gpu, NVML_CLOCK_SM), nvmlDeviceGetMaxClockInfo(gpu, NVML_CLOCK_MEM))
        fabric = c_nvmlGpuFabricInfoV_t()
        nvmlDeviceGetGpuFabricInfoV(gpu, byref(fabric))
        nvmlShutdown()
        show(fabric.state, code(nvmlDeviceGetCount))
        """,
    ) == [
        ["580.178.04", 13000, 8],
        [1, 5, 0x233010DE],
        [1504, 1024],
        ["/opt/train"],
        [15, 2],
        [1, 0, 300000],
        [200000, 700000, 700000],
        [1500, 2619],
        [3, 1],
    ]
    assert host.calls() == {"nvml": 1, "nvidia-smi": 0}


def test_life_cycle_of_an_instance(fleet):
    assert run(
        fleet.light("a=lambda-h100-pcie"),
        """
        nvmlInit()
        gpu = nvmlDeviceGetHandleByIndex(0)
        show(code(nvmlDeviceGetGpuInstanceProfileInfo, gpu, 2), nvmlDeviceSetMigMode(gpu, 1))
        profile = nvmlDeviceGetGpuInstanceProfileInfo(gpu, 2)
        places, count = (c_nvmlGpuInstancePlacement_t * 8)(), c_uint()
        nvmlDeviceGetGpuInstancePossiblePlacements(gpu, profile.id, places, byref(count))
        show(profile.name, profile.id, [(place.start, place.size) for place in places[: count.value]])
        instance = nvmlDeviceCreateGpuInstanceWithPlacement(gpu, profile.id, byref(places[1]))
        compute = nvmlGpuInstanceCreateComputeInstance(instance, 0)
        info = nvmlGpuInstanceGetInfo(nvmlDeviceGetGpuInstanceById(gpu, 2))
        show(info.id, info.placement.start, nvmlGpuInstanceGetComputeInstanceProfileInfo(instance, 1, 0).name)
        device = nvmlDeviceGetMigDeviceHandleByIndex(gpu, 0)
        show(nvmlDeviceGetName(device), nvmlDeviceGetGpuInstanceId(device), nvmlDeviceGetMemoryInfo(device).total >> 20)
        show(code(nvmlDeviceGetMigDeviceHandleByIndex, gpu, 1), code(nvmlGpuInstanceDestroy, instance))
        nvmlComputeInstanceDestroy(compute)
        nvmlGpuInstanceDestroy(instance)
        nvmlDeviceCreateGpuInstanceWithPlacement(gpu, profile.id, byref(places[1]))
        show(code(nvmlGpuInstanceGetInfo, instance))
        """,
    ) == [
        [0, 0],
        ["MIG 3g.40gb", 9, [[0, 4], [4, 4]]],
        [2, 4, "MIG 2c.3g.40gb"],
        ["NVIDIA H100 PCIe MIG 1c.3g.40gb", 2, 40448],
        [6, 19],
        [2],
    ]


def test_handles_work_on_both_sides_of_a_fork(fleet):
    assert run(
        fleet.light("a=aws-g4dn"),
        """
        nvmlInit()
        gpu = nvmlDeviceGetHandleByIndex(0)
        if os.fork() == 0:
            nvmlDeviceSetEccMode(gpu, 0)
            nvmlShutdown()
            os._exit(0)
        show(os.wait()[1], *nvmlDeviceGetEccMode(gpu))
        """,
    ) == [[0, 1, 0]]


@pytest.mark.parametrize(
    ("fault", "options", "code"),
    [("unloaded", {}, 9), ("mismatch", {"library": "595.91.07"}, 18)],
)
def test_failures_to_initialise(fleet, fault, options, code):
    host = fleet.light("a=aws-g4dn")
    host.inject(fault, **options)
    assert run(host, "show(code(nvmlInit))") == [[code]]
    assert host.run("nvidia-smi", "-L").returncode == code


def test_a_host_without_a_driver_never_finds_another_library(fleet):
    bare, other = fleet.light("bare=aws-g4dn,driver=none", "other=aws-g4dn")
    search = f"{bare.environment['LD_LIBRARY_PATH']}:{other.environment['LD_LIBRARY_PATH']}"
    done = bare.run(sys.executable, "-c", PRELUDE + "show(code(nvmlInit))", env={"LD_LIBRARY_PATH": search})
    assert done.stdout == "[12]\n"


def test_an_unprivileged_caller_only_reads(fleet):
    host = fleet.light("a=aws-g4dn")
    host.inject("unprivileged")
    script = "nvmlInit(); gpu = nvmlDeviceGetHandleByIndex(0)\n"
    assert run(host, script + "show(code(nvmlDeviceSetEccMode, gpu, 0), *nvmlDeviceGetEccMode(gpu))") == [[4, 1, 1]]


def test_hang_and_crash(fleet):
    host = fleet.light("a=aws-g4dn")
    host.inject("hang")
    with pytest.raises(subprocess.TimeoutExpired):
        host.run(host.python, "-c", PRELUDE + "nvmlInit()", timeout=0.5)
    host.inject("crash")
    assert host.run(host.python, "-c", PRELUDE + "nvmlInit()").returncode == -signal.SIGSEGV
