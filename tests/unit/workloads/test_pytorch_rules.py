import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.gpu import Gpu
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.host import DriverState, Host
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.workloads.model.pytorch import (
    Build,
    Installation,
)
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.workloads.plan.pytorch import judge, remedy
from support.workloads import OLD_ARCHITECTURES

CUDA = {"470.57.02": "11.4", "535.104.12": "12.2", "570.172.08": "12.8", "580.178.04": "13.0"}
V100, A100, L4, H100, B200 = "7.0", "8.0", "8.9", "9.0", "10.0"
# What the real 2.14.1+cu130 reports.
CU130 = "sm_75 sm_80 sm_86 sm_90 sm_100 sm_120"


def assess(architectures, capabilities, cuda="11.7", driver="580.178.04", version="1.13.1", **details):
    build = Build(version, cuda, None, tuple(architectures.split()))
    details = {"interpreter": "/v/bin/python", "python_version": "3.12.3", "machine": "x86_64", **details}
    installation = Installation(build=build, **details)
    gpus = tuple(Gpu(f"0000:0{n}:00.0", index=n, compute_capability=each) for n, each in enumerate(capabilities))
    host = Host(driver=DriverState("ok", driver, cuda=CUDA[driver]), gpus=gpus)
    verdicts = [judge(installation, gpu, host.driver) for gpu in gpus]
    return verdicts, remedy(installation, host, verdicts)


@pytest.mark.parametrize(
    ("architectures", "capability", "runs"),
    [
        (OLD_ARCHITECTURES, H100, False),
        (OLD_ARCHITECTURES, L4, True),
        (f"{OLD_ARCHITECTURES} compute_86", H100, True),
        ("sm_86", A100, False),
        ("compute_90", L4, False),
        ("sm_100", "10.3", True),
        ("sm_100", "12.0", False),
        ("sm_90a", H100, True),
        ("compute_90a", B200, False),
        ("sm_100a", "10.3", False),
        ("sm_100f", "10.3", True),
        ("compute_100f", "12.0", False),
        ("", H100, None),
        ("sm_90", None, None),
    ],
)
def test_binaries_stay_in_their_major_version_and_ptx_goes_forward(architectures, capability, runs):
    (verdict,), _cure = assess(architectures, [capability])
    assert verdict.can_run is runs


@pytest.mark.parametrize(
    ("architectures", "cuda", "driver", "cause"),
    [
        ("sm_90", "13.0", "570.172.08", "old_driver"),
        ("sm_90", "13.2", "580.178.04", None),
        ("sm_90", "12.6", "535.104.12", None),
        ("sm_90", "12.1", "470.57.02", "old_driver"),
        ("sm_90", "14.0", "580.178.04", "old_driver"),
        ("compute_80", "12.6", "535.104.12", "old_driver"),
        ("compute_80", "12.6", "570.172.08", None),
        ("", None, "580.178.04", "no_cuda"),
    ],
)
def test_binaries_need_the_major_version_of_cuda_and_ptx_needs_all_of_it(architectures, cuda, driver, cause):
    (verdict,), _cure = assess(architectures, [H100], cuda, driver)
    assert verdict.cause == cause


@pytest.mark.parametrize(
    ("capabilities", "driver", "version", "expected"),
    [
        ([H100], "580.178.04", "1.13.1+cu117", "2.14.1+cu130"),
        ([H100], "535.104.12", "2.13.0+cpu", "2.13.0+cu126"),
        ([V100, H100], "580.178.04", "2.12.1", "2.12.1+cu126"),
        ([B200], "580.178.04", "2.14.0.dev20260701+cpu", "2.14.1+cu130"),
    ],
)
def test_the_pip_line_fits_every_gpu_and_the_driver(capabilities, driver, version, expected):
    _verdicts, cure = assess(OLD_ARCHITECTURES, capabilities, driver=driver, version=version)
    index = f"https://download.pytorch.org/whl/{expected.partition('+')[2]}"
    assert cure.pip_install == f"/v/bin/python -m pip install torch=={expected} --index-url {index}"


@pytest.mark.parametrize(
    ("arguments", "details", "advice"),
    [
        ((OLD_ARCHITECTURES, [B200], "11.7", "570.172.08"), {}, "cu130 (it also needs driver 580 or later)"),
        ((CU130, [B200], "13.0", "570.172.08"), {}, "Upgrade the driver"),
        ((CU130, [V100, B200], "13.0"), {}, "TORCH_CUDA_ARCH_LIST='7.0;10.0'"),
        (("sm_90", ["7.5"]), {"machine": "aarch64"}, "No published build"),
        (("sm_80", [H100]), {"python_version": "3.8.10"}, "new environment with Python 3.10"),
        (("sm_80", [H100]), {"interpreter": "/my envs/$x/python"}, "'/my envs/$x/python' -m pip"),
    ],
)
def test_advice_where_a_pip_line_alone_will_not_do(arguments, details, advice):
    assert advice in assess(*arguments, **details)[1].advice
