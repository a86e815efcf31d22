"""Kernels, builds and package managers that go wrong, and the state that the host is left in."""

import pytest
from support.driver_hosts import HGX, summaries
from support.sweeps import further

pytestmark = pytest.mark.booted


@pytest.mark.parametrize(
    ("os", "kernel"), [("ubuntu", "6.8.0-1046-aws"), further("rocky", "5.14.0-570.58.1.el9_6.x86_64")]
)
def test_no_reboot_into_a_kernel_without_a_module_until_one_is_built(boot, os, kernel):
    host = boot(f"aws-g4dn,driver=580.105.08,os={os}")
    host.inject("new-kernel", headers="no")
    assert f"Kernel {kernel} boots next, and has no nvidia module, and no headers" in host.reboot_refusal()
    assert 'gpu_driver_version: "580.105.08" repairs that' in host.reboot_refusal(driver={"version": "installed"})
    assert host.reboot_refusal(driver={"version": "580.105.08"}) is None
    frozen = host.driver(version="installed")
    assert summaries(frozen) == ["pin: pin the driver's packages at 580.105.08"]
    assert any(f"Kernel {kernel} boots next" in warning for warning in frozen["warnings"])

    result = host.driver(version="580.105.08")

    assert f"kernel module: build 580.105.08 for {kernel}" in summaries(result)
    assert {step["interrupts"] for step in result["steps"]} == {"nothing"}
    assert host.reboot_refusal() is None
    host.reboot()
    assert (host.sh("uname -r"), host.loaded()) == (kernel, "580.105.08")


def test_a_first_install_makes_headers_follow_the_kernel(boot):
    host = boot("aws-g4dn,driver=none")
    host.driver(version="580")
    assert host.sh("ls /boot | grep vmlinuz") == "vmlinuz-6.8.0-1044-aws"
    host.sh("apt-get --yes dist-upgrade")
    host.reboot()
    assert (host.sh("uname -r"), host.loaded()) == ("6.8.0-1046-aws", "580.178.04")


@pytest.mark.parametrize(("os", "other"), [("ubuntu", "6.8.0-1046-aws"), ("rocky", "5.14.0-570.58.1.el9_6")])
def test_missing_headers_are_refused_early_and_the_kernel_is_not_upgraded(boot, os, other):
    host = boot(f"aws-g4dn,driver=none,os={os}")
    host.inject("no-headers")
    message = host.unmet("refused", version="580", allow_reboot=True)
    assert "is running, and the repositories have no headers for it" in message
    assert f"They have headers for {other}." in message


@pytest.mark.parametrize("os", ["ubuntu", further("rocky")])
def test_a_failed_build_shows_its_log_and_puts_the_previous_driver_back(boot, os):
    host = boot(f"{HGX},driver=535.104.12,os={os}")
    host.driver(version="installed")
    before = host.driver_packages()
    host.inject("dkms-fail", version="580.178.04")

    result = host.module("driver", version="580.178.04", allow_reboot=True)

    assert (result["status"], result["reboot_required"], result["driver"]["pinned"]) == ("failed", False, "535.104.12")
    assert "warning: the compiler differs from the one used to build the kernel" in result["msg"]
    assert "cc: error: unrecognized command-line option" in result["msg"]
    assert "CC [M]" not in result["msg"]
    assert result["msg"].endswith("Driver 535.104.12 was put back.")
    assert (host.driver_packages(), host.loaded()) == (before, "535.104.12")
    assert host.is_active("nvidia-fabricmanager")
    host.assert_settled(version="installed")

    host.inject("repair")
    host.driver(version="580.178.04", allow_reload=True)
    assert host.loaded() == "580.178.04"


@pytest.mark.exhaustive
def test_a_compiler_that_builds_nothing_still_leaves_a_host_that_boots(boot):
    host = boot("aws-g4dn,driver=580.105.08")
    host.inject("dkms-fail")
    message = host.unmet("failed", version="595", allow_reboot=True)
    assert "Its module did not build either, so kernel 6.8.0-1044-aws has the earlier files again." in message
    host.reboot()
    assert host.loaded() == "580.105.08"

    host.inject("repair")
    host.driver(version="595", allow_reload=True)
    assert (host.driver_versions(), host.sh("dpkg --audit")) == ({"595.91.07"}, "")


@pytest.mark.exhaustive
def test_a_failed_first_build_leaves_no_half_configured_package(boot):
    host = boot("aws-g4dn,driver=none")
    host.inject("dkms-fail")
    assert host.unmet("failed", version="580").endswith("The driver's packages were removed again.")
    assert (host.driver_packages(), host.sh("dpkg --audit"), host.sh("ls /etc/apt/preferences.d")) == (
        {},
        "",
        "cuda-repository-pin-600",
    )


