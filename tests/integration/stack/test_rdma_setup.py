"""gpu_rdma_enabled on hosts that boot, with the real pam_limits and systemd.

A host cannot have a higher limit on locked memory than the machine that runs it. Where root cannot lift that, as in
many containers, these tests see the limit rise to that ceiling, and not to `unlimited`.
"""

import json

import pytest
from support.debian_archive import offer_archive
from support.driver_hosts import DriverHost
from support.preview import live_check, preview, take_snapshot
from support.slurm import SlurmNode
from support.turns import converge, reboots

pytestmark = pytest.mark.booted

ON = {"rdma_enabled": True}
TOOLS = {"rdma-core", "ibverbs-providers", "ibverbs-utils", "rdmacm-utils", "infiniband-diags", "perftest"}
OURS = "find /etc/security /etc/systemd -name '*gpufleet-rdma*' -o -name 'gpufleet-peermem*'"
# A site's own limit, in a file that comes late.
SITE_LIMIT = "echo '* - memlock 64' >/etc/security/limits.d/site.conf"
SLURMD = """
printf '[Service]\\nExecStart=/bin/sleep 1000\\nLimitMEMLOCK=64K:infinity\\n' >/etc/systemd/system/slurmd.service
rm /etc/systemd/system/slurmd.service.d/configured.conf
systemctl daemon-reload; systemctl start slurmd
"""


def expect(node, declared, status, **how):
    outcome = converge(node.host, declared, **how)
    assert outcome["status"] == status, outcome
    return outcome


def ceiling(node):
    """In KiB, as ulimit prints it."""
    return node.sh("ulimit -l unlimited 2>/dev/null || true; ulimit -Hl")


def login_limit(node):
    return node.sh("ulimit -Sl 1; su --shell /bin/sh --command 'ulimit -Sl' daemon")


