"""What a maintenance cannot update, or must not, with the real apt and dnf."""

import pytest
from gpusim.host.packages.model import Package, Payload
from support.driver_hosts import DriverHost, summaries, transactions
from support.own_repositories import apt_suite, list_rpm_repository, rpm_repository
from support.sweeps import further
from support.turns import Scheduler, converge, once, reboots
from support.upkeep import maintain, maintenance_plan, stored

pytestmark = [pytest.mark.booted, pytest.mark.slow]
ALL, SECURITY = {"maintain_upgrade": "all"}, {"maintain_upgrade": "security"}
REBOOTING = ALL | {"allow_reboot": True}
BOTH = ["ubuntu", "rocky"]
DAEMON = Payload(after_install="sh -c 'while echo alive; do sleep 0.2; done' &\necho $! >/run/daemon.pid\n")
# What /proc shows of a container that has GPUs. It does not have them open.
CONTAINER = (
    f"systemd-run --quiet --unit=docker-{'c0ffee':0<64} --scope sleep 900 >/dev/null 2>&1 &\n"
    "until systemctl is-active --quiet 'docker-c0ffee*'; do sleep 0.1; done"
)


def boot(fleet, system, *, with_kernel=False):
    host = DriverHost(fleet, f"host=aws-g4dn,driver=580.105.08,os={system}")
    if not with_kernel and host.uses_rpm:
        host.sh("echo 'exclude=kernel*' >>/etc/dnf/dnf.conf")
    elif not with_kernel:
        host.sh("apt-mark hold linux-image-aws linux-headers-aws")
    return host


def said(result):
    return " ".join(
        [result["msg"], *result.get("warnings", ()), *(each["message"] for each in result.get("findings", ()))]
    )


def audit(host, declared=None):
    return said(converge(host.host, declared or {}, verb="audit"))


def lacking(texts, result):
    return [text for text in texts if text not in result]


def test_apt_makes_what_is_safe_and_the_plan_the_result_and_the_audit_name_the_rest(fleet):
    host = boot(fleet, "ubuntu")
    names = ("phased", "withdrawn", "blocked", "rival", "held", "slurmd", "slurm-tied", "shadowed", "daemon", "ported")
    apt_suite(host, "old", [Package("lowered", "2"), *(Package(name, "1") for name in names)], is_listed=False)
    fixes = [Package(name, "2") for name in ("phased", "withdrawn", "held", "slurmd", "shadowed")]
    fixes += [Package("blocked", "2", conflicts=["rival"]), Package("daemon", "2", [], DAEMON)]
    apt_suite(host, "noble-security", fixes, phases={"phased": 1, "withdrawn": 0})
    apt_suite(host, "vendor", [Package("lowered", "1"), Package("shadowed", "1"), Package("ported", "1")])
    apt_suite(host, "backports", [Package("ported", "2")])
    pin = r"Package: *\nPin: release a=%s\nPin-Priority: %s\n\n"
    host.sh(f"printf '{pin}' vendor 1001 backports 100 >/etc/apt/preferences.d/own")
    host.sh("dpkg -i /srv/old/*.deb; apt-mark hold held")
    causes = [
        "Not updated: blocked. apt keeps it back, since the update would remove rival.",
        "Not updated: held, linux-headers-aws, linux-image-aws. They are held with apt-mark.",
        "Not updated: shadowed. A priority",
        "Not updated: slurmd. A scheduler's version",
        "Not updated: withdrawn. Their updates are being phased in, and that has been stopped",
    ]
    assert (lacking(causes, said(maintenance_plan(host.host, SECURITY))), stored(host.host, "updates")) == ([], None)

    outcome = maintain(host.host, ALL)
    assert (outcome["status"], outcome["halts"], lacking(causes, said(outcome))) == ("refused", False, []), outcome[
        "msg"
    ]
    assert (outcome["msg"].count("Not updated"), lacking(["lowered", "ported"], said(outcome))) == (
        1,
        ["lowered", "ported"],
    )
    versions = host.packages()
    assert [name for name in (*names, "lowered") if versions[name] == "2"] == ["phased", "daemon", "lowered"]
    host.sh("kill $(cat /run/daemon.pid)")
    files = host.fingerprint_of_files()
    assert (lacking(causes, audit(host)), host.fingerprint_of_files()) == ([], files)

    host.sh("dpkg --remove rival; dpkg -i /srv/noble-security/blocked*.deb")
    assert lacking(causes, audit(host)) == causes[:1]
    assert summaries(maintenance_plan(host.host, ALL | {"maintain_scheduler": True})) == ["slurmd: update from 1 to 2"]


