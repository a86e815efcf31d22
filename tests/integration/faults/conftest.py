import json
import signal

import pytest
from support.forked import run_forked


@pytest.fixture
def converge():
    """Makes a whole change on a light host, and returns how it ended, or "killed"."""

    def run(host, options, backend="nvml", die_at=None):
        order = {"options": options, "backend": backend, "die_at": die_at}
        done = run_forked(host, "support.whole_change", json.dumps(order))
        assert done.returncode in (0, -signal.SIGKILL), done.stderr
        return done.stdout.strip() or "killed"

    return run


@pytest.fixture
def reboot():
    """Reboots a light host, and runs the boot restore as its unit would."""

    def run(host):
        host.reboot()
        return run_forked(host, "ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.boot.entry")

    return run
