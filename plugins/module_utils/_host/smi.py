"""The nvidia-smi back end. A process can take seconds, so a whole host is read with about six."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from . import smi_output
from .backend import Fields, Reading
from .driver_files import SMI, DriverPrograms
from .machine import Machine
from .model.catalogue import model_of
from .model.errors import (
    GPU_LOST,
    IN_USE,
    NOT_FOUND,
    NOT_SUPPORTED,
    RESET_REQUIRED,
    DeviceError,
    Unresponsive,
    is_host_wide,
    reason_for,
)
from .model.gpu import Gpu, MigProfile, slices_of

# Failures that nvidia-smi reports with exit status 0 or 255.
_CODES_BY_TEXT = {
    "Treating as warning": NOT_SUPPORTED,
    "GPU is lost": GPU_LOST,
    "GPU requires reset": RESET_REQUIRED,
    "Unable to determine the device handle": GPU_LOST,
    "n use by another": IN_USE,
}
_CUDA_OF_BRANCH_470 = "11.4"
_CUDA_MAJOR_OF_BRANCH_580 = 13


class Smi:
    def __init__(self, machine: Machine, timeout: float) -> None:
        self._machine = machine
        self._timeout = timeout

    def read(self, addresses: Sequence[str]) -> Reading:
        try:
            reading = self._read()
        except DeviceError as error:
            # One lost GPU fails every query of the whole host.
            if is_host_wide(error.code):
                raise
            reading = Reading(None, ())
        for address in sorted(set(addresses) - {gpu.pci_address for gpu in reading.gpus}):
            try:
                one = self._read("-i", address)
            except DeviceError as error:
                one = Reading(None, (Gpu(address, error=reason_for(error.code)),))
            reading = Reading(reading.cuda or one.cuda, reading.gpus + one.gpus)
        return reading

    def read_serials(self, addresses: Sequence[str]) -> dict[str, str]:
        table = self._run("-i", ",".join(addresses), "--query-gpu=pci.bus_id,serial", "--format=csv,noheader")
        return smi_output.parse_serials(table)

    def set_ecc(self, address: str, enabled: bool) -> None:
        self._run("-i", address, "-e", str(int(enabled)))

    def set_mig_mode(self, address: str, enabled: bool) -> None:
        self._run("-i", address, "-mig", str(int(enabled)), accept="MIG mode is in pending")

    def create_instance(self, address: str, profile: MigProfile, start: int) -> int:
        output = self._run("mig", "-i", address, "-cgi", f"{profile.id}:{start}")
        created = re.search(r"created GPU instance ID +(\d+)", output)
        if not created:
            raise smi_output.UnknownOutput("answer to `mig -cgi`", output)
        return int(created[1])

    def destroy_instance(self, address: str, instance_id: int) -> None:
        self._run("mig", "-i", address, "-gi", str(instance_id), "-dgi")

    def create_device(self, address: str, instance_id: int, slices: int) -> None:
        instance = ("mig", "-i", address, "-gi", str(instance_id))
        offered = smi_output.parse_compute_profiles(self._run(*instance, "-lcip"))
        fitting = [(total, sms, -profile_id) for name, profile_id, total, sms in offered if slices_of(name) == slices]
        if not fitting:
            raise DeviceError(NOT_SUPPORTED, f"no compute profile has {slices} slices")
        self._run(*instance, "-cci", str(-max(fitting)[-1]))

    def destroy_device(self, address: str, instance_id: int, compute_instance_id: int) -> None:
        self._run("mig", "-i", address, "-gi", str(instance_id), "-ci", str(compute_instance_id), "-dci")

    def set_persistence_mode(self, address: str, enabled: bool) -> None:
        self._run("-i", address, "-pm", str(int(enabled)))

    def set_power_limit(self, address: str, watts: float) -> None:
        self._run("-i", address, "-pl", f"{watts:g}")

    def set_compute_mode(self, address: str, mode: int) -> None:
        self._run("-i", address, "-c", str(mode))

    def set_locked_clocks(self, address: str, clocks: tuple[int, int] | None) -> None:
        self._run("-i", address, *(("-lgc", "{},{}".format(*clocks)) if clocks else ("-rgc",)))

    def set_application_clocks(self, address: str, clocks: tuple[int, int]) -> None:
        self._run("-i", address, "-ac", "{},{}".format(*clocks))

    def reset(self, *addresses: str) -> None:
        self._run("-i", ",".join(addresses), "-r")

    def _read(self, *only: str) -> Reading:
        xml = self._run(*only, "-q", "-x")
        # `-L` takes no `-i`, and lists the healthy GPUs beside a lost one.
        names = smi_output.parse_list(self._run("-L", accept="GPU ")) if "<mig_device>" in xml else {}
        report = smi_output.parse_report(xml, names)
        query = self._query(report.cuda, *only)
        rows = smi_output.parse_query(query)
        if any(gpu.pci_address not in rows for gpu in report.gpus):
            raise smi_output.UnknownOutput("list of GPUs", query)
        gpus = [_identified(gpu, *rows[gpu.pci_address]) for gpu in report.gpus]
        return Reading(report.cuda, tuple(self._with_instances(self._with_profiles(gpus, report.cuda))))

    def _query(self, cuda: str | None, *only: str) -> str:
        # Branch 470 is known to have no compute_cap. Any other is asked.
        if cuda != _CUDA_OF_BRANCH_470:
            try:
                return self._run(*only, "--query-gpu=pci.bus_id,index,compute_cap", "--format=csv,noheader")
            except DeviceError as error:
                if "not a valid field" not in str(error):
                    raise
        return self._run(*only, "--query-gpu=pci.bus_id,index", "--format=csv,noheader")

    def _with_profiles(self, gpus: list[Gpu], cuda: str | None) -> list[Gpu]:
        """With MIG off, some GPUs list profiles from 580 on. Others fail, which must not cost those that have it on."""
        capable = [gpu for gpu in gpus if gpu.mig.current is not None]
        enabled = [gpu for gpu in capable if gpu.mig.current]
        if not capable:
            return gpus
        is_recent = int((cuda or "0").partition(".")[0]) >= _CUDA_MAJOR_OF_BRANCH_580
        profiles: dict[int, list[MigProfile]] = {}
        fields = Fields()
        if enabled and enabled != capable and is_recent:
            profiles = Fields().get("mig.profiles", lambda: self._profiles(capable)) or {}
        if not profiles or any(gpu.index not in profiles for gpu in enabled):
            profiles = fields.get("mig.profiles", lambda: self._profiles(enabled or capable)) or {}
        return [
            replace(gpu, profiles=tuple(profiles[gpu.index]))
            if gpu.index in profiles
            else replace(gpu, unavailable={**gpu.unavailable, **fields.unavailable})
            for gpu in gpus
        ]

    def _profiles(self, gpus: list[Gpu]) -> dict[int, list[MigProfile]]:
        table = self._list("-lgip", gpus)
        return smi_output.parse_profiles(table, self._list("-lgipp", gpus) if "MIG " in table else "")

    def _with_instances(self, gpus: list[Gpu]) -> list[Gpu]:
        asked = [gpu for gpu in gpus if gpu.mig.current]
        if not asked:
            return gpus
        fields = Fields()
        found = fields.get("mig.instances", lambda: smi_output.parse_instances(self._list("-lgi", asked)))

        def filled(gpu: Gpu) -> Gpu:
            if found is None or gpu.index is None:
                return replace(gpu, unavailable={**gpu.unavailable, **fields.unavailable})
            return replace(gpu, instances=tuple(found.get(gpu.index, ())))

        return [filled(gpu) if gpu.mig.current else gpu for gpu in gpus]

    def _list(self, option: str, gpus: list[Gpu]) -> str:
        return self._run("mig", "-i", ",".join(gpu.pci_address for gpu in gpus), option, also_fine=NOT_FOUND)

    def _run(self, *arguments: str, accept: str | None = None, also_fine: int = 0) -> str:
        """`accept` is a text, and `also_fine` an exit status, that does not mean failure for this command."""
        done = DriverPrograms(self._machine).run([SMI, *arguments], timeout=self._timeout)
        if done.rc < 0:
            raise Unresponsive(f"nvidia-smi crashed with signal {-done.rc}.")
        if accept and accept in done.stdout:
            return done.stdout
        if done.rc in (0, also_fine) and "Treating as warning" not in done.stdout.partition("<?xml")[0]:
            return done.stdout
        said = " ".join((done.stdout + done.stderr).split())
        by_text = next((code for text, code in _CODES_BY_TEXT.items() if text in said), done.rc)
        raise DeviceError(by_text if done.rc in (0, 255) else done.rc, f"nvidia-smi said: {said[:300]}")


def _identified(gpu: Gpu, index: int, capability: str) -> Gpu:
    if not capability and (model := model_of(gpu.device_id)):
        capability = model.compute_capability
    fields = Fields()
    known = fields.get("compute_capability", lambda: smi_output.matching(capability, r"(\d+\.\d+)"))
    return replace(gpu, index=index, compute_capability=known, unavailable={**gpu.unavailable, **fields.unavailable})