def slurmd(node):
    """Its process, and the KiB that it may lock."""
    pid = node.sh("systemctl show --value --property=MainPID slurmd")
    limit = node.sh(f"prlimit --pid={pid} --memlock --raw --noheadings --output=SOFT")
    return pid, str(int(limit) // 1024) if limit.isdigit() else limit


def has_peermem(node):
    return node.run("test", "-d", "/sys/module/nvidia_peermem").returncode == 0


def test_it_is_set_up_beside_a_job_outlasts_a_reboot_and_is_rolled_back(fleet, tmp_path):
    node = DriverHost(fleet, "a=generic,driver=570.172.08,flavour=proprietary")
    node.inject("rdma-cards")
    node.sh(f"{SITE_LIMIT}\n{SLURMD}")
    node.inject("busy", gpu=0)
    pid, before = slurmd(node)
    assert (before, login_limit(node)) == ("64", "64")
    node.writes()

    planned, previewed = live_check(node.host, ON), preview(take_snapshot(node.host, tmp_path, {}), ON)
    assert (previewed["steps"], previewed["provisional"], node.writes()) == (planned["steps"], True, [])

    expect(node, ON, "changed", approved=True)
    assert set(node.packages()) >= TOOLS
    assert (login_limit(node), slurmd(node), has_peermem(node)) == (ceiling(node), (pid, ceiling(node)), True)
    assert {write["action"] for write in node.writes() if write["kind"] == "service"} == {"daemon-reload", "enable"}
    assert sum(client.is_job for client in node.machine.read().clients) == 1
    node.sh("systemctl restart slurmd")
    assert slurmd(node)[1] == ceiling(node)

    node.reboot()
    node.sh("cd /usr/local/bin; for tool in apt-get apt-cache dpkg; do ln -s /bin/false $tool; done")
    assert has_peermem(node)
    node.writes()
    expect(node, ON, "ok")
    assert expect(node, ON | {"export_dir": "/"}, "ok", verb="audit")["export"]["gpu_rdma_enabled"] is True
    assert node.writes() == []

    node.sh("rm /usr/local/bin/apt-* /usr/local/bin/dpkg")
    expect(node, {}, "changed", verb="rollback")
    assert (node.sh(OURS), login_limit(node), set(node.packages()) & TOOLS) == ("", "64", set())


@pytest.mark.exhaustive
def test_debians_real_tools_are_installed_and_an_empty_peermem_is_named(fleet, tmp_path):
    node = DriverHost(fleet, "a=generic,os=debian,driver=570.172.08,flavour=proprietary")
    node.inject("rdma-cards")
    offer_archive(node, tmp_path, sorted(TOOLS))

    outcome = expect(node, ON, "refused")
    assert "nvidia-peermem does not load" in outcome["msg"]
    assert "or use the open kernel module" in outcome["msg"]
    assert "Version" in node.sh("ib_write_bw --version || true")
    assert "gpufleet-peermem" not in node.sh(OURS)
    expect(node, ON | {"health_ignore": ["gpudirect"]}, "changed")  # It ends the change that was left open.
    assert "nvidia-peermem does not load" in " ".join(
        expect(node, ON | {"health_ignore": ["gpudirect"]}, "ok")["warnings"]
    )


@pytest.mark.exhaustive
def test_peermem_follows_the_flavour_with_one_reboot_or_a_reload_even_under_the_tag_driver(fleet):
    node = DriverHost(fleet, "a=generic,driver=570.172.08")
    node.inject("rdma-cards")
    expect(node, ON, "changed")
    assert (has_peermem(node), "peermem" in node.sh(OURS)) == (False, False)

    proprietary = ON | {"driver_version": "570.172.08", "driver_kernel_module": "proprietary"}
    expect(node, proprietary | {"allow_reboot": True}, "changed", tags=("driver",), approved=True)
    assert (has_peermem(node), reboots(node.host)) == (True, 1)

    expect(node, {"allow_reboot": True}, "changed", verb="rollback")
    assert (has_peermem(node), "peermem" in node.sh(OURS)) == (False, False)

    expect(node, proprietary | {"allow_reload": True}, "changed", approved=True)
    assert (has_peermem(node), reboots(node.host)) == (True, 2)

    expect(node, {"rdma_enabled": False}, "changed")
    assert (node.sh(OURS), has_peermem(node)) == ("", True)


@pytest.mark.exhaustive
def test_ofed_is_left_alone_and_what_does_not_work_is_not_ok(fleet):
    node = DriverHost(fleet, "a=generic,driver=570.172.08,flavour=proprietary")
    node.inject("rdma-cards")
    node.sh("mkdir /usr/src/ofa_kernel; ln -s /bin/true /usr/bin/ibv_devices")
    node.sh("echo '* - memlock 64' >/etc/security/limits.d/zzz.conf")
    assert "a new login may lock only 64 KiB" in expect(node, ON, "failed")["msg"]
    assert node.sh(OURS) == ""

    node.sh("rm /etc/security/limits.d/zzz.conf; echo 'install nvidia_peermem /bin/false' >/etc/modprobe.d/no.conf")
    assert "Invalid argument. Build the driver again" in expect(node, ON, "refused")["msg"]

    assert "Invalid argument" in " ".join(node.module("stack", rdma_enabled=True)["warnings"])

    node.sh("rm /etc/modprobe.d/no.conf")
    expect(node, ON, "changed")
    assert (has_peermem(node), set(node.packages()) & TOOLS) == (True, set())

    expect(node, {"driver_state": "absent", "allow_reload": True}, "changed")
    assert node.sh(OURS) == "/etc/security/limits.d/zz-gpufleet-rdma.conf"


@pytest.mark.exhaustive
def test_rocky_keeps_the_open_module_that_its_cards_rest_on(fleet):
    node = DriverHost(fleet, "a=generic,os=rocky,driver=580.105.08")
    node.inject("rdma-cards")
    expect(node, ON, "changed")
    proprietary = {"driver_version": "580.105.08", "driver_kernel_module": "proprietary", "allow_reboot": True}
    assert "Keep the open module" in expect(node, proprietary, "refused")["msg"]
    expect(node, {}, "changed", verb="rollback")
    assert (node.sh(OURS), set(node.packages()) & TOOLS) == ("", set())


@pytest.mark.exhaustive
def test_an_image_has_it_when_it_boots_with_gpus(fleet):
    node = DriverHost(fleet, "a=cpu-only,os=rocky")
    image = ON | {"image_for": "H100 PCIe", "driver_version": "580.105.08", "containers_enabled": False}
    expect(node, image, "changed")
    assert {"libibverbs", "perftest"} <= set(node.packages())
    assert "* - memlock unlimited" in node.sh("cat /etc/security/limits.d/*gpufleet*")
    expect(node, image, "ok")


@pytest.mark.exhaustive
def test_a_maintenance_leaves_the_libraries_as_they_are(fleet, tmp_path):
    node = DriverHost(fleet, "a=generic,driver=580.105.08")
    expect(node, ON, "changed")
    before = node.sh("dpkg-query --show libibverbs1 perftest")
    offer_archive(node, tmp_path, sorted(TOOLS))
    expect(node, {"maintain_upgrade": "all", "allow_reboot": True, "drain_method": "none"}, "changed", verb="maintain")
    assert (node.sh("dpkg-query --show libibverbs1 perftest"), node.packages()["wireless-regdb"]) == (before, "2026a")


@pytest.mark.exhaustive
def test_the_next_slurm_job_gets_the_limit_and_the_running_one_goes_on(fleet):
    node = SlurmNode(fleet, "generic")
    node.sh("mkdir -p /etc/systemd/system/slurmd.service.d")
    node.sh("printf '[Service]\\nLimitMEMLOCK=64K:infinity\\n' >/etc/systemd/system/slurmd.service.d/site.conf")
    node.sh(": >/etc/default/slurmd")  # Its -b would make Slurm take the restart for a reboot.
    node.sh("systemctl daemon-reload; systemctl restart slurmd")
    assert "PropagateResourceLimitsExcept=MEMLOCK" in " ".join(live_check(node.host, ON)["warnings"])
    node.configure("PropagateResourceLimitsExcept=MEMLOCK")
    node.start_job()
    pid = slurmd(node)[0]
    in_a_job = "srun --overlap --jobid=$(squeue --noheader --format=%i) --chdir=/tmp sh -c 'ulimit -Sl'"
    assert node.sh(in_a_job) == "64"

    expect(node, ON, "changed")

    assert (node.sh(in_a_job), slurmd(node)[0]) == (ceiling(node), pid)


@pytest.mark.exhaustive
def test_a_change_that_began_before_there_was_a_stack_rolls_it_back_too(fleet):
    node, record = DriverHost(fleet, "a=generic,driver=580.105.08"), "/var/lib/gpufleet/change.json"
    wanted = {"settings": {"power_limit": 250}}
    node.inject("fail-write", nth=1)
    expect(node, wanted, "failed")
    stored = json.loads(node.sh(f"cat {record}"))
    stored["before"] = {
        part: was for part, was in stored["before"].items() if part not in ("cuda", "nccl", "dcgm", "rdma")
    }
    stored["tags"].remove("stack")
    node.run("sh", "-c", f"cat >{record}", input=json.dumps(stored), check=True)

    expect(node, wanted | ON, "changed")
    expect(node, {}, "changed", verb="rollback")
    assert node.sh(OURS) == ""
