import pytest
from support.health import GPU_CHECKS, examine, problems
from support.modules import run_module, run_playbook

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "spec",
    ["xe9680-h100,driver=525.60.13", "aws-p4d", "generic,gpus=t4+a10+h100-80gb-pcie+b200,driver=620.70.06"],
)
def test_sound_hosts_pass_every_check(fleet, spec):
    assert problems(examine(fleet.light(f"a={spec}"))) == set()


def test_a_slow_driver_is_asked_only_a_few_times(fleet):
    host = fleet.light("a=xe9680-h100")
    examine(host)
    assert host.calls()["nvml"] == 1
    assert host.calls()["nvidia-smi"] <= 9


def test_a_host_without_gpus_is_healthy(fleet):
    assert run_module(fleet.light("a=cpu-only"), "health_info")["healthy"]


def test_each_fault_is_found_on_its_own_gpu(fleet):
    host = fleet.light("a=xe9680-h100")
    host.inject("nvlink-down", gpu=0, link=17)
    host.inject("pcie-width", gpu=1, width=8)
    host.inject("ecc-errors", gpu=2, count=2)
    host.inject("memory-repair", gpu=2)
    host.inject("memory-repair", gpu=3, status="failed")
    host.inject("memory-repair", gpu=4, status="done")
    for gpu, cause in enumerate(("thermal", "power-brake", "software-thermal", "hardware")):
        host.inject("slowdown", gpu=gpu, cause=cause)
    host.inject("xid", gpu=5, code=119)
    host.inject("xid", gpu=6, code=31)
    host.run("nvidia-smi", "-i", "7", "-mig", "1", check=True)

    result = examine(host)

    assert problems(result) == {
        ("nvlink", "GPU 0", "failure"),
        ("pcie", "GPU 1", "warning"),
        ("ecc", "GPU 2", "failure"),
        ("row_remapping", "GPU 2", "warning"),
        ("row_remapping", "GPU 3", "failure"),
        ("slowdown", "GPU 0", "failure"),
        ("slowdown", "GPU 1", "failure"),
        ("slowdown", "GPU 2", "warning"),
        ("slowdown", "GPU 3", "warning"),
        ("recovery", "GPU 5", "failure"),
        ("xid", "GPU 5", "failure"),
        ("xid", "GPU 6", "warning"),
        ("mig", "GPU 7", "warning"),
    }
    assert "(down: 17)" in result["msg"]
    assert "Check the power supplies" in result["msg"]


def test_retired_pages_and_what_a_reboot_cures(fleet):
    host = fleet.light("a=generic,gpus=t4*2,driver=525.85.12")
    host.inject("memory-repair", gpu=0)
    host.inject("ecc-errors", gpu=0)
    host.inject("xid", gpu=0, code=48)
    host.inject("memory-repair", gpu=1, status="done", count=60)
    worn = {("retired_pages", "GPU 1", "failure")}
    curable = {("retired_pages", "GPU 0", "warning"), ("ecc", "GPU 0", "failure"), ("xid", "GPU 0", "failure")}
    assert problems(examine(host)) == worn | curable
    host.reboot()
    assert problems(examine(host)) == worn


def test_error_802_is_found_although_nvidia_smi_works(fleet):
    host = fleet.light("a=xe9680-h100")
    host.inject("fabric-down")
    assert host.run("nvidia-smi").returncode == 0
    result = examine(host)
    assert problems(result) == {("fabric", "host", "failure"), ("cuda", "host", "failure")}
    assert "802 (CUDA_ERROR_SYSTEM_NOT_READY)" in result["msg"]


@pytest.mark.parametrize("fault", ["lost", "missing"])
def test_a_silent_gpu_is_named_and_the_others_are_checked(fleet, fault):
    host = fleet.light("a=generic,gpus=a100-40gb*3")
    host.inject("ecc-errors", gpu=2)
    host.inject(fault, gpu=1)
    result = examine(host)
    last = "GPU 2" if fault == "lost" else "GPU 1"
    assert problems(result) == {("gpu_count", "GPU 0000:0f:00.0", "failure"), ("ecc", last, "failure")}
    assert "has 3 GPUs and the driver answers for 2" in result["msg"]
    assert "gpu_driver_version" not in result["msg"]