@pytest.mark.exhaustive
def test_dnf_makes_what_is_safe_and_the_plan_the_result_and_the_audit_name_the_rest(fleet):
    host = boot(fleet, "rocky")
    names = ("blocked", "held", "kubelet", "daemon")
    later = [Package("blocked", "2-1", ["absent"]), Package("daemon", "2-1", [], DAEMON)]
    later += [Package(name, "2-1") for name in ("held", "kubelet")]
    rpm_repository(host, "own", [*(Package(name, "1-1") for name in names), *later])
    host.sh("rpm -i /srv/own/*-1-1*.rpm; echo 'held-0:1-1.*' >>/etc/dnf/plugins/versionlock.list")
    plan = maintenance_plan(host.host, SECURITY)
    assert (plan["status"], "No repository of the host has security advisories" in plan["msg"]) == ("refused", True)

    causes = ["Not updated: blocked. dnf keeps it back:", "nothing provides absent", "Not updated: kubelet. A sched"]
    causes += ["Not updated: held. They are held with dnf versionlock.", "/etc/dnf/dnf.conf excludes them."]
    outcome = maintain(host.host, ALL)
    assert (outcome["status"], lacking(causes, said(outcome)), lacking(causes, audit(host))) == ("refused", [], [])
    assert [name for name in names if host.packages()[name] == "2"] == ["daemon"]


@pytest.mark.exhaustive
def test_a_repository_whose_release_file_is_missing_or_has_expired_refuses_the_host(fleet):
    host = boot(fleet, "ubuntu")
    apt_suite(host, "stale", [Package("any", "1")])
    dates = r"Date: Fri, 31 Dec 1999 00:00:00 UTC\nValid-Until: Sat, 01 Jan 2000 00:00:00 UTC"
    host.sh(f"sed -i 's/^Date:.*/{dates}/' /srv/stale/Release")
    outcome = maintain(host.host, ALL)
    assert (outcome["status"], "is expired" in outcome["msg"], "is expired" in audit(host)) == ("refused", True, True)
    host.sh("sed -i '$d' /etc/apt/sources.list; echo 'deb http://127.0.0.1/gone ./' >>/etc/apt/sources.list")
    outcome = maintain(host.host, ALL)
    assert (outcome["status"], "does not have a Release file" in outcome["msg"]) == ("refused", True)

    host.sh(": >/etc/apt/sources.list")
    apt_suite(host, "mirror", [Package("wireless-regdb", "2030a-1")])
    outcome = maintain(host.host, SECURITY)
    assert (outcome["status"], "is a -security suite" in outcome["msg"], transactions(host.writes())) == (
        "refused",
        True,
        [],
    )
    assert (maintain(host.host, ALL)["status"], "last maintenance" in audit(host)) == ("changed", False)


@pytest.mark.exhaustive
def test_amazon_linux_moves_to_its_latest_dated_release_unless_a_file_names_one(fleet):
    host, old, new = boot(fleet, "al2023"), "2023.8.20250818", "2023.9.20250929"
    for release, version in ((old, "1-1"), (new, "2-1")):
        provides = ["/bin/sh", f"system-release(releasever) = {release}"]
        packages = [Package("system-release", f"{release}-0.amzn2023", provides=provides), Package("fixed", version)]
        rpm_repository(host, release, packages, is_listed=False)
    host.sh(f"ln -s {new} /srv/latest; rpm -U /srv/{old}/*.rpm; echo {old} >/etc/dnf/vars/releasever")
    list_rpm_repository(host, "amazonlinux", "$releasever")
    outcome, locked = maintain(host.host, ALL), f"locked to release {old} by /etc/dnf/vars/releasever, and {new} is out"
    assert (locked in said(outcome), locked in audit(host), host.packages()["fixed"]) == (True, True, "1"), said(
        outcome
    )

    host.sh("rm /etc/dnf/vars/releasever; mv /srv/latest /srv/hidden")
    plan = maintenance_plan(host.host, ALL)
    assert (plan["status"], f"locked to release {old}" in plan["msg"]) == ("refused", True)
    host.sh("mv /srv/hidden /srv/latest")
    outcome = maintain(host.host, ALL)
    assert (outcome["status"], "locked" in said(outcome) + audit(host)) == ("changed", False), outcome["msg"]
    assert [host.packages()[name] for name in ("system-release", "fixed")] == [new, "2"]


@pytest.mark.exhaustive
@pytest.mark.parametrize("system", BOTH)
def test_a_kernel_that_grub_passes_over_is_not_promised_and_can_be_named(fleet, system):
    host = boot(fleet, system, with_kernel=True)
    old = host.sh("uname -r")
    if host.uses_rpm:
        host.sh("sed -i s/^UPDATEDEFAULT=.*/UPDATEDEFAULT=no/ /etc/sysconfig/kernel")
    else:
        entry = host.sh(
            f"grep -o 'gnulinux-\\(advanced\\|{old}-advanced\\)[^'\\'']*' /boot/grub/grub.cfg | paste -sd'>'"
        )
        host.sh(f"echo 'GRUB_DEFAULT=\"{entry}\"' >>/etc/default/grub; update-grub")
    plan, passed_over = maintenance_plan(host.host, REBOOTING), "will not boot the newer kernel"
    assert (passed_over in plan["msg"], "for kernel" in " ".join(summaries(plan))) == (True, False)
    outcome = maintain(host.host, REBOOTING)
    assert (outcome["status"], passed_over in outcome["msg"], passed_over in audit(host)) == ("refused", True, True)
    (new,) = set(host.sh("ls /boot | sed -n s/^vmlinuz-//p").split()) - {old}

    for release in (new, old):
        named = {"maintain_kernel": release, "allow_reboot": True}
        assert f"gpu_maintain_kernel is {release}" in audit(host, named)
        outcome = maintain(host.host, named)
        assert (outcome["status"], host.sh("uname -r")) == ("changed", release), outcome["msg"]
        assert maintain(host.host, named)["status"] == "ok"


