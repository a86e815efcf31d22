"""gpu_maintain.yml with the real apt and dnf."""

import pytest
from gpusim.host.packages.model import Package, Payload
from support.driver_hosts import DriverHost, summaries, transactions
from support.own_repositories import apt_suite, rpm_repository
from support.sweeps import further
from support.turns import Scheduler, converge, once, reboots
from support.upkeep import maintain, maintenance_plan

pytestmark = [pytest.mark.booted, pytest.mark.slow]
DRIVER = "580.105.08"
ALL = {"maintain_upgrade": "all", "allow_reboot": True}


def boot(fleet, options):
    return DriverHost(fleet, f"host=aws-g4dn,driver={DRIVER},{options}")


def kernels(host):
    """The one that runs, and those that could."""
    return host.sh("uname -r"), host.sh("ls /boot | sed -n s/^vmlinuz-//p").split()


@pytest.mark.parametrize("options", ["os=ubuntu", "os=rocky", further("os=debian"), further("os=al2023")])
def test_a_host_gets_its_updates_and_its_new_kernel_and_keeps_a_driver_that_has_no_pin(fleet, options):
    host = boot(fleet, options)
    scheduler, (old, _), files = Scheduler(host.host), kernels(host), host.fingerprint_of_files()
    plan = maintenance_plan(host.host, ALL)
    assert (host.fingerprint_of_files() - files, transactions(host.writes())) == (set(), [])

    outcome = maintain(host.host, scheduler.declared | ALL)
    assert outcome["status"] == "changed", outcome["msg"]
    new = kernels(host)[0]
    assert (new != old, reboots(host.host), scheduler.drained) == (True, 1, False)
    assert (host.loaded(), host.driver_versions(), host.packages()["wireless-regdb"]) == (DRIVER, {DRIVER}, "2026a")
    assert {f"next kernel: install {new}", f"host: reboot once, for kernel {new}"} <= set(summaries(plan))
    assert any(line.startswith("wireless-regdb: update from") for line in summaries(plan))
    assert set(summaries(plan)) <= set(summaries(outcome))
    assert maintain(host.host, ALL)["status"] == "ok"
    if not host.uses_rpm:
        assert f"linux-image-{new}" in host.sh("apt-mark showauto").split()


@pytest.mark.parametrize("options", ["os=ubuntu", further("os=rocky")])
def test_a_kernel_whose_module_does_not_build_is_removed_again_and_the_rest_is_made(fleet, options):
    host = boot(fleet, options)
    scheduler, before = Scheduler(host.host), kernels(host)
    host.driver(version=DRIVER)
    host.inject("dkms-fail")
    outcome = maintain(host.host, scheduler.declared | ALL)
    assert (outcome["status"], outcome["halts"], scheduler.drained) == ("refused", False, False), outcome["msg"]
    assert all(text in outcome["msg"] for text in ("stays on the kernel that it has", "unrecognized command-line"))
    assert (kernels(host), reboots(host.host), host.packages()["wireless-regdb"]) == (before, 0, "2026a")
    assert "half-configured" not in host.packages().values()
    host.inject("repair")
    assert (maintain(host.host, ALL)["status"], host.loaded(), reboots(host.host)) == ("changed", DRIVER, 1)


def test_a_kernel_that_can_get_no_module_is_never_installed(fleet):
    host = boot(fleet, "os=ubuntu")
    before = kernels(host)
    host.inject("runfile")
    for changed in (True, False):
        outcome = maintain(host.host, ALL)
        assert (outcome["status"], bool(outcome["steps"]), kernels(host)) == ("refused", changed, before), outcome[
            "msg"
        ]
        assert "DKMS has no source of driver" in outcome["msg"]
    assert host.packages()["wireless-regdb"] == "2026a"


@pytest.mark.exhaustive
def test_under_secure_boot_the_new_kernel_gets_the_signed_module_of_the_pinned_driver(fleet):
    host = DriverHost(fleet, "host=aws-g4dn,driver=none")
    host.inject("secure-boot")
    host.driver(version=DRIVER, source="ubuntu")
    old = kernels(host)[0]
    outcome = maintain(host.host, ALL)
    assert (outcome["status"], kernels(host)[0] != old, host.loaded()) == ("changed", True, DRIVER), outcome["msg"]
    assert maintain(host.host, ALL)["status"] == "ok"


