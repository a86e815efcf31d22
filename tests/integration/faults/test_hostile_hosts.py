"""Hosts that are shared, full, read-only or gone."""

import fcntl
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.machine import Machine
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.errors import GpufleetError
from support.driver_hosts import DriverHost
from support.mig import placed
from support.modules import facts, run_module, run_playbook
from support.turns import converge

LAYOUT = [{"profiles": {"7g": 1}}]


@pytest.mark.slow
def test_a_change_waits_for_the_writer_that_has_the_host(fleet):
    host = fleet.light("h=lambda-h100-pcie")
    (host.root / "run").mkdir(exist_ok=True)
    with ThreadPoolExecutor() as pool, (host.root / "run/gpufleet.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        changes = [pool.submit(run_module, host, "mig", layout=LAYOUT) for _ in range(2)]
        assert run_module(host, "plan_info", mig_layout=LAYOUT)["status"] == "would_change"
        time.sleep(1)
        assert host.log() == []
    assert sorted((change.result()["failed"], change.result()["changed"]) for change in changes) == [
        (False, False),
        (False, True),
    ]


def test_the_wait_for_the_lock_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setenv("GPUFLEET_ROOT", str(tmp_path))
    with (
        Machine().locked(1),
        pytest.raises(GpufleetError, match="Another run, or the boot restore"),
        Machine().locked(0),
    ):
        pass


def test_a_program_that_floods_is_cut_off(fleet):
    host = fleet.light("h=aws-g4dn")
    (host.root / "usr/local/bin").mkdir(parents=True, exist_ok=True)
    (host.root / "usr/local/bin/nvidia-smi").write_text("#!/bin/sh\nexec /usr/bin/yes\n")
    (host.root / "usr/local/bin/nvidia-smi").chmod(0o755)
    assert "printed more than 64 MiB" in facts(host, backend="nvidia-smi")["driver"]["error"]


@pytest.mark.booted
def test_no_root_a_full_disk_and_a_read_only_etc_are_named(fleet):
    host = DriverHost(fleet, "h=generic")
    assert "needs root" in host.module("mig", layout=LAYOUT, user="nobody")["msg"]

    host.sh("mkdir -p /var/lib/gpufleet; mount -t tmpfs -o size=4k none /var/lib/gpufleet; echo >/var/lib/gpufleet/x")
    result = converge(host.host, {"mig_layout": LAYOUT})
    assert result["msg"] == "Cannot write /var/lib/gpufleet/change.json: No space left on device."
    assert (host.sh("ls -A /var/lib/gpufleet"), placed(host)) == ("x", [])

    host.sh("mount --bind -o ro /etc /etc")
    result = host.module("boot_restore", settings={"compute_mode": "default"})
    assert result["msg"].startswith("Cannot write /etc/")
    assert result["msg"].endswith("Read-only file system.")


@pytest.mark.booted
@pytest.mark.slow
def test_a_host_that_does_not_come_back_stops_the_rollout(fleet):
    gone, other = fleet.boot("a=aws-g4dn", "b=aws-g4dn")
    gone.run("ln", "-sf", "/dev/null", "/etc/systemd/system/ssh.service", check=True)
    run = run_playbook(fleet, "-T", "2", gpu_ecc_enabled=False, gpu_allow_reboot=True, gpu_reboot_timeout=5)
    assert (run.statuses, other.log()) == ({"a": "failed", "b": "not_started"}, [])
    assert "Timed out waiting" in run.table["a"][1]
