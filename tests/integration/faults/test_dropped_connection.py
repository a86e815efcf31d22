"""SSH drops while the driver's packages are being installed."""

import threading

import pytest
from support.mig import query
from support.modules import run_playbook
from support.sweeps import further

pytestmark = [pytest.mark.booted, pytest.mark.slow]
# Once dpkg is at work, it hangs up on the run as a gateway would, and notes that it has.
HANG_UP = """
until pgrep -f 'dpkg .*--unpack' >/dev/null; do sleep 0.02; done
pkill -KILL -f '^sshd: [a-z]+@' && echo dropped
"""


@pytest.mark.parametrize(
    ("pipelining", "builds", "status", "version"),
    [("true", True, "changed", "595.91.07"), further("false", False, "failed", "580.105.08")],
)
def test_the_transaction_runs_to_its_end_and_so_does_its_undo(fleet, pipelining, builds, status, version):
    """Without pipelining the module has a terminal, and so gets SIGHUP."""
    host, said = fleet.boot("h=aws-g4dn,driver=580.105.08"), []
    if not builds:
        host.inject("dkms-fail", version="595.91.07")
    host.run("tee", "/tmp/hang-up", input=HANG_UP, check=True)
    gateway = threading.Thread(target=lambda: said.append(host.run("timeout", 120, "sh", "/tmp/hang-up").stdout))
    gateway.start()
    environment = {"ANSIBLE_PIPELINING": pipelining}
    run = run_playbook(fleet, environment=environment, gpu_driver_version="595.91.07", gpu_allow_reload=True)
    gateway.join()
    assert (said, "has lost its connection" in run.output) == (["dropped\n"], True), run.output
    assert (run.statuses, query(host, "driver_version")) == ({"h": status}, [version]), run.output
    assert host.run("dpkg", "--audit").stdout == ""
