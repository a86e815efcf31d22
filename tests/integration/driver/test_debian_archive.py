"""The package logic against packages that this project did not make: Debian's own non-free driver.

They are downloaded with scratch apt state, and installed only inside a simulated host.
"""

import shutil
import subprocess

import pytest
from gpusim.host.guest.paths import SHARED
from support.driver_hosts import summaries, transactions
from support.modules import PROJECT

pytestmark = [pytest.mark.booted, pytest.mark.slow]

# The compute part of the set. The rest of nvidia-driver is X and GL.
ROOTS = ("nvidia-kernel-dkms", "nvidia-smi", "libnvidia-ml1", "libcuda1", "nvidia-persistenced", "firmware-nvidia-gsp")
OTHER_FLAVOUR = "nvidia-open-kernel-dkms"


def run(*argv, **options):
    return subprocess.run(argv, check=True, capture_output=True, text=True, **options).stdout


def download_for(status, scratch, folder):
    """Make `folder` a repository of the driver and of whatever else a host with this dpkg status lacks for it."""
    archives = PROJECT / ".cache/debian-driver"
    for each in (archives / "partial", scratch / "lists/partial", scratch / "parts", folder):
        each.mkdir(parents=True, exist_ok=True)
    query = ("indextargets", "--no-release-info", "--format", "$(REPO_URI)", "Release: bookworm")
    archive = run("apt-get", *query).split()[0]
    (scratch / "sources.list").write_text(f"deb {archive} bookworm main contrib non-free non-free-firmware\n")
    (scratch / "status").write_text(f"{status}\n")
    settings = {
        "Dir::Etc::sourcelist": scratch / "sources.list",
        "Dir::Etc::sourceparts": scratch / "parts",
        "Dir::State": scratch,
        "Dir::State::status": scratch / "status",
        "Dir::Cache": scratch,
        "Dir::Cache::archives": archives,
        "Dir::Log": scratch,
    }
    # The machine's own hooks would empty its package cache.
    hooks = "#clear APT::Update::Post-Invoke;\n#clear APT::Update::Post-Invoke-Success;\n"
    (scratch / "apt.conf").write_text(hooks + "".join(f'{key} "{value}";\n' for key, value in settings.items()))
    apt = ("apt-get", "--config-file", scratch / "apt.conf")
    run(*apt, "update", "--error-on=any")
    run(*apt, "install", "--yes", "--download-only", "--no-install-recommends", *ROOTS, OTHER_FLAVOUR)
    run(*apt, "autoclean")
    for package in archives.glob("*.deb"):
        shutil.copy(package, folder / package.name.replace("%3a", "."))
    (folder / "Packages").write_text(run("apt-ftparchive", "packages", ".", cwd=folder))


def test_debians_own_driver_is_installed_pinned_switched_and_removed(boot, tmp_path):
    host = boot("aws-g4dn,driver=none,os=debian")
    # With nouveau on the GPU the module is never loaded, so NVIDIA's real programs never look for a device.
    host.inject("nouveau")
    drop_in = "/etc/systemd/system/nvidia-persistenced.service.d"
    host.sh(f"mkdir {drop_in}; printf '[Unit]\\nConditionPathExists=/sys/module/nvidia\\n' >{drop_in}/wait.conf")
    host.sh("apt-get install --yes dkms linux-headers-$(uname -r)")
    download_for(host.sh("cat /var/lib/dpkg/status"), tmp_path, host.shared / "non-free")
    host.sh(f"echo 'deb [trusted=yes] file:{SHARED}/non-free ./' >/etc/apt/sources.list.d/non-free.list")
    version = next((host.shared / "non-free").glob("nvidia-smi_*")).name.split("_")[1].split("-")[0]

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
