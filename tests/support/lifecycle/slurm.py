"""A stand-in for slurmctld 22.05, with scontrol and squeue. A booted test compares it with the real one."""

import math
import re
from dataclasses import dataclass, field

SLURMD_TIMEOUT = 300
_INVALID = 1, "", "slurm_update error: Invalid node state specified\n"
_NO_SUCH_UPDATE = (
    1,
    "",
    "No valid entity in update command\n"
    'Input line must include "NodeName", "PartitionName", "Reservation", "JobId", or "SlurmctldDebug"\n',
)


@dataclass
class SlurmNode:
    name: str
    gres: str
    booted_at: int | None
    slurmd_started_at: int
    drain: bool = False
    down: bool = False
    reason: str = ""
    job: int | None = None
    # Since when slurmd has been gone.
    silent_since: float | None = None
    not_responding: bool = False
    # REBOOT_REQUESTED or REBOOT_ISSUED, and whether the drain ends with that reboot.
    reboot: str | None = None
    resumes_after_reboot: bool = False
    powered_down: bool = False
    # When each of its reservations ends, by name.
    reservations: dict = field(default_factory=dict)

    @property
    def takes_jobs(self):
        return not (self.drain or self.down or self.not_responding or self.reservations)

    @property
    def is_out_for_us(self):
        """It has a drain of the collection's, or a reservation that lasts."""
        return (self.drain and self.reason.startswith("gpufleet")) or math.inf in self.reservations.values()

    @property
    def state(self):
        flags = {
            "DRAIN": self.drain,
            "MAINTENANCE": self.reservations,
            self.reboot: self.reboot,
            "RESERVED": self.reservations,
            "POWERED_DOWN": self.powered_down,
            "NOT_RESPONDING": self.not_responding,
        }
        base = "DOWN" if self.down else "ALLOCATED" if self.job else "IDLE"
        return "+".join((base, *(name for name, is_set in flags.items() if is_set)))


