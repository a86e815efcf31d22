"""A light host, with what it lacks to be a node: power, a disk that fills, systemd and slurmd."""

import json
import math
import shutil
from collections import Counter

from gpusim.lifecycle import driver_gpus
from gpusim.mig import profile_by_id
from support.lifecycle.on_host import STOOD_IN, STUB

_SLURMD_PID = 900
_ROOM_FOR_RECORDS = 16384
# The health check that each fault fails, and the simulator's name for it. A narrow link fails only an acceptance.
FAULTS = {
    "ecc": ("ecc-errors", {}),
    "recovery": ("recovery", {"action": "reboot"}),
    "gpu_count": ("lost", {}),
    "sram": ("sram-threshold", {}),
    "pcie": ("pcie-width", {}),
}


class Node:
    def __init__(self, host, now):
        self.host, self.name, self.root = host, host.name, host.root
        self.booted_at = now
        # It is rebooting until then. Infinite if it does not come back by itself.
        self.back_at = None
        self.is_cut_off = self.has_broken_python = self.has_full_disk = False
        self.reboot_is_ordered = self.hangs_in_next_boot = self.loses_slurmd_in_next_boot = False
        # The bytes that are free on a full disk, or None if something else takes each one at once.
        self.room = None
        # What the files held before they were damaged.
        self.damaged = {}
        self.executions = []
        self._started_units, self._log_read, self._contexts_seen = set(), 0, 0
        for program in STOOD_IN:
            self._write(f"usr/bin/{program}", STUB).chmod(0o755)
        self._write("proc/sys/kernel/hostname", f"{self.name}\n")
        self._write("proc/1/stat", f"1 (systemd) S{' 0' * 49}\n")
        (self.root / "run/systemd/system").mkdir(parents=True)

    @property
    def is_up(self):
        return self.back_at is None

    @property
    def answers(self):
        return self.is_up and not self.is_cut_off

    @property
    def is_lost(self):
        return self.is_cut_off or self.has_broken_python or self.back_at == math.inf

    @property
    def gpus(self):
        return driver_gpus(self.host.machine.read())

    @property
    def has_gpu_job(self):
        return any(client.is_job for client in self.host.machine.read().clients)

    @property
    def has_record(self):
        return any((self.root / f"var/lib/gpufleet/{name}.json").exists() for name in ("change", "drain", "hold"))

    @property
    def failing_checks(self):
        def of(gpu):
            return {
                "ecc": gpu.ecc and gpu.uncorrectable_errors,
                "recovery": gpu.recovery_action,
                "gpu_count": gpu.lost,
                "sram": gpu.ecc and gpu.sram_exceeded,
            }

        return {check for gpu in self.gpus for check, fails in of(gpu).items() if fails}

    @property
    def settings(self):
        """By part and GPU."""
        found = {}
        for index, gpu in enumerate(self.gpus):
            instances = sorted((each.start, profile_by_id(gpu, each.profile_id).name) for each in gpu.instances)
            found["ecc", index] = gpu.ecc, gpu.ecc_pending
            found["mig", index] = tuple(instances) if gpu.mig else None
            found["power", index] = (gpu.power_limit_mw or gpu.type.watts[1] * 1000) // 1000
        return found

    @property
    def gres(self):
        counts = Counter()
        for gpu in self.gpus:
            usable = (each for each in gpu.instances if each.compute_instances)
            counts.update([f"h100_{profile_by_id(gpu, each.profile_id).name}" for each in usable])
            counts.update(["h100"] * (not gpu.mig))
        return ",".join(f"gpu:{name}:{count}" for name, count in sorted(counts.items())) or "gpu:0"

    @property
    def runs_slurmd(self):
        return (self.root / f"proc/{_SLURMD_PID}").exists()

    def set_slurmd(self, *, running):
        shutil.rmtree(self.root / f"proc/{_SLURMD_PID}", ignore_errors=True)
        if running:
            self._write(f"proc/{_SLURMD_PID}/comm", "slurmd\n")

    def new_writes(self):
        """What the GPUs have taken since the last call, by the simulator's log. CUDA work is a `load`."""
        with open(f"{self.host.machine.folder}/log.jsonl") as log:
            log.seek(self._log_read)
            entries = [json.loads(line) for line in log.read().splitlines()]
            self._log_read = log.tell()
        writes = [(each["action"], each["gpu"]) for each in entries if each["kind"] == "gpu" and not each["code"]]
        seen, self._contexts_seen = self._contexts_seen, self.host.machine.cuda_contexts()
        return writes + [("load", None)] * (self._contexts_seen > seen)

    def make_room(self, path, *, is_removed):
        """For a file that is about to be replaced or removed. Says whether that can be done."""
        if not self.has_full_disk or self.room is None:
            return is_removed or not self.has_full_disk
        file = self.root / path[1:]
        old, new = (each.stat().st_size if each.exists() else 0 for each in (file, file.with_name(f".{file.name}.new")))
        if new > self.room and not is_removed:
            return False
        self.room += old - (0 if is_removed else new)
        return True

    @property
    def can_record_nothing(self):
        """Not even by deleting the file that the collection has set aside for that."""
        has_spare = (self.root / "var/lib/gpufleet/monitor.spare").exists()
        return self.has_full_disk and (self.room is None or (self.room < _ROOM_FOR_RECORDS and not has_spare))

    def power_off(self, back_at):
        for execution in self.executions:
            if not execution.was_killed:
                execution.kill()
        self.back_at, self.reboot_is_ordered = back_at, False
        self.set_slurmd(running=False)
        self.host.reboot()
        self._started_units = {unit for unit in self._started_units if unit.endswith(".timer")}
        for volatile in self.root.glob("run/gpufleet*"):
            shutil.rmtree(volatile) if volatile.is_dir() else volatile.unlink()

    def is_enabled(self, unit):
        return self._link_of(unit).is_symlink()

    def systemctl(self, verb, *words):
        unit = words[-1] if words else None
        match verb:
            case "is-system-running":
                return 0, "running\n", ""
            case "is-active":
                return 0 if unit in self._started_units else 3, "", ""
            case "show":  # The node has no unit of NVIDIA's.
                return 0, "not-found\n" if "--property=LoadState" in words else "0\n", ""
            case "start" | "restart":
                self._started_units.add(unit)
            case "stop":
                self._started_units.discard(unit)
            case "enable" if not self.is_enabled(unit):
                self._link_of(unit).parent.mkdir(parents=True, exist_ok=True)
                self._link_of(unit).symlink_to(f"../{unit}")
            case "disable":
                self._link_of(unit).unlink(missing_ok=True)
            case _:
                assert verb in ("enable", "list-jobs"), f"The stand-in for systemd does not know {verb}."
        return 0, "", ""

    def _link_of(self, unit):
        return self.root / "etc/systemd/system/multi-user.target.wants" / unit

    def _write(self, path, text):
        (file := self.root / path).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        return file