def test_fewer_gpus_than_the_platform_has(fleet):
    result = run_module(fleet.light("a=xe9680-h100,gpus=h100-80gb-sxm*7"), "health_info")
    assert problems(result) == {("gpu_count", "host", "failure")}


@pytest.mark.parametrize(("fault", "options"), [("mismatch", {"library": "595.91.07"}), ("unloaded", {})])
def test_without_a_working_driver_nothing_else_is_taken_for_a_pass(fleet, fault, options):
    host = fleet.light("a=aws-g4dn")
    host.inject(fault, **options)
    statuses = {finding["check"]: finding["status"] for finding in examine(host)["findings"]}
    assert statuses.pop("driver") == "failure"
    assert {check for check, status in statuses.items() if status != "warning"} == {
        "gpu_count",
        "fabric",
        *("xid", "sxid"),
        *("rdma", "gpudirect", "acs", "iommu"),
    }


def test_what_cannot_be_read_is_a_warning(fleet):
    host = fleet.light("a=aws-g4dn")
    host.inject("field-error", field="health")
    host.inject("log-restricted")
    others = ("fabric_health", "sram", "repairs", "inforom", "license")
    unread = {(check, "GPU 0", "warning") for check in GPU_CHECKS if check not in others}
    assert problems(examine(host)) == {*unread, ("xid", "host", "warning")}


def test_cuda_that_hangs_is_abandoned(fleet):
    host = fleet.light("a=aws-g4dn")
    host.inject("cuda-hang")
    result = run_module(host, "health_info", timeout=4)
    assert problems(result) == {("cuda", "host", "failure")}
    assert "did not answer within 4 s" in result["msg"]


def test_a_missing_libcuda_fails(fleet):
    host = fleet.light("a=aws-g4dn")
    (host.root / "usr/lib/x86_64-linux-gnu/libcuda.so.1").unlink()
    message = run_module(host, "health_info")["msg"]
    # The loader stopped inside the simulated host, and so never looks for this machine's library.
    assert "libcuda.so.1 cannot be loaded (../../last-library/" in message


def test_jobs_are_not_disturbed_and_the_callers_devices_do_not_matter(fleet, monkeypatch):
    host = fleet.light("a=generic,gpus=h100-80gb-pcie*2,driver=535.104.12")
    for command in ("-pm 1", "-i 0 -c 3", "-i 1 -mig 1", "mig -i 1 -cgi 9,9 -C"):
        host.run("nvidia-smi", *command.split(), check=True)
    host.inject("busy", gpu=0)
    writes = host.log()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert problems(examine(host)) == set()
    assert (host.machine.cuda_contexts(), host.log()) == (0, writes)


def test_the_role_fails_only_the_unfit_host(fleet):
    warm, broken = fleet.light("warm=aws-g4dn", "broken=aws-g4dn")
    warm.inject("slowdown", gpu=0, cause="software-thermal")
    broken.inject("cuda-error", code=803)
    playbook = fleet.folder / "health.yml"
    playbook.write_text(
        "- hosts: all\n  gather_facts: false\n  roles: [gpufleet.nvidia.gpu_health]\n"
        "  tasks: [debug: {msg: '{{ inventory_hostname }}: {{ gpu_health_result.msg }}'}]\n"
    )
    run = run_playbook(fleet, playbook=playbook)
    assert run.rc == 2
    assert "warm: Healthy, with 1 warning." in run.output
    assert "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH" in run.output
    assert "broken: CUDA" not in run.output


@pytest.mark.booted
def test_a_booted_host(fleet):
    host = fleet.boot("a=xe9680-h100,driver=525.60.13")
    host.run("systemctl", "is-system-running", "--wait")
    assert problems(run_module(host, "health_info", backend="nvidia-smi")) == set()
    assert run_module(host, "benchmark", gpus=0, samples=5)["passed"]
    host.run("systemctl", "stop", "nvidia-fabricmanager", check=True)
    host.inject("xid", gpu=3, code=74)
    expected = {("fabric", "host", "failure"), ("cuda", "host", "failure"), ("xid", "GPU 3", "failure")}
    assert problems(run_module(host, "health_info", backend="auto")) == expected
