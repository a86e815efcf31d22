"""The pin against everything that upgrades packages, while the rest of the system goes on updating."""

import pytest
from support.driver_hosts import HGX, summaries
from support.sweeps import further

pytestmark = pytest.mark.booted

DIST_UPGRADE = "apt-get update && apt-get --yes --allow-downgrades dist-upgrade"
UNATTENDED_UPGRADE = """
echo 'Unattended-Upgrade::Origins-Pattern { "origin=*"; };' >/etc/apt/apt.conf.d/51all
apt-get update && unattended-upgrade
"""


@pytest.mark.parametrize("source", [further("nvidia"), "ubuntu"])
def test_driver_and_fabric_manager_outlast_an_unattended_upgrade_and_a_reboot(boot, source):
    host = boot(f"{HGX},driver=580.105.08,source={source},repo=present,with=unattended-upgrades")
    host.driver(version="580.105.08")

    host.sh(UNATTENDED_UPGRADE)
    host.reboot()

    assert host.packages()["wireless-regdb"] == "2026a"
    assert (host.driver_versions(), host.loaded()) == ({"580.105.08"}, "580.105.08")
    host.assert_settled(version="580.105.08")
    assert host.is_active("nvidia-fabricmanager")


@pytest.mark.exhaustive
def test_without_the_pin_an_unattended_upgrade_does_move_the_driver(boot):
    host = boot(f"{HGX},driver=580.105.08,source=ubuntu,repo=present,with=unattended-upgrades")
    host.sh(UNATTENDED_UPGRADE)
    assert "580.178.04" in host.driver_versions()


@pytest.mark.exhaustive
@pytest.mark.parametrize("holds", ["kept", "lifted"])
def test_the_pin_outranks_nvidias_pinning_package(boot, holds):
    host = boot(f"{HGX},driver=580.105.08")
    host.driver(version="installed")
    host.sh("apt-get install --yes nvidia-driver-pinning-595")
    if holds == "lifted":
        host.sh("apt-mark unhold $(apt-mark showhold)")

    host.sh(DIST_UPGRADE)

    assert host.driver_versions() == {"580.105.08"}
    assert (host.packages()["nvidia-container-toolkit"], host.packages()["wireless-regdb"]) == ("1.20.1", "2026a")
    host.driver(version="580.178.04", allow_reload=True)
    assert host.driver_versions() == {"580.178.04"}


@pytest.mark.exhaustive
def test_the_pin_outranks_lambdas_priority(boot):
    host = boot("lambda-8xh100,driver=570.148.08")
    host.driver(version="installed")
    host.sh(f"apt-mark unhold $(apt-mark showhold) && {DIST_UPGRADE}")
    assert host.driver_versions() == {"570.148.08"}
    assert summaries(host.driver(version="installed")) == ["pin: pin the driver's packages at 570.148.08"]


def test_another_branch_cannot_push_the_pinned_one_out(boot):
    host = boot("aws-g4dn,driver=580.105.08")
    host.driver(version="installed")
    assert host.run("apt-get", "install", "--yes", "nvidia-driver-595-server").returncode == 100
    assert host.driver_versions() == {"580.105.08"}


@pytest.mark.parametrize("os", ["rocky", further("rocky10"), further("al2023")])
def test_locks_hold_against_dnf_upgrade(boot, os):
    host = boot(f"{HGX},driver=580.105.08,os={os}")
    # Locks add up, so the first of these would let the driver move.
    host.sh("printf '%s\\n' 'nvidia-*-3:580*' 'epel-release-0:9-1.el9.*' >/etc/dnf/plugins/versionlock.list")
    host.driver(version="installed")

    host.sh("dnf --assumeyes upgrade")

    assert host.driver_versions() == {"580.105.08"}
    assert (host.packages()["nvidia-container-toolkit"], host.packages()["wireless-regdb"]) == ("1.20.1", "2026a")
    locks = host.sh("cat /etc/dnf/plugins/versionlock.list").splitlines()
    assert "epel-release-0:9-1.el9.*" in locks
    assert "nvidia-*-3:580*" not in locks
    host.assert_settled(version="installed")


@pytest.mark.exhaustive
def test_the_versionlock_plugin_is_installed_where_it_is_missing(boot):
    host = boot("aws-g4dn,driver=580.105.08,os=rocky")
    host.sh("sed -i s/enabled=1/enabled=0/ /etc/dnf/plugins/versionlock.conf")
    assert "versionlock plugin is turned off" in host.unmet("refused", version="installed")

    host.sh("rm /etc/dnf/plugins/versionlock.conf /usr/lib/python3/dist-packages/dnf-plugins/versionlock.py")
    diff = host.driver(version="installed", check=True)["diff"]
    assert diff["after"] == "python3-dnf-plugin-versionlock: 0:4.3.0-1.el9\ndriver pin: 580.105.08\n"


@pytest.mark.parametrize(("os", "tools"), [("ubuntu", "apt-get apt-cache apt-mark dpkg"), ("rocky", "dnf")])
def test_a_settled_host_runs_no_package_manager(boot, os, tools):
    host = boot(f"{HGX},driver=580.105.08,os={os}")
    host.driver(version="580")
    host.sh(
        f"cd /usr/local/bin; for tool in {tools}; do printf '#!/bin/sh\\ntouch /ran\\n' >$tool; chmod +x $tool; done"
    )
    host.assert_settled(version="580", allow_reload=True)
    assert host.run("test", "-e", "/ran").returncode == 1


@pytest.mark.exhaustive
def test_the_lock_lists_owner_mode_and_other_bytes_stay(boot):
    host = boot("aws-g4dn,driver=580.105.08,os=rocky")
    host.driver(version="installed")
    locks, own = "/etc/dnf/plugins/versionlock.list", r"# caf\303\251 \342\200\250 notes\r\n"
    host.sh(f"printf '{own}' | tee /tmp/own >{locks}; chown 0:4 {locks}; chmod 640 {locks}")
    host.driver(version="installed")
    assert host.sh(f"head -n 1 {locks} | cmp - /tmp/own; stat -c '%u:%g %a' {locks}") == "0:4 640"
    host.assert_settled(version="installed")
