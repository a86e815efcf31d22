"""The name of a run's main process."""

import os
import shutil
import subprocess
import sys

import pytest
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils import _controller
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._controller import is_running, name_of


@pytest.fixture(params=["with /proc", "without"], autouse=True)
def _machine(request, monkeypatch, tmp_path):
    if request.param == "without":
        assert shutil.which("ps")
        monkeypatch.setattr(_controller, "_PROC", tmp_path)


def test_a_process_runs_until_it_dies_though_nobody_has_reaped_it():
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as process:
        name = name_of(process.pid)
        assert is_running(name)
        process.kill()
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        assert not is_running(name)
    assert not is_running(name)


def test_the_same_pid_of_another_process_or_machine_is_not_seen():
    assert name_of(1)
    assert not is_running(f"{os.getpid()}-{'0' * 16}")
    assert name_of(1).partition("-")[2] != name_of(os.getpid()).partition("-")[2]


@pytest.mark.parametrize(
    "text", ["", "-", "1", "self-1", "²-a", "0-a", "9" * 5000, "../1-a"], ids=lambda text: text[:8]
)
def test_a_malformed_name_is_not_seen(text):
    assert not is_running(text)