@pytest.mark.exhaustive
@pytest.mark.parametrize("system", ["ubuntu", "rocky"])
def test_a_host_gets_the_kernel_that_is_named_and_no_later_one(fleet, system):
    host = boot(fleet, system, with_kernel=True)
    old = host.sh("uname -r")
    plan = maintenance_plan(host.host, REBOOTING)
    (new,) = (line.split()[-1] for line in summaries(plan) if line.startswith("next kernel: install"))
    assert f"kernel {new} on Tesla T4" in plan["turn"]["kinds"]
    plan = maintenance_plan(host.host, REBOOTING | {"maintain_kernel": old})
    assert (f"Kernel {new} is not installed, since" in said(plan), "next kernel" in str(summaries(plan))) == (
        True,
        False,
    )
    plan = maintenance_plan(host.host, REBOOTING | {"maintain_kernel": new.replace("0-", "0-9", 1)})
    assert (plan["status"], plan["msg"].startswith("gpu_maintain_kernel is")) == ("refused", True), plan["msg"]

    outcome = maintain(host.host, {"maintain_kernel": new, "allow_reboot": True})
    assert (outcome["status"], host.sh("uname -r"), host.loaded()) == ("changed", new, "580.105.08"), outcome["msg"]
    assert host.packages()["wireless-regdb"] == "2025b"


@pytest.mark.exhaustive
@pytest.mark.parametrize("system", BOTH)
@pytest.mark.parametrize("seen_by", ["the GPU", "the scheduler"])
def test_a_job_that_starts_during_the_kernels_installation_stops_the_other_updates(fleet, system, seen_by):
    host = boot(fleet, system, with_kernel=True)
    scheduler = Scheduler(host.host)
    start_job = (lambda: host.inject("busy", gpu=0)) if seen_by == "the GPU" else (lambda: scheduler.set_jobs("job 7"))
    note_of_kernel = once("updates.json _apply", start_job)
    declared = REBOOTING | scheduler.declared | {"busy_timeout": 1}
    outcome = maintain(host.host, declared, at_write=note_of_kernel)
    assert (outcome["status"], host.packages()["wireless-regdb"], reboots(host.host)) == ("deferred", "2025b", 0), (
        outcome["msg"]
    )
    assert len(host.sh("ls /boot/vmlinuz-*").split()) == 2


@pytest.mark.exhaustive
def test_an_update_that_comes_out_during_the_kernels_installation_is_left_for_the_next_maintenance(fleet):
    host = boot(fleet, "ubuntu", with_kernel=True)
    publish = once("updates.json _apply", lambda: apt_suite(host, "late", [Package("wireless-regdb", "2030a-1")]))
    outcome = maintain(host.host, REBOOTING, at_write=publish)
    assert (outcome["status"], host.packages()["wireless-regdb"]) == ("changed", "2025b"), outcome["msg"]
    assert "Not updated: wireless-regdb. Their updates came out after" in said(outcome)


@pytest.mark.parametrize("system", ["ubuntu", further("rocky")])
def test_an_update_that_reloads_systemd_waits_for_gpu_containers_or_for_consent(fleet, system):
    host = boot(fleet, system)
    unit = Payload({"/usr/lib/systemd/system/agent.service": ""})
    packages = [Package("agent", version, [], unit) for version in ("1-1", "2-1")]
    (rpm_repository if host.uses_rpm else apt_suite)(host, "own", packages)
    host.sh("rpm -i /srv/own/agent-1*" if host.uses_rpm else "dpkg -i /srv/own/agent_1*")
    host.sh(CONTAINER)
    plan = maintenance_plan(host.host, ALL | {"containers_toolkit_version": "1.18.0"})
    assert (plan["status"], "Updating agent reloads systemd" in plan["msg"]) == ("deferred", True), plan["msg"]
    host.writes()
    outcome = maintain(host.host, REBOOTING | {"maintain_reboot": "always"})
    assert (outcome["status"], "container" in outcome["msg"].partition(" reloads systemd")[0]) == ("deferred", True)
    assert transactions(host.writes()) == []
    outcome = maintain(host.host, ALL | {"allow_reload": True})
    assert (outcome["status"], host.packages()["nvidia-container-toolkit"]) == ("changed", "1.20.1"), outcome["msg"]
