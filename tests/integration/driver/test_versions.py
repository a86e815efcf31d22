"""Getting to a version: every distribution and source, in both directions, and never a substitute."""

import pytest
from support.driver_hosts import HGX, summaries, transactions
from support.sweeps import further

pytestmark = pytest.mark.booted


@pytest.mark.parametrize("os", ["ubuntu", "rocky", *map(further, ("debian", "rocky10", "al2023"))])
def test_a_bare_host_gets_an_older_release_as_a_whole_set_and_loads_it(boot, os):
    host = boot(f"{HGX},driver=none,os={os}")
    files = host.fingerprint_of_files()
    planned = host.driver(version="580.105.08", check=True)
    assert (host.writes(), host.fingerprint_of_files() ^ files) == ([], set())

    result = host.driver(version="580.105.08")

    assert result["steps"] == planned["steps"]
    assert (result["reboot_required"], result["driver"]["pinned"]) == (False, "580.105.08")
    assert len(transactions(host.writes())) == 1
    assert host.driver_versions() == {"580.105.08"}
    assert host.loaded() == "580.105.08"
    assert host.is_active("nvidia-fabricmanager")
    host.assert_settled(version="580.105.08")
    host.reboot()
    assert host.driver(version="580.105.08")["driver"]["status"] == "ok"
    assert host.is_active("nvidia-fabricmanager")


@pytest.mark.exhaustive
@pytest.mark.parametrize("os", ["ubuntu", "debian", "rocky"])
def test_the_set_crosses_every_change_of_names_and_leaves_nothing_behind(boot, os):
    host = boot(f"{HGX},driver=535.104.12,os={os}")
    host.driver(version="installed")
    for version in ("580.178.04", "595.91.07", "620.70.06", "570.172.08"):
        host.writes()
        host.driver(version=version, source="nvidia", allow_reload=True, allow_downgrade=True)
        packages = host.driver_packages()
        daemon = packages.pop("nvidia-fabricmanager-direct", None)
        assert set(packages.values()) == {version}
        assert daemon == ("2.0.0.rel106" if version == "620.70.06" else None)
        assert host.uses_rpm or len(transactions(host.writes())) == 1
        held = host.sh("cat /etc/dnf/plugins/versionlock.list" if host.uses_rpm else "apt-mark showhold")
        assert ("nvidia-fabricmanager-direct" in held) == bool(daemon)
        assert host.loaded() == version
        fabric = host.facts()["fabric"]
        assert (fabric["manager_version"], fabric["ready"]) == (version, True)
    host.assert_settled(version="570.172.08")


@pytest.mark.exhaustive
def test_a_host_comes_back_from_a_branch_that_packages_the_persistence_daemon_apart(boot):
    host = boot(f"{HGX},driver=535.104.12")
    host.driver(version="installed")
    before = host.driver_packages()
    host.driver(version="580.178.04", allow_reload=True)
    assert "nvidia-persistenced" in host.sh("apt-mark showhold").split()

    host.driver(version="535.104.12", allow_reload=True, allow_downgrade=True)

    assert (host.driver_versions(), host.loaded()) == ({"535.104.12"}, "535.104.12")
    assert before.items() <= host.driver_packages().items()
    assert "nvidia-persistenced" not in host.sh("apt-mark showhold").split()
    assert host.is_active("nvidia-persistenced")
    host.assert_settled(version="535.104.12")


@pytest.mark.exhaustive
def test_a_held_server_branch_is_swapped_in_one_transaction(boot):
    host = boot("aws-p4d,driver=535.261.03,source=ubuntu")
    host.driver(version="535")
    assert "nvidia-dkms-535-server" in host.sh("apt-mark showhold").split()
    host.writes()

    host.driver(version="580", allow_reload=True)

    assert len(transactions(host.writes())) == 1
    assert host.driver_versions() == {"580.178.04"}
    assert {"nvidia-driver-580-server", "nvidia-fabricmanager-580"} <= set(host.driver_packages())
    assert "535" not in host.sh("apt-mark showhold; cat /etc/apt/preferences.d/*")
    host.assert_settled(version="580")