@pytest.mark.exhaustive
@pytest.mark.parametrize("options", ["os=ubuntu", "os=rocky"])
def test_a_kernel_that_came_without_a_module_is_booted_only_once_it_has_one(fleet, options):
    host = boot(fleet, options)
    old = kernels(host)[0]
    host.inject("new-kernel", headers="no")
    audit = converge(host.host, {}, verb="audit")
    assert (audit["status"], "A reboot is owed for kernel" in audit["msg"]) == ("reboot_required", True)
    host.inject("dkms-fail")
    outcome = maintain(host.host, {"allow_reboot": True})
    assert (outcome["status"], "not rebooted into it" in outcome["msg"], reboots(host.host)) == ("refused", True, 0)
    host.reboot()
    assert (kernels(host)[0], host.loaded()) == (old, DRIVER)
    host.inject("repair")
    assert (maintain(host.host, {})["status"], reboots(host.host)) == ("reboot_required", 1)
    assert maintain(host.host, {"allow_reboot": True})["status"] == "changed"
    assert (kernels(host)[0] != old, host.loaded(), host.packages()["wireless-regdb"]) == (True, DRIVER, "2025b")


def test_updates_wait_for_a_job_that_comes_late_and_need_every_repository(fleet):
    host = boot(fleet, "os=ubuntu")
    late = once("change.json", lambda: host.inject("busy", gpu=0))
    outcome = maintain(host.host, ALL, at_write=late)
    assert (outcome["status"], transactions(host.writes())) == ("deferred", []), outcome["msg"]
    host.inject("idle")
    host.sh("echo 'deb [trusted=yes] http://127.0.0.1/gone ./' >/etc/apt/sources.list.d/gone.list")
    outcome = maintain(host.host, ALL)
    assert (outcome["status"], "cannot be told which updates" in outcome["msg"]) == ("refused", True)


@pytest.mark.exhaustive
def test_a_package_manager_that_was_cut_off_is_let_finish(fleet):
    host = boot(fleet, "os=ubuntu")
    host.inject("half-configured")
    outcome = maintain(host.host, ALL)
    assert (outcome["status"], host.sh("dpkg --audit"), host.loaded()) == ("changed", "", DRIVER), outcome["msg"]


def test_security_takes_only_fixes_and_the_distributions_flag_brings_a_reboot_with_apt(fleet):
    host = boot(fleet, "os=ubuntu")
    flags = Payload(after_install="touch /run/reboot-required\n")
    suites = {
        "old": [Package(name, "1") for name in ("fixed", "feature", "held")],
        "noble-security": [Package("fixed", "2"), Package("held", "2")],
        "noble-updates": [Package("fixed", "3", [], flags), Package("feature", "2")],
    }
    for suite, packages in suites.items():
        apt_suite(host, suite, packages)
    host.sh("dpkg -i /srv/old/*.deb; apt-mark hold held linux-aws linux-image-aws linux-headers-aws")
    outcome = maintain(host.host, ALL | {"maintain_upgrade": "security"})
    assert (outcome["status"], reboots(host.host)) == ("changed", 1), outcome["msg"]
    assert [host.packages()[name] for name in ("fixed", "feature", "held")] == ["3", "1", "1"]
    assert maintain(host.host, ALL | {"maintain_upgrade": "security"})["status"] == "ok"


@pytest.mark.exhaustive
def test_security_takes_only_fixes_and_a_core_package_brings_a_reboot_with_dnf(fleet):
    host = boot(fleet, "os=rocky")
    packages = [Package(name, version) for name in ("linux-firmware", "feature") for version in ("1-1", "2-1")]
    rpm_repository(host, "own", packages, fixes=["linux-firmware"])
    host.sh("rpm -i /srv/own/*-1-1*.rpm")
    before = kernels(host)
    outcome = maintain(host.host, ALL | {"maintain_upgrade": "security"})
    assert (outcome["status"], reboots(host.host), kernels(host)) == ("changed", 1, before), outcome["msg"]
    assert [host.packages()[name] for name in ("linux-firmware", "feature")] == ["2", "1"]
    audit = converge(host.host, {}, verb="audit")
    assert (audit["status"], "The repository baseos has no security advisories" in str(audit)) == ("ok", True)
