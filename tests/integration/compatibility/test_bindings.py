"""nvidia-ml-py at its oldest accepted release, at one from the middle and at the newest, against `nvml.h`."""

import ctypes
import importlib.util
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pynvml
import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host import nvml_structs
from support.health import examine, problems
from support.modules import BACKENDS, facts, run_module
from support.pythons import CACHE, UV, built_once

pytestmark = pytest.mark.slow

# The binding's structures that its calls fill for us, with their names in the header.
BORROWED = {
    "nvmlPciInfo_t": "nvmlPciInfo_t",
    "c_nvmlMemory_t": "nvmlMemory_t",
    "c_nvmlFieldValue_t": "nvmlFieldValue_t",
    "c_nvmlGpuInstanceInfo_t": "nvmlGpuInstanceInfo_t",
    "c_nvmlGpuInstancePlacement_t": "nvmlGpuInstancePlacement_t",
    "c_nvmlGpuInstanceProfileInfo_v2_t": "nvmlGpuInstanceProfileInfo_v2_t",
    "c_nvmlComputeInstanceProfileInfo_v2_t": "nvmlComputeInstanceProfileInfo_v2_t",
    "c_nvmlGridLicensableFeature_v4_t": "nvmlGridLicensableFeature_t",
    "c_nvmlGridLicensableFeatures_v4_t": "nvmlGridLicensableFeatures_t",
}


@pytest.fixture(params=["12.535.77", "12.570.86", "newest"])
def binding(request):
    if request.param == "newest":
        return Path(pynvml.__file__)
    folder = CACHE / "bindings" / request.param
    with built_once(folder) as needed:
        if needed:
            install = [UV, "pip", "install", "--quiet", "--python", sys.executable, "--target", folder]
            subprocess.run([*install, f"nvidia-ml-py=={request.param}"], check=True)
    return folder / "pynvml.py"


def assert_as_in_the_header(structures):
    """The compiler is the judge of each size and offset."""
    claims = []
    for name, structure in structures.items():
        claims.append(f"sizeof({name}) == {ctypes.sizeof(structure)}")
        for field, _kind in structure._fields_:
            place = getattr(structure, field)
            claims.append(
                f"offsetof({name}, {field}) == {place.offset} && sizeof((({name} *)0)->{field}) == {place.size}"
            )
    source = "#include <stddef.h>\n#include <nvml.h>\n" + "".join(f'_Static_assert({each}, "");\n' for each in claims)
    include = Path(sysconfig.get_path("purelib"), "nvidia/cu13/include")
    command = ["gcc", "-fsyntax-only", "-isystem", include, "-xc", "-"]
    done = subprocess.run(command, input=source, text=True, capture_output=True)
    assert done.returncode == 0, done.stderr


def test_our_own_structures():
    ours = {each.C_NAME: each for each in vars(nvml_structs).values() if hasattr(each, "C_NAME")}
    assert len(ours) == 6
    assert_as_in_the_header(ours)


def test_the_structures_that_we_take_from_the_binding(binding):
    spec = importlib.util.spec_from_file_location("pynvml_under_test", binding)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    assert_as_in_the_header({in_header: getattr(module, name) for name, in_header in BORROWED.items()})


def test_every_binding_sees_what_nvidia_smi_sees(fleet, binding):
    host = fleet.light("a=generic,gpus=h100-80gb-sxm*3,binding=none")
    shutil.copy(binding, host.python.parents[1] / "python-path/pynvml.py")
    assert run_module(host, "mig", layout=[{"gpus": 2, "profiles": {"3g.40gb": 2}}], backend="nvml")["changed"]
    for start in (0, 4, 4):
        host.inject("busy", gpu=2, start=start)
    host.inject("fabric-state", gpu=0, stage="in-progress")
    host.inject("fabric-health", gpu=1)
    host.inject("sram-threshold", gpu=1)
    host.inject("recovery", gpu=0)
    host.inject("repair-flag", gpu=1, field="unrepairable_memory")
    first, second = (facts(host, backend=backend)["gpus"] for backend in BACKENDS)
    assert (first, len(first[2]["processes"])) == (second, 3)
    failed = {check for check, _target, status in problems(examine(host)) if status == "failure"}
    assert failed == {"fabric", "fabric_health", "sram", "recovery", "repairs"}
