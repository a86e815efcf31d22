"""The explorer's Slurm answers as the real one does."""

import re
import time

import pytest
from support.lifecycle.slurm import Slurm
from support.slurm import SlurmNode

pytestmark = [pytest.mark.booted, pytest.mark.slow]

SHOW = ["scontrol", "--all", "show", "node", "n1"]
QUEUE = ["squeue", "--all", "--noheader", "--nodelist=n1", "--format=job %i of %u"]
RESERVE = [
    *("scontrol", "create", "reservation", "ReservationName=gpufleet-n1", "Nodes=n1", "Users=root"),
    *("StartTime=now", "Duration=UNLIMITED", "Flags=MAINT,IGNORE_JOBS"),
]
UNRESERVE = ["scontrol", "delete", "ReservationName=gpufleet-n1"]


def seen_with(run):
    shown = run(SHOW)[1]
    fields = (r"^ +State=(\S+)", r"^ +Reason=(.*) \[", r"^ +NextState=(\S+)", r"BootTime=(None)")
    state, *others = (found[1] if (found := re.search(field, shown, re.M)) else None for field in fields)
    reservations = re.findall(r"^ReservationName=(\S+)", run(["scontrol", "show", "reservation"])[1], re.M)
    return set(state.split("+")), *others, run(QUEUE)[1], reservations


class Both:
    """Each step is taken on both, and the real one must then come to show what the stand-in shows."""

    def __init__(self, fleet):
        self.real, self.stand_in = SlurmNode(fleet, "aws-g4dn"), Slurm()
        self.stand_in.register("n1", "gpu:1", booted_at=1, now=2)
        self.node, self._now = self.stand_in.nodes["n1"], 10

    def run(self, argv):
        (rc, _out, err), (real_rc, _real_out, real_err) = self._on_stand_in(argv), self._on_real(argv)
        assert (rc, err) == (real_rc, real_err), argv
        self.compare()

    def update(self, *settings):
        self.run(["scontrol", "update", "NodeName=n1", *settings])

    def stop_slurmd(self):
        self.real.sh("systemctl stop slurmd")
        self.stand_in.lose_slurmd("n1", self._now)

    def start_slurmd(self, *, after_reboot):
        """slurmd is told with -b that the host has booted."""
        self.real.sh(f"echo SLURMD_OPTIONS={'-b' * after_reboot} >/etc/default/slurmd; sleep 2; systemctl start slurmd")
        self._now += 10
        self.stand_in.register("n1", "gpu:1", self._now if after_reboot else 1, self._now)
        self.compare()

    def compare(self):
        expected, deadline = seen_with(self._on_stand_in), time.monotonic() + 40
        while (seen := seen_with(self._on_real)) != expected and time.monotonic() < deadline:
            time.sleep(0.3)
        assert seen == expected

    def _on_stand_in(self, argv):
        return self.stand_in.run(argv, self._now)

    def _on_real(self, argv):
        done = self.real.host.run(*argv)
        return done.returncode, done.stdout, done.stderr


def test_drains_reboots_and_a_dead_slurmd(fleet):
    both = Both(fleet)
    both.real.configure("RebootProgram=/bin/true")
    both.compare()
    both.update("State=RESUME")
    both.update("State=DRAIN")
    both.update("State=DRAIN", "Reason=NHC: no /scratch")
    both.update("State=DRAIN", "Reason=ours; was drained: NHC: no /scratch")
    for argv in (RESERVE, RESERVE, UNRESERVE, UNRESERVE, ["scontrol", "update", "SuspendExcNodes+=n1"]):
        both.run(argv)

    both.stop_slurmd()
    both.start_slurmd(after_reboot=True)
    both.update("State=UNDRAIN", "Reason=it was down")
    both.update("State=DRAIN", "Reason=ours")
    both.stop_slurmd()
    both.update("State=RESUME")
    both.start_slurmd(after_reboot=False)

    both.real.start_job()
    both.node.job = 1
    both.run(["scontrol", "reboot", "ASAP", "nextstate=RESUME", "n1"])
    both.update("State=RESUME")
    both.run(["scontrol", "reboot", "ASAP", "nextstate=RESUME", "n1"])
    both.update("State=DRAIN", "Reason=ours")
    both.real.sh("scancel 1")
    both.node.job = None
    both.stand_in.issue_reboot("n1")
    both.compare()
    both.stop_slurmd()
    both.start_slurmd(after_reboot=True)
    assert both.node.takes_jobs