def test_a_module_that_will_not_load_gives_way_to_the_old_one_with_its_layout(boot):
    host = boot(f"{HGX},driver=580.105.08")
    host.sh("nvidia-smi -i 0 -mig 1 && nvidia-smi mig -i 0 -cgi 3g.40gb:4 -C")
    host.inject("holder", name="nv-hostengine")
    host.inject("bad-driver", version="595.91.07")

    message = host.unmet("failed", version="595", allow_reload=True, stop_services=["nvidia-dcgm"])

    assert message.startswith("Driver 595.91.07 does not load:")
    assert (host.driver_versions(), host.loaded()) == ({"580.105.08"}, "580.105.08")
    assert "MIG 3g.40gb" in host.sh("nvidia-smi -L")
    assert host.is_active("nvidia-fabricmanager")
    assert host.is_active("nvidia-dcgm")


@pytest.mark.exhaustive
def test_a_module_that_loads_is_not_believed_until_it_answers(boot):
    host = boot("aws-g4dn,driver=580.105.08")
    # The new library and nvidia-smi are useless, which shows only once the module is loaded.
    damage = "cd /usr/lib/x86_64-linux-gnu; test ! -f *-ml.so.595* || truncate -s 0 *-ml.so.595* /usr/bin/nvidia-smi"
    host.sh(f"""echo 'DPkg::Post-Invoke {{"{damage}";}};' >/etc/apt/apt.conf.d/99damage""")

    message = host.unmet("failed", version="595", allow_reload=True)

    assert message.startswith("Driver 595.91.07 was loaded, but")
    assert (host.driver_versions(), host.loaded()) == ({"580.105.08"}, "580.105.08")


def test_secure_boot_is_refused_by_name_unless_the_key_is_enrolled(boot):
    host = boot("aws-g4dn,driver=none")
    host.inject("secure-boot")
    assert host.unmet("refused", version="580", source="nvidia").startswith(
        "Secure Boot is on and the DKMS signing key /var/lib/shim-signed/mok/MOK.der is not enrolled"
    )
    host.inject("secure-boot", enrolled="yes")
    assert host.driver(version="580")["driver"]["status"] == "ok"


@pytest.mark.parametrize("driver", ["580.105.08", further("none")])
def test_an_interrupted_dpkg_is_finished(boot, driver):
    host = boot(f"aws-g4dn,driver={driver}")
    host.inject("half-configured")
    result = host.driver(version="580.105.08")
    assert summaries(result)[0] == "packages: finish what an interrupted dpkg left undone"
    assert (host.sh("dpkg --audit"), host.driver_versions()) == ("", {"580.105.08"})
    assert host.sh("dkms status").endswith("installed")


def test_a_held_lock_is_waited_for_within_a_bound(boot):
    host = boot("aws-g4dn,driver=580.105.08")
    host.inject("dpkg-lock", seconds=3600)
    message = host.unmet("failed", version="installed", lock_timeout=1)
    assert message.startswith("unattended-upgr (pid ")
    assert "has held the package manager's lock for 1 s" in message
    assert host.writes() == []

    host.sh("systemd-run --quiet --on-active=2 --timer-property=AccuracySec=1ms pkill -x unattended-upgr")
    assert host.driver(version="installed")["driver"]["pinned"] == "580.105.08"


@pytest.mark.parametrize(("owner", "title"), [("runfile", ".run installer"), ("gpu-operator", "GPU Operator")])
def test_a_driver_with_another_owner_is_reported_and_left(boot, owner, title):
    host = boot("aws-g4dn,driver=580.105.08")
    host.inject(owner)
    result = host.driver(version="580.105.08")
    assert (result["changed"], result["driver"]["source"]) == (False, owner)
    assert f"{title}. It is left as it is" in result["warnings"][0]
    assert title in host.unmet("refused", version="595", allow_reload=True)
    assert title in host.unmet("refused", state="absent", allow_reload=True)


@pytest.mark.parametrize(("os", "provisional"), [("ubuntu", False), ("rocky", True)])
def test_check_mode_works_without_root(boot, os, provisional):
    host = boot(f"aws-g4dn,driver=580.105.08,os={os}")
    result = host.driver(version="595", allow_reboot=True, check=True, user="nobody")
    assert summaries(result)[1].startswith("packages: upgrade driver 580.105.08 to 595.91.07 (open)")
    assert result["provisional"] is provisional
    assert "needs root" in host.unmet("refused", version="595", allow_reboot=True, user="nobody")
