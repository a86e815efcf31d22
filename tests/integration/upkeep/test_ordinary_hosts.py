"""Hosts that are set up in another common way are not refused, and nothing that they lack goes unsaid."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from gpusim.host.guest.module_file import write_module
from gpusim.host.packages.model import Package, Payload
from support.driver_hosts import DriverHost, summaries
from support.own_repositories import apt_suite, list_rpm_repository, rpm_repository
from support.turns import once, reboots
from support.upkeep import maintain, maintenance_plan

pytestmark = [pytest.mark.booted, pytest.mark.slow, pytest.mark.exhaustive]
ALL = {"maintain_upgrade": "all", "allow_reboot": True}
OLD, NEW, GENERIC = "6.8.0-1044-aws", "6.8.0-1046-aws", "6.8.0-101-generic"
HIDING_PLUGIN = """\
import dnf
class Plugin(dnf.Plugin):
    name = "nvidia"
    def sack(self):
        self.base.sack.add_excludes(self.base.sack.query().available().filter(name__glob="kernel*"))
"""


def boot(fleet, system="ubuntu"):
    return DriverHost(fleet, f"host=aws-g4dn,driver=580.105.08,os={system}")


def plan_of(host, declared):
    plan = maintenance_plan(host.host, declared)
    return plan["status"], " ".join([plan["msg"], *plan.get("warnings", ()), *summaries(plan)])


def with_a_job_after_one_transaction(host):
    hook = 'DPkg::Post-Invoke {"touch /run/first; until [ -e /run/go ]; do sleep 0.1; done";};'
    host.sh(f"echo '{hook}' >/etc/apt/apt.conf.d/99own")

    def start_job():
        host.sh("timeout 50 sh -c 'until [ -e /run/first ]; do sleep 0.1; done' || :")
        host.inject("busy", gpu=0)
        host.sh("touch /run/go")

    with ThreadPoolExecutor() as pool:
        job, outcome = pool.submit(start_job), maintain(host.host, ALL | {"busy_timeout": 1})
    job.result()
    return outcome


def test_what_a_chain_ties_to_a_held_package_or_the_host_waits_for_is_only_warned_of(fleet):
    host = boot(fleet)
    apt_suite(host, "old", [Package(name, "1") for name in ("suite", "base", "phased")], is_listed=False)
    chain = [Package("suite", "2", ["suite-2"]), Package("suite-2", "2", ["runtime-2 | open-2"])]
    chain += [Package("runtime-2", "2", ["base (>= 2)"]), Package("base", "2"), Package("phased", "2")]
    chain += [Package("open-2", "2", ["base (>= 2)"])]
    apt_suite(host, "own", chain, phases={"phased": 99})
    host.sh("dpkg -i /srv/old/*.deb; apt-mark hold base; dpkg --remove linux-aws linux-image-aws linux-headers-aws")
    host.sh("echo 'APT::Get::Never-Include-Phased-Updates true;' >/etc/apt/apt.conf.d/99own")
    status, said = plan_of(host, ALL)
    assert (status, "Not updated: suite. They are tied to base" in said) == ("would_change", True), said
    assert "Not updated: phased. Their updates are being phased in, and the host's settings wait" in said
    assert f"Kernel {NEW} is not installed, since the host lacks the package linux-image-aws" in said


def test_a_kernel_of_a_line_that_the_host_does_not_boot_is_no_fault_and_ends_no_pin(fleet):
    host = boot(fleet)
    host.sh("apt-get update; apt-get install --yes linux-image-generic=6.8.0-90.*; apt-mark hold linux-image-aws")
    status, said = plan_of(host, ALL)
    assert (status, f"install {GENERIC}" in said, "for kernel" in said) == ("would_change", True, False), said

    host.inject("new-kernel")
    assert maintain(host.host, {"maintain_kernel": OLD})["status"] == "changed"
    said = plan_of(host, ALL)[1]
    assert (f"install {GENERIC}" in said, f"make {GENERIC}" in said) == (True, False), said


def test_a_host_without_grub_or_without_its_kernel_in_boot(fleet):
    host = boot(fleet)
    host.inject("new-kernel")
    host.sh("rm /boot/grub/grub.cfg")
    status, said = plan_of(host, {"maintain_kernel": OLD})
    assert (status, "has no GRUB" in said, "drain" in said) == ("refused", True, False), said

    host.sh("rm /boot/vmlinuz* /boot/initrd*; apt-mark hold linux-aws linux-image-aws linux-headers-aws")
    said = plan_of(host, ALL)[1]
    assert ("wireless-regdb: update" in said, "next kernel" in said) == (True, False), said


def test_a_job_that_starts_after_the_headers_keeps_the_kernel_out(fleet):
    host = boot(fleet)
    host.sh("dpkg --remove linux-aws linux-headers-aws")
    outcome = with_a_job_after_one_transaction(host)
    packages = host.packages()
    assert (outcome["status"], reboots(host.host)) == ("deferred", 0), outcome["msg"]
    assert (f"linux-headers-{NEW}" in packages, f"linux-image-{NEW}" in packages) == (True, False)


def test_a_locked_release_and_a_kernel_that_nvidias_plugin_hides_are_named(fleet):
    host = boot(fleet, "rocky")
    for release, version in (("9.4", "9.4"), ("9", "9.6")):
        package = Package("own-release", f"{version}-1", provides=["system-release"])
        rpm_repository(host, release, [package], is_listed=False)
    plugin = Package("dnf-plugin-nvidia", "2-1", [], Payload({"/srv/plugins/nvidia.py": HIDING_PLUGIN}))
    rpm_repository(host, "plugin", [plugin], is_listed=False)
    list_rpm_repository(host, "base", "$releasever")
    host.sh("rpm -i /srv/plugin/*.rpm; echo pluginpath=/srv/plugins >>/etc/dnf/dnf.conf")
    host.sh("mkdir -p /etc/dnf/vars; echo 9.4 >/etc/dnf/vars/releasever")
    said = plan_of(host, ALL)[1]
    assert "locked to release 9.4 by /etc/dnf/vars/releasever, and 9.6 is out" in said
    assert ("NVIDIA's plugin for dnf hides a kernel" in said, "next kernel" in said) == (True, False), said


def test_a_kernel_that_comes_after_the_one_that_was_passed_over_takes_its_place(fleet):
    host, later = boot(fleet), "6.8.0-1050-aws"
    host.inject("new-kernel")
    host.inject("other-module", name="lustre")
    assert f"host: make {OLD} the default, in place of {NEW}" in summaries(maintain(host.host, {}))
    host.sh(f"rmmod lustre; for each in vmlinuz initrd.img; do cp /boot/$each-{NEW} /boot/$each-{later}; done")
    host.sh(f"cp -a /lib/modules/{NEW} /lib/modules/{later}; update-grub")
    assert f"make {later} the boot loader's default" in plan_of(host, {"allow_reboot": True})[1]


def test_no_rollback_is_promised_to_a_kernel_that_cannot_be_chosen(fleet):
    host = boot(fleet)
    host.inject("new-kernel")
    host.inject("bad-kernel", release=NEW)
    host.sh(f"rm /boot/vmlinuz-{OLD}; update-grub")
    outcome = maintain(host.host, {"allow_reboot": True})
    assert (outcome["status"], f"gpu_rollback cannot boot {OLD}" in outcome["msg"]) == ("failed", True), outcome["msg"]


def test_a_job_that_starts_during_the_kernels_installation_stops_the_update_of_another_module(fleet, tmp_path):
    host = boot(fleet)
    write_module(tmp_path, "lustre", {"version": "2.15", "license": "GPL"}, OLD)
    files = {f"/usr/lib/modules/{OLD}/extra/{file.name}": file.read_bytes() for file in tmp_path.glob("*.ko*")}
    apt_suite(host, "own", [Package("lustre", version, [], Payload(files, f"depmod {OLD}\n")) for version in "12"])
    host.sh("dpkg -i /srv/own/lustre_1*; modprobe lustre")
    outcome = with_a_job_after_one_transaction(host)
    assert (outcome["status"], host.packages()["lustre"]) == ("deferred", "1"), outcome["msg"]
    host.reboot()
    assert host.sh("uname -r") == OLD


def test_a_kernel_that_comes_out_during_the_turn_is_named(fleet):
    host, later = boot(fleet), "6.8.0-1050-aws"
    host.sh("dpkg --remove linux-aws")
    packages = [Package(f"linux-image-{later}", "9"), Package("linux-image-aws", "9", [f"linux-image-{later}"])]
    outcome = maintain(host.host, ALL, at_write=once("updates.json _apply", lambda: apt_suite(host, "late", packages)))
    assert (outcome["status"], host.sh("uname -r")) == ("changed", NEW), outcome["msg"]
    assert f"Kernel {later} came out after" in " ".join(each["message"] for each in outcome["findings"])