class Slurm:
    def __init__(self, *, return_to_service=0, saves_power=False):
        self.nodes = {}
        self.return_to_service, self.saves_power = return_to_service, saves_power

    def run(self, argv, now):
        """A program's exit status, output and errors. Times are in seconds, as with SLURM_TIME_FORMAT=%s."""
        match [word for word in argv if word != "--all"]:
            case ["scontrol", "show", "node" | "nodes"]:
                return 0, "".join(_shown(node, now) for node in self.nodes.values()), ""
            case ["scontrol", "show", "node", name] if name in self.nodes:
                return 0, _shown(self.nodes[name], now), ""
            case ["scontrol", "show", "node", name]:
                return 1, f"Node {name} not found\n", ""
            case ["scontrol", "show", "config"]:
                return 0, self._config(), ""
            case ["scontrol", "update", setting] if setting.startswith("SuspendExcNodes"):
                return _NO_SUCH_UPDATE
            case ["scontrol", "update", *settings]:
                return self._update(**dict(setting.split("=", 1) for setting in settings))
            case ["scontrol", "create", "reservation", *settings]:
                return self._reserve(now, **dict(setting.split("=", 1) for setting in settings))
            case ["scontrol", "show", "reservation"]:
                names = [f"ReservationName={name} \n" for node in self.nodes.values() for name in node.reservations]
                return 0, "".join(names) or "No reservations in the system\n", ""
            case ["scontrol", "delete", setting]:
                return self._unreserve(setting.removeprefix("ReservationName="))
            case ["scontrol", "reboot", "ASAP", *options, name]:
                node = self.nodes[name]
                node.drain, node.reboot, node.reason = True, "REBOOT_REQUESTED", node.reason or "Reboot ASAP"
                node.resumes_after_reboot = "nextstate=RESUME" in options
                return 0, "", ""
            case ["squeue", "--noheader", nodes, "--format=job %i of %u"]:
                job = self.nodes[nodes.removeprefix("--nodelist=")].job
                return 0, f"job {job} of root\n" if job else "", ""
        raise NotImplementedError(f"The stand-in for Slurm does not know `{' '.join(argv)}`.")

    def register(self, name, gres, booted_at, now):
        """slurmd has started."""
        node = self.nodes.setdefault(name, SlurmNode(name, gres, int(booted_at), int(now)))
        has_rebooted = node.silent_since is not None and booted_at >= node.silent_since
        if has_rebooted and node.reboot == "REBOOT_ISSUED":
            node.reboot, node.down = None, False
            if node.resumes_after_reboot:
                node.drain, node.reason, node.resumes_after_reboot = False, "", False
        elif node.down and self.return_to_service == 2:
            node.down, node.reason = False, node.reason if node.drain else ""
        elif has_rebooted and self.return_to_service != 2 and not (node.down or node.powered_down):
            node.down, node.reason = True, node.reason or "Node unexpectedly rebooted"
        node.job = None if has_rebooted else node.job
        node.gres, node.booted_at, node.slurmd_started_at = gres, int(booted_at), int(now)
        node.silent_since, node.not_responding, node.powered_down = None, False, False

    def lose_slurmd(self, name, now):
        self.nodes[name].silent_since = self.nodes[name].silent_since or now

    def let_time_pass(self, now):
        for node in self.nodes.values():
            node.reservations = {name: end for name, end in node.reservations.items() if end > now}
            if node.silent_since and now - node.silent_since > SLURMD_TIMEOUT and not node.powered_down:
                node.not_responding, node.down, node.job = True, True, None
                node.reason = node.reason or "Not responding"

    def issue_reboot(self, name):
        node = self.nodes[name]
        node.reboot, node.down, node.reason = "REBOOT_ISSUED", True, f"{node.reason} : reboot issued"

    def suspend(self, name):
        """With idle_on_node_suspend."""
        node = self.nodes[name]
        node.powered_down, node.drain, node.down, node.reason = True, False, False, ""

    def _reserve(self, now, ReservationName, Nodes, Duration, **_others):
        if any(ReservationName in node.reservations for node in self.nodes.values()):
            return 1, "", "Error creating the reservation: Duplicate reservation name\n"
        end = math.inf if Duration == "UNLIMITED" else now + 60 * int(Duration)
        self.nodes[Nodes].reservations[ReservationName] = end
        return 0, f"Reservation created: {ReservationName}\n", ""

    def _unreserve(self, name):
        if not [node.reservations.pop(name) for node in self.nodes.values() if name in node.reservations]:
            return 1, "", f"delete_reservation ReservationName={name}: Requested reservation is invalid\n"
        return 0, "", ""

    def _update(self, NodeName, State="", Reason=None):
        node, state = self.nodes[NodeName], State.upper()
        if state == "DRAIN" and not Reason:
            return 1, "", "You must specify a reason when DOWNING or DRAINING a node. Request denied\n"
        if (state == "RESUME" and not (node.drain or node.down or node.reboot)) or (
            state == "UNDRAIN" and not node.drain
        ):
            return _INVALID
        if state not in ("DRAIN", "UNDRAIN", "RESUME", ""):
            raise NotImplementedError(f"The stand-in for Slurm does not know State={State}.")
        if state == "RESUME":
            node.down, node.reboot, node.resumes_after_reboot = False, None, False
        # Slurm asks slurmd to register again. One that runs does so at once.
        if state in ("RESUME", "UNDRAIN") and node.silent_since:
            node.not_responding, node.booted_at = True, None
        node.drain = state == "DRAIN" if state else node.drain
        node.reason = (Reason or node.reason) if node.drain or node.down else ""
        return 0, "", ""

    def _config(self):
        settings = {
            "ReturnToService": self.return_to_service,
            "SlurmctldParameters": "idle_on_node_suspend" if self.saves_power else "(null)",
            "SlurmdTimeout": f"{SLURMD_TIMEOUT} sec",
            "SlurmUser": "slurm(64030)",
            "SLURM_VERSION": "22.05.8",
            "SuspendExcNodes": "(null)",
            "SuspendExcParts": "(null)",
            "SuspendProgram": "/usr/local/sbin/suspend" if self.saves_power else "(null)",
            "SuspendTime": "600 sec" if self.saves_power else "INFINITE",
        }
        return "".join(f"{name:<23} = {value}\n" for name, value in settings.items())


def node_named_in(argv):
    found = re.search(
        r"(?:show node |NodeName=|--nodelist=| Nodes=|delete ReservationName=gpufleet-)(\S+)", " ".join(argv)
    )
    return found and found[1]


def _shown(node, now):
    lines = [
        f"NodeName={node.name} Arch=x86_64 CoresPerSocket=1 ",
        f"   Gres={node.gres}",
        f"   NodeAddr={node.name} NodeHostName={node.name} Version=22.05.8",
        f"   State={node.state} ThreadsPerCore=1 TmpDisk=0 Weight=1 Owner=N/A MCS_label=N/A",
        *["   NextState=RESUME"] * node.resumes_after_reboot,
        "   Partitions=gpu ",
        f"   BootTime={node.booted_at} SlurmdStartTime={node.slurmd_started_at}",
        *[f"   Reason={node.reason} [root@{int(now)}]"] * bool(node.reason),
    ]
    return "\n".join(lines) + "\n\n"
