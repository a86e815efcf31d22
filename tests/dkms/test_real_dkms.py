"""Debian's real DKMS, compiler and kernel headers build NVIDIA's real module source. `make test-dkms` runs this."""

import re
import subprocess

import pytest
from support.debian_archive import ROOTS, keep_the_module_unloaded, offer_archive
from support.driver_hosts import DriverHost

pytestmark = [pytest.mark.booted, pytest.mark.slow]


def real_kernel():
    shown = subprocess.run(["apt-cache", "show", "linux-headers-amd64/bookworm"], capture_output=True, text=True)
    return re.search(r"^Depends: linux-headers-(\S+)", shown.stdout, re.M)[1]


def test_a_real_build_fails_with_its_log_and_then_works(fleet, tmp_path):
    host, kernel = DriverHost(fleet, "host=aws-g4dn,driver=none,os=debian,repo=missing"), real_kernel()
    keep_the_module_unloaded(host)
    # The host boots whichever kernel is in /boot, and from here on has none of the stand-in packages on offer.
    host.sh(f"apt-get purge --yes 'linux-image-*'; : >/etc/apt/sources.list; touch /boot/vmlinuz-{kernel}")
    host.sh(f"mkdir -p /lib/modules/{kernel}; cd /lib/modules/{kernel}; touch modules.order modules.builtin")
    host.sh(f"update-initramfs -c -k {kernel}; update-grub")
    host.reboot()
    offer_archive(host, tmp_path, (*ROOTS, f"linux-headers-{kernel}", "dkms"))
    assert host.sh("uname -r") == kernel

    # As when the kernel was built with a newer gcc than the host has.
    host.sh(f"apt-get update && apt-get install --yes --no-install-recommends linux-headers-{kernel}")
    flags = f"/usr/src/linux-headers-{kernel}/.kernelvariables"
    host.sh(f"test -s {flags} && echo 'KCFLAGS += -foption-of-a-newer-gcc' >>{flags}")
    message = host.unmet("failed", version="535", source="debian")
    print(message)
    assert "/build/make.log" in message
    assert "unrecognized command-line option" in message
    assert message.endswith("The driver's packages were removed again.")
    assert host.sh("dpkg --audit; dkms status") == ""

    host.sh(f"sed -i '$d' {flags}")
    result = host.driver(version="535", source="debian")
    version = result["driver"]["pinned"]
    print(host.sh(f"dkms --version; dkms status; find /var/lib/dkms /lib/modules/{kernel}/updates -maxdepth 6 | sort"))
    assert (result["driver"]["on_disk"], result["driver"]["kernel_module"]) == (version, "proprietary")
    assert host.sh("dkms status") == f"nvidia-current/{version}, {kernel}, x86_64: installed"
    assert host.sh("modinfo -F vermagic nvidia-current").startswith(kernel)
    assert host.driver(version="535")["steps"] == []
