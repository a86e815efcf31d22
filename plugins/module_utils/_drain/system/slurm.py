"""Slurm, through scontrol and squeue. A node's Reason says whose drain it is, and what lies under ours."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from dataclasses import replace

from ..._host.machine import Completed, wait_for
from ..._host.model.errors import GpufleetError
from ..model import slurm as model
from ..model.devices import Devices, gres_agrees
from ..model.node import REASON, Node, Notes, Standing, Work
from ..model.slurm import OurReason, Shown
from .scheduler import Scheduler

# On ParallelCluster's head node. Both switches are on unless it turns them off, and our reboot marks a node down.
_CLUSTERMGTD = "/etc/parallelcluster/slurm_plugin/parallelcluster_clustermgtd.conf"
_TERMINATES = ("terminate_drain_nodes", "terminate_down_nodes")
_LOOK_AT = "Look at `systemctl status slurmd munge` and at slurmd's log on the host, and run again."


class Slurm(Scheduler):
    title = "Slurm"

    def node(self, name: str) -> Node | None:
        shown = self.show(name)
        if shown is None:
            return None
        if not shown.is_drained:
            return Node(name, None)
        return Node(name, "us", label=ours.label) if (ours := self._ours(shown)) else Node(name, "others", shown.reason)

    def census(self, names: Sequence[str]) -> list[Standing]:
        return [shown.standing for shown in self.show_all() if "FUTURE" not in shown.states]

    def is_ours(self, shown: Shown) -> bool:
        return self._ours(shown) is not None

    def why_unheard(self, name: str, devices: Devices) -> str | None:
        why = model.why_unheard(self._existing(name), devices)
        return why and f"{why}. {_LOOK_AT}"

    def why_not_ready(self, name: str, devices: Devices) -> str | None:
        shown = self._existing(name)
        if devices.profiles and not gres_agrees(shown.gres, devices):
            problem = f"Slurm has Gres={shown.gres} for it"
        elif "INVALID_REG" in shown.states:
            problem = f"Slurm has found its registration invalid ({shown.reason})"
        elif "gpu" in shown.gres and devices.are_newer_than(shown.slurmd_started):
            problem = "its slurmd has not been restarted since its devices changed"
        else:
            return None
        return (
            f"{problem}. The host has Gres={devices.gres}. Bring slurm.conf and gres.conf in line with that, restart "
            "slurmctld and slurmd, and run again. gpu_tasks_after can do that during the change."
        )

    def work(self, name: str) -> Work:
        listed = self._run("squeue", "--all", "--noheader", f"--nodelist={name}", "--format=job %i of %u").check()
        jobs, shown = tuple(listed.stdout.splitlines()), self._existing(name)
        # PrivateData hides other users' jobs, but not that the node is in use.
        if not jobs and shown.states & {"ALLOCATED", "MIXED", "COMPLETING"}:
            jobs = ("a job that squeue does not show",)
        return Work(jobs + shown.slurms_acts)

    def objection(self) -> str | None:
        settings = self._machine.read(_CLUSTERMGTD)
        if settings is None and not any("/opt/parallelcluster/" in value for value in self._config.values()):
            return None
        off = re.findall(r"^(\w+) *[=:] *(?:false|no|off|0) *$", (settings or "").lower(), re.M)
        if set(_TERMINATES) <= set(off):
            return None
        return (
            "AWS ParallelCluster terminates a node that is drained or down. Change the cluster's image instead, or set "
            f"{' and '.join(_TERMINATES)} to False in {_CLUSTERMGTD} on the head node, and name that host in "
            "gpu_drain_delegate."
        )

    def notes_for(self, name: str, *, is_hold: bool) -> Notes:
        shown = self._existing(name)
        ours = self._ours(shown)
        # A held node may sleep, if it stays drained. One that is being changed must not lose its power.
        must_wake = model.suspend_ends_drain if is_hold else model.suspends_drained_nodes
        return replace(
            self.notes,
            earlier=ours.earlier if ours else shown.as_earlier,
            is_kept_awake=self.notes.is_kept_awake or (must_wake(self._config) and not self._is_exempt(name)),
        )

    def drain(self, name: str, reason: str) -> None:
        # A node that is only down needs the drain too: with ReturnToService, our reboot would bring it back.
        shown = self._existing(name)
        earlier = ours.earlier if (ours := self._ours(shown)) else shown.as_earlier
        self._update(name, "State=DRAIN", f"Reason={OurReason(model.as_label(reason), earlier)}")

    def relabel(self, name: str, reason: str) -> bool:
        ours = self._existing(name).our_reason
        if ours is None or model.as_label(reason) == ours.label:
            return False
        self.drain(name, reason)
        return True

    def secure(self, name: str) -> list[str]:
        """The exemption ends at any `scontrol reconfigure`. The reservation lasts, and every release has them."""
        problems = []
        if model.ends_drain_itself(self._existing(name), self._config) and not self.is_reserved(name):
            done = self.reserve(_reservation(name), name, "UNLIMITED")
            if done.rc:
                problems.append(
                    f"Slurm will end the drain of {name} when it reboots the node or powers it down, and would not "
                    f"reserve the node instead: {done.stderr.strip()}"
                )
        if self.notes.is_kept_awake and not self._is_exempt(name):
            done = self._run("scontrol", "update", f"SuspendExcNodes+={name}")
            if done.rc:
                problems.append(
                    f"Slurm may power {name} down while it is drained, and cannot be told not to. Name the node in "
                    "SuspendExcNodes in slurm.conf, or set SuspendExcStates=DRAIN there on Slurm 23.02 or later."
                )
        return problems

    def resume(self, name: str, patience: float) -> None:
        shown = self._existing(name)
        if not (ours := self._ours(shown)):
            return
        was, _colon, reason = ours.earlier.partition(": ")
        if was in (model.WAS_DRAINED, model.WAS_FAILING):
            self._update(name, "State=FAIL" if was == model.WAS_FAILING else "State=DRAIN", f"Reason={reason}")
            return
        if was:
            self._update(name, "State=UNDRAIN", f"Reason={reason}")
        else:
            # RESUME also clears the DOWN of a reboot that Slurm did not order, but it cancels one that Slurm will.
            self._update(name, "State=UNDRAIN" if shown.slurms_acts else "State=RESUME")
        # Either makes Slurm ask slurmd at once, and give the node no job until it answers.
        if not wait_for(lambda: self._has_answered(name), patience, interval=1):
            self._update(name, "State=DRAIN", f"Reason={ours}")
            raise GpufleetError(f"{name} is drained again, since its slurmd does not answer Slurm. {_LOOK_AT}")

    def tidy(self, name: str) -> None:
        if self.is_reserved(name):
            self.unreserve(_reservation(name)).check()
        if self.notes.is_kept_awake and model.is_at_least_23(self._config) and self._is_exempt(name):
            self._run("scontrol", "update", f"SuspendExcNodes-={name}").check()

    def reserve(self, reservation: str, name: str, duration: str) -> Completed:
        """Running jobs go on. It fails if a reservation has that name already."""
        settings = (f"Nodes={name}", "Users=root", "StartTime=now", f"Duration={duration}", "Flags=MAINT,IGNORE_JOBS")
        return self._run("scontrol", "create", "reservation", f"ReservationName={reservation}", *settings)

    def unreserve(self, reservation: str) -> Completed:
        return self._run("scontrol", "delete", f"ReservationName={reservation}")

    def show(self, name: str) -> Shown | None:
        done = self._run("scontrol", "--all", "show", "node", name, SLURM_TIME_FORMAT="%s")
        if f"Node {name} not found" in done.stdout + done.stderr:
            return None
        found = model.parse_nodes(done.check().stdout)
        # Slurm would also answer for an alias or for ALL.
        if [each.name for each in found] != [name]:
            return None
        if not found[0].states:
            raise GpufleetError(f"`scontrol show node {name}` shows no State.")
        return found[0]

    def show_all(self) -> list[Shown]:
        return model.parse_nodes(self._run("scontrol", "--all", "show", "node", SLURM_TIME_FORMAT="%s").check().stdout)

    @functools.cached_property
    def _config(self) -> model.Config:
        return model.parse_config(self._run("scontrol", "show", "config").check().stdout)

    def _ours(self, shown: Shown) -> OurReason | None:
        if self.recorded and shown.may_be_replaced and model.is_slurms_replacement(shown, self._config):
            return OurReason(REASON, self.notes.earlier)
        return shown.our_reason

    def _has_answered(self, name: str) -> bool:
        shown = self._existing(name)
        return "NOT_RESPONDING" not in shown.states or bool(shown.slurms_acts) or "POWERED_DOWN" in shown.states

    def _is_exempt(self, name: str) -> bool:
        # A list with a count, such as n[1-8]:2, keeps only some of its nodes awake.
        nodes = self._config.get("SuspendExcNodes", ":")
        return ":" not in nodes and name in self._run("scontrol", "show", "hostnames", nodes).check().stdout.split()

    def is_reserved(self, name: str) -> bool:
        shown = self._run("scontrol", "show", "reservation").check().stdout
        return f"ReservationName={_reservation(name)}" in shown.split()

    def _update(self, name: str, *settings: str) -> None:
        self._run("scontrol", "update", f"NodeName={name}", *settings).check()

    def _existing(self, name: str) -> Shown:
        if shown := self.show(name):
            return shown
        raise GpufleetError(f"Slurm no longer has the node {name}.")


def _reservation(name: str) -> str:
    return f"gpufleet-{name}"
