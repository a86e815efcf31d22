"""A reload of the driver makes the GPUs new to Fabric Manager, and nothing else in the kernel's log does."""

import json

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host import fabric_starts
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.machine import Machine

LOADED = "NVRM: loading NVIDIA UNIX Open Kernel Module for x86_64  580.178.04"


@pytest.mark.parametrize(
    ("log", "starts"),
    [
        ([f"[1.0] {LOADED}"], 1),
        ([f"[1.0] {LOADED}", f"[3.0] {LOADED}"], 0),
        ([f"[3.0] {LOADED}"], 0),  # The buffer has lost the first load.
        ([f"[1.0] {LOADED}", f"[3.0] a[7]: segfault at 0 in {LOADED}"], 1),
    ],
)
def test_only_starts_since_the_last_load_count(tmp_path, monkeypatch, log, starts):
    monkeypatch.setenv("GPUFLEET_ROOT", str(tmp_path))
    for folder in ("usr/bin", "run/systemd/system", "sys/module/nvidia"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "sys/module/nvidia/version").write_text("580.178.04\n")
    started = json.dumps({"__CURSOR": "a", "__MONOTONIC_TIMESTAMP": "2000000"})
    for name, lines in {"dmesg": log, "journalctl": [started], "systemctl": []}.items():
        (tmp_path / "usr/bin" / name).write_text("#!/bin/sh\n" + "".join(f"echo '{line}'\n" for line in lines))
        (tmp_path / "usr/bin" / name).chmod(0o755)
    assert fabric_starts.count_starts(Machine(), "nvidia-fabricmanager") == starts