@pytest.mark.parametrize("os", ["ubuntu", further("rocky")])
def test_a_downgrade_is_deliberate_and_shows_in_the_diff(boot, os):
    host = boot(f"aws-g4dn,driver=580.178.04,os={os}")
    assert host.unmet("refused", version="580.105.08", allow_reload=True) == (
        "Going from driver 580.178.04 to 580.105.08 is a downgrade. To permit it, set gpu_driver_allow_downgrade: true."
    )

    diff = host.driver(version="580.105.08", allow_reload=True, allow_downgrade=True)["diff"]

    assert "driver: 580.178.04 (open)\n" in diff["before"]
    assert "driver: 580.105.08 (open)\n" in diff["after"]
    assert "not installed" not in diff["before"].replace("gcc-c++: not installed", "") + diff["after"]
    assert (host.driver_versions(), host.loaded()) == ({"580.105.08"}, "580.105.08")


@pytest.mark.exhaustive
def test_one_version_becomes_a_module_stream_and_locks(boot):
    host = boot("aws-g4dn,driver=none,os=rocky")
    host.driver(version="525.60.13")
    assert "stream=525-dkms" in host.sh("cat /etc/dnf/modules.d/nvidia-driver.module")
    assert "kmod-nvidia-latest-dkms-3:525.60.13-1.el9.*" in host.sh("dnf versionlock list")
    assert host.driver_versions() == {"525.60.13"}


@pytest.mark.parametrize("os", ["ubuntu", further("rocky")])
def test_a_rerun_never_upgrades_within_a_branch(boot, os):
    host = boot(f"aws-g4dn,driver=none,os={os}")
    host.inject("withdraw", version="580.178.04")
    host.driver(version=580)
    host.inject("publish", version="580.178.04")
    host.assert_settled(version=580, allow_reload=True)
    assert host.driver_versions() == {"580.105.08"}


def test_a_withdrawn_version_stays_where_it_is_installed(boot):
    host = boot("aws-g4dn,driver=580.105.08")
    host.inject("withdraw", version="580.105.08")
    assert summaries(host.driver(version="580.105.08")) == ["pin: pin the driver's packages at 580.105.08"]
    host.assert_settled(version="580.105.08")
    warnings = host.driver(version="580.178.04", allow_reload=True, check=True)["warnings"]
    assert warnings == [
        "Driver 580.105.08 is no longer on offer (libnvidia-cfg1-580, libnvidia-compute-580, libnvidia-gl-580), "
        "so it cannot be put back."
    ]


def test_a_withdrawn_version_is_refused_elsewhere_although_the_lists_are_stale(boot):
    host = boot("aws-g4dn,driver=none")
    host.inject("withdraw", version="580.105.08")
    assert host.unmet("refused", version="580.105.08") == (
        "Driver 580.105.08 is not on offer from NVIDIA's repository. Versions on offer for this host: 525.60.13, "
        "525.85.12, 530.41.03, 535.104.12, 570.172.08, 580.178.04, 595.91.07, 620.70.06."
    )


@pytest.mark.parametrize(
    ("os", "manager"), [("ubuntu", "nvidia-fabricmanager-530"), further("rocky", "nvidia-fabric-manager")]
)
def test_a_branch_without_a_matching_fabric_manager_is_refused(boot, os, manager):
    message = boot(f"{HGX},driver=none,os={os}").unmet("refused", version="530")
    assert f"530.41.03 lacks {manager}." in message
    assert "Versions on offer for this host: 525.60.13, 525.85.12, 535.104.12, 570.172.08," in message


def test_a_transitional_package_is_no_way_to_an_ended_branch(boot):
    host = boot("aws-g4dn,driver=none")
    message = host.unmet("refused", version="570", source="ubuntu")
    assert "(570.211.01) are transitional, and would install branch 580" in message
    assert "Versions on offer for this host: 535.261.03, 580.105.08, 580.178.04, 595.91.07." in message
    assert "set gpu_driver_source: nvidia" in message


