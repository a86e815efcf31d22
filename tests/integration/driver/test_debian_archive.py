"""The package logic against packages that this project did not make: Debian's own non-free driver."""

import pytest
from support.debian_archive import ROOTS, keep_the_module_unloaded, offer_archive
from support.driver_hosts import summaries, transactions

pytestmark = [pytest.mark.booted, pytest.mark.slow, pytest.mark.exhaustive]

OTHER_FLAVOUR = "nvidia-open-kernel-dkms"


def test_debians_own_driver_is_installed_pinned_switched_and_removed(boot, tmp_path):
    host = boot("aws-g4dn,driver=none,os=debian")
    keep_the_module_unloaded(host)
    host.sh("apt-get install --yes dkms linux-headers-$(uname -r)")
    offer_archive(host, tmp_path, (*ROOTS, OTHER_FLAVOUR))
    version = next((host.shared / "non-free/pool").glob("nvidia-smi_*")).name.split("_")[1].split("-")[0]

    message = host.unmet("refused", version="580", source="debian")
    assert f"Versions on offer for this host: {version}." in message

    # NVIDIA's repository is there too, with the same names at higher versions and priority 600.
    result = host.driver(version="535", source="debian")
    assert summaries(result)[0].startswith(f"packages: install driver {version} (proprietary) from Debian's archive")
    driver = result["driver"]
    assert [driver[name] for name in ("source", "library", "on_disk", "pinned")] == ["debian", *[version] * 3]
    installed = host.driver_packages()
    assert {installed[name] for name in ROOTS if name != "nvidia-persistenced"} == {version}
    assert installed["nvidia-persistenced"].startswith("535.")
    assert host.driver(version="535")["steps"] == []

    host.sh("apt-get update && apt-get --yes dist-upgrade")
    assert host.driver_packages() == installed

    host.writes()
    host.driver(version="535", kernel_module="open")
    assert len(transactions(host.writes())) == 1
    assert host.driver_packages()[OTHER_FLAVOUR] == version
    assert "nvidia-kernel-dkms" not in host.driver_packages()

    assert host.driver(state="absent")["driver"]["status"] == "absent"
    assert version not in host.driver_versions()
    assert host.sh("dpkg --audit; apt-mark showhold") == ""
