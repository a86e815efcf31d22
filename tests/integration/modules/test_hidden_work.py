"""Work that the driver's process list does not show."""

import pytest
from support.mig import devices, placed, query, split
from support.modules import facts, run_module
from support.workloads import hand_over, start_container, turned_down, write

DOCKER = "/system.slice/docker-{}.scope"
WHOLE = [{"profiles": {"7g": 1}}]


def start(host, command, *files, pid=7001, group="/user.slice", comm=None):
    """What /proc shows of a process on a light host."""
    write(host, f"/proc/{pid}/cmdline", command.replace(" ", "\0") + "\0")
    write(host, f"/proc/{pid}/comm", f"{comm or command.split()[0].rpartition('/')[2][:15]}\n")
    write(host, f"/proc/{pid}/cgroup", f"0::{group}\n")
    (host.root / f"proc/{pid}/fd").mkdir()
    for number, file in enumerate(files):
        (host.root / f"proc/{pid}/fd/{number}").symlink_to(file)


def reboot_plan(host, **request):
    plan = run_module(host, "plan_info", ecc_enabled=False, ecc_gpus=0, allow_reboot=True, **request)
    return plan["status"], plan["msg"]


def test_a_program_with_the_device_open_defers_the_reboot_until_it_ends(fleet, backend):
    host = fleet.light("h=aws-g4dn")
    host.inject("holder", name="jupyter", pid=4242)
    status, why = reboot_plan(host, backend=backend)
    assert (status, "GPU 0 is busy with jupyter (pid 4242)" in why) == ("deferred", True)
    (gpu,) = facts(host, backend=backend)["gpus"]
    assert (gpu["busy"], gpu["processes"], [each["pid"] for each in gpu["holders"]]) == (True, [], [4242])
    host.inject("release")
    assert reboot_plan(host, backend=backend)[0] == "would_change"


@pytest.mark.parametrize("listing_fails", [False, True])
def test_monitors_and_daemons_are_not_work(fleet, listing_fails):
    host = fleet.light("h=aws-g4dn")
    names = "nvidia-persistenced nv-hostengine dcgm-exporter nv-fabricmanager nvidia-smi nvtop nvidia-device-plugin"
    for pid, name in enumerate(names.split(), start=7001):
        start(host, f"/usr/bin/{name} --loop", "/dev/nvidia0", pid=pid)
    start(host, "/usr/bin/python3 /usr/bin/nvitop", "/dev/nvidia0", pid=7100, comm="nvitop")
    start(host, "no-gpu", "/dev/nvidiactl", pid=7101)
    if listing_fails:
        host.inject("field-error", field="processes")
    assert reboot_plan(host)[0] == "would_change"


def test_another_runs_nvml_worker_is_not_work(fleet):
    host = fleet.light("h=aws-g4dn")
    name = write(host, "/proc/self/comm", "python3")
    facts(host, backend="nvml")
    start(host, "/usr/bin/python3 AnsiballZ_gpu_facts.py", "/dev/nvidia0", comm=name.read_text())
    assert reboot_plan(host)[0] == "would_change"


@pytest.mark.parametrize("listing_fails", [False, True])
def test_a_service_that_may_be_stopped_is_not_work(fleet, listing_fails):
    host = fleet.light("h=aws-g4dn")
    start(host, "/opt/agent", "/dev/nvidia0", group="/system.slice/site-agent.service")
    if listing_fails:
        host.inject("field-error", field="processes")
    status, why = reboot_plan(host, stop_services=["another"])
    assert (status, "agent of site-agent.service (pid 7001)" in why) == ("deferred", True)
    assert reboot_plan(host, stop_services=["site-agent.service"])[0] == "would_change"


@pytest.mark.parametrize(
    ("group_of", "opened", "status"),
    [
        ("", "/dev/vfio/42", "deferred"),
        ("", "/dev/vfio/devices/vfio3", "deferred"),
        ("4b20d080-1b54-4048-85b3-a6a62d165c01", "/dev/vfio/42", "deferred"),
        ("", "/dev/vfio/4", "would_change"),
    ],
    ids=["group", "device file", "vGPU", "another device"],
)
def test_a_virtual_machine_that_has_a_gpu_defers_the_reboot(fleet, group_of, opened, status):
    host = fleet.light("h=generic,gpus=t4*2")
    address = query(host, "pci.bus_id")[1][4:].lower()
    device = host.root / "sys/bus/pci/devices" / address
    if not group_of:
        host.inject("missing", gpu=1)
        (device / "driver").unlink(missing_ok=True)
        (device / "driver").symlink_to("../../../../bus/pci/drivers/vfio-pci")
    (host.root / "sys/kernel/iommu_groups/42").mkdir(parents=True)
    (device / group_of / "vfio-dev/vfio3").mkdir(parents=True)
    (device / group_of / "iommu_group").symlink_to(host.root / "sys/kernel/iommu_groups/42")
    start(host, "/usr/bin/qemu-system-x86_64 -name guest", "/dev/vfio/vfio", opened)
    gpu = facts(host)["gpus"][0]["uuid"]
    plan = run_module(host, "plan_info", ecc_enabled=False, ecc_gpus=gpu, allow_reboot=True)
    assert plan["status"] == status, plan["msg"]
    assert ("is busy with qemu-system-x86_64 (pid 7001)" in plan["msg"]) == (status == "deferred")