def test_a_vendors_driver_is_replaced_only_on_request(boot):
    host = boot("lambda-h100-pcie")
    consent = {"allow_reload": True, "allow_downgrade": True}
    message = host.unmet("refused", version="535", **consent)
    assert message.startswith("Driver 535 is not on offer from Lambda's repository.")
    assert "To take it from Ubuntu's archive, set gpu_driver_source: ubuntu." in message
    assert host.loaded() == "580.105.08"

    # Lambda's repository has the same names at priority 1001.
    result = host.driver(version="580.105.08", source="ubuntu", **consent)

    assert result["driver"]["source"] == "ubuntu"
    assert host.sh("dpkg-query -W -f '${Version}' nvidia-utils-580-server") == "580.105.08-0ubuntu0.24.04.1"
    host.assert_settled(version="580.105.08", source="ubuntu")


@pytest.mark.exhaustive
def test_a_host_moves_between_ubuntus_packages_and_nvidias(boot):
    host = boot("aws-p4d,driver=580.105.08,source=ubuntu,repo=present")
    for source, version in (("nvidia", "580.178.04"), ("ubuntu", "595.91.07")):
        result = host.driver(version=version, source=source, allow_reload=True)
        assert (result["driver"]["source"], host.driver_versions(), host.loaded()) == (source, {version}, version)
        assert host.is_active("nvidia-fabricmanager")


@pytest.mark.parametrize("os", ["ubuntu", further("rocky")])
def test_the_kind_of_module_changes_at_the_same_version(boot, os):
    host = boot(f"aws-g4dn,driver=580.105.08,os={os}")
    result = host.driver(version="580", kernel_module="proprietary", allow_reboot=True)
    assert result["reboot_required"]
    assert host.driver(version="580", kernel_module="proprietary")["reboot_required"]
    host.reboot()
    assert "NVIDIA UNIX x86_64 Kernel Module  580.105.08" in host.sh("cat /proc/driver/nvidia/version")
    host.assert_settled(version="580", kernel_module="proprietary")


@pytest.mark.parametrize("os", ["ubuntu", further("rocky")])
def test_absent_removes_the_driver_and_the_pin_and_nothing_else(boot, os):
    host = boot(f"{HGX},driver=580.178.04,os={os}")
    host.driver(version="installed", module_options={"NVreg_NvLinkDisable": 0})
    assert "would leave the GPUs unusable" in host.unmet("refused", state="absent")

    result = host.driver(state="absent", allow_reload=True)

    assert (result["driver"]["status"], result["driver"]["pinned"], result["reboot_required"]) == (
        "absent",
        None,
        False,
    )
    assert host.driver_packages() == {}
    assert host.packages()["nvidia-container-toolkit"] == "1.18.0"
    assert host.run("grep", "-rl", "gpufleet", "/etc").stdout == ""
    assert host.uses_rpm or host.sh("apt-mark showhold") == ""
    host.assert_settled(state="absent")


def test_a_package_that_needs_the_driver_is_not_removed_with_it(boot):
    host = boot("aws-g4dn,driver=580.105.08")
    host.install_dummy("trainer", depends="libnvidia-compute-580")
    assert host.unmet("refused", version="595", allow_reload=True) == (
        "Installing driver 595.91.07 would also remove trainer. If that is acceptable, remove them first."
    )
    host.sh("apt-mark hold trainer")
    assert "trainer" in host.unmet("refused", version="595", allow_reload=True)


@pytest.mark.parametrize(("os", "needed"), [("ubuntu", "nvidia-firmware-580"), further("rocky", "nvidia-kmod-common")])
def test_an_unmet_dependency_is_named(boot, os, needed):
    host = boot(f"aws-g4dn,driver=none,os={os}")
    host.inject("withdraw", version="580.105.08", package=needed)
    message = host.unmet("refused", version="580.105.08")
    assert "cannot make the change" in message
    assert needed in message
