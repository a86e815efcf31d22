"""Telling what was installed since the boot from what was installed just before it."""

import os
import shutil
import subprocess
import time
from types import SimpleNamespace

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.machine import Machine
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.updates.owed import owed_reboots

RELEASE = "6.1.0-40-amd64"
HOST = SimpleNamespace(boot_id="b", driver=SimpleNamespace(awaits_reboot=False))
# The kernel counts a process's start in hundredths of a second.
MARGIN = 0.02


@pytest.mark.parametrize("is_after_boot", [False, True])
def test_a_kernel_owes_a_reboot_only_if_it_was_replaced_after_the_boot(tmp_path, monkeypatch, is_after_boot):
    monkeypatch.setenv("GPUFLEET_ROOT", str(tmp_path))
    machine, files = Machine(), f"/var/lib/dpkg/info/linux-image-{RELEASE}.list"
    texts = {"/etc/os-release": "ID=debian\nVERSION_ID=12\n", "/proc/sys/kernel/osrelease": RELEASE, files: ""}
    for path, text in texts.items():
        machine.path(path).parent.mkdir(parents=True, exist_ok=True)
        machine.path(path).write_text(text)
    machine.path("/proc/1").mkdir()
    shutil.copyfile("/proc/stat", machine.path("/proc/stat"))

    before = time.time() - MARGIN
    machine.path("/proc/1/stat").write_bytes(subprocess.check_output(["cat", "/proc/self/stat"]))
    installed = time.time() + MARGIN if is_after_boot else before
    os.utime(machine.path(files), (installed, installed))

    reasons = [each.reason for each in owed_reboots(machine, HOST)]
    assert reasons == [f"the update of linux-image-{RELEASE}"] * is_after_boot