def test_a_job_and_its_workers_hold_only_their_own_instance_and_gpu(fleet):
    host = fleet.light("h=generic,gpus=h100-80gb-sxm*2")
    minors = [gpu["minor"] for gpu in facts(host)["gpus"]]
    split(host, 0, "3g.40gb@0", "3g.40gb@4")
    host.inject("busy", gpu=0, start=4, pid=4242)
    (host.root / "proc/4242/fd/9").symlink_to(f"/dev/nvidia{minors[1]}")
    start(host, "pt_data_worker", f"/dev/nvidia{minors[0]}")
    hand_over(host, "mig", layout=[{"gpus": 0, "profiles": {"3g": 1, "2g": 2}}, *WHOLE])
    assert (placed(host), placed(host, 1)) == (["2g.20gb@0", "2g.20gb@2", "3g.40gb@4"], ["7g.80gb@0"])


def test_a_program_with_the_device_open_defers_a_change_of_mig_mode(fleet):
    host = fleet.light("h=lambda-h100-pcie")
    host.inject("holder", name="jupyter")
    assert "jupyter (pid" in turned_down(host, "deferred", "mig", layout=WHOLE)


@pytest.fixture
def halves(fleet):
    """A host with two instances, and a container that was given the files of the one at 4."""
    host = fleet.light("h=lambda-h100-pcie")
    split(host, 0, "3g.40gb@4")
    start_container(host, DOCKER)
    for file in (host.root / "dev/nvidia-caps").iterdir():
        write(host, f"/proc/7001/root/dev/nvidia-caps/{file.name}")
    host.kept = next(iter(devices(host)))
    split(host, 0, "3g.40gb@0")
    return host


def test_an_idle_container_keeps_its_instance(halves, backend):
    for layout in (WHOLE, [{"enabled": False}]):
        why = turned_down(halves, "deferred", "mig", layout=layout, backend=backend, allow_reload=True)
        assert "is busy with container c0ffee000000" in why
    assert reboot_plan(halves, backend=backend)[0] == "deferred"
    hand_over(halves, "mig", layout=[{"profiles": {"3g": 1, "1g": 3}}], backend=backend)
    assert halves.kept in devices(halves)


@pytest.mark.parametrize(
    ("files", "status"),
    [
        ({"root/dev/kmsg": ""}, "would_change"),
        ({"cmdline": "/usr/bin/dcgm-exporter\0"}, "would_change"),
        ({"cmdline": "nvidia-smi\0-l\0"}, "deferred"),
        ({"root/dev/kmsg": "", "environ": "A=b\0NVIDIA_VISIBLE_DEVICES={}\0"}, "deferred"),
    ],
    ids=["privileged", "an exporter", "a user looks", "privileged, and given the instance"],
)
def test_a_container_that_only_sees_every_device_holds_none(halves, files, status):
    for name, text in files.items():
        write(halves, f"/proc/7001/{name}", text.format(halves.kept))
    assert run_module(halves, "plan_info", mig_layout=WHOLE)["status"] == status


def test_a_busy_gpu_is_not_prohibited(fleet, module):
    host = fleet.light("h=generic,gpus=t4*2")
    host.inject("busy", gpu=1, name="train")
    why = turned_down(host, "deferred", "settings", settings={"compute_mode": "prohibited", "power_limit": 60})
    assert "GPU 1 must be idle to set compute mode to prohibited, and is busy with train" in why
    result = module(host, "settings", settings=[{"gpus": 0, "compute_mode": "prohibited"}, {"power_limit": 60}])
    assert [step["interrupts"] for step in result["steps"] if "compute" in step["summary"]] == ["device"]
    assert query(host, "compute_mode,power.limit") == ["Prohibited, 60.00 W", "Default, 60.00 W"]
