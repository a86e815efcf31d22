"""Saves what a vendor asks for, before a reset or a reboot wipes it."""

from __future__ import annotations

import contextlib
import json
import re
import time
from collections.abc import Sequence
from typing import Any

from ..._health.model.finding import Finding
from ..._health.system.probes import read_kernel_log
from ..._host import store
from ..._host.driver_files import SMI, DriverPrograms
from ..._host.driver_state import fabric_service
from ..._host.model.errors import GpufleetError, Unresponsive
from ..._host.model.facts import describe_host
from ..._host.model.gpu import Gpu
from ..._host.model.host import Host
from ..._host.model.identity import Identities
from ..._host.model.plan import HarmlessStep
from ..._host.session import Session
from ..._resources.driver.plan.fabric import fabric_problem
from ..model.sickness import gpu_of
from .sending import FOLDER

EVIDENCE = HarmlessStep("evidence", "host", f"save NVIDIA's bug report and the logs in {FOLDER}")
NEW_FINDINGS = HarmlessStep("evidence", "host", "bring the case up to date with the present findings")
_BUG_REPORT = "nvidia-bug-report.sh"
# That leaves out the GPUs' own dump, and what else would wait for the driver.
_SAFE_MODE = ("--safe-mode", "--extra-system-data")
_FABRIC_LOG = "/var/log/fabricmanager.log"


def save_evidence(session: Session, host: Host, failed: Sequence[Finding], known: Identities) -> dict[str, Any]:
    """Returns the case. What cannot be had is left out with a warning, since a sick driver may hang any of it."""
    machine, folder = session.machine, f"{FOLDER}/evidence-{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}"
    session.gpus.close()
    try:
        # It has every process's command line.
        with machine.own_folder(folder, 0o700) as opened:
            case = describe_case(session, host, failed, known, folder)
            machine.write(f"{folder}/findings.json", json.dumps(case, indent=2) + "\n", private=True)
            _save_logs(session, host, folder)
            command = [_BUG_REPORT, *(_SAFE_MODE if _save_gpus(session, host, folder) else ())]
            try:
                DriverPrograms(machine).run(command, timeout=3 * session.timeout, cwd=opened).check()
            except GpufleetError as error:
                session.warnings.append(f"The evidence has no whole bug report. {error}")
    except OSError as error:
        raise GpufleetError(f"Cannot save the evidence in {FOLDER}: {error.strerror}.") from error
    return case


def _save_gpus(session: Session, host: Host, folder: str) -> bool:
    """Their state as we have read it, and in nvidia-smi's words. Returns whether the driver hangs."""
    machine, programs = session.machine, DriverPrograms(session.machine)
    state = describe_host(host, fabric_problem(host))
    machine.write(f"{folder}/gpus.json", json.dumps(state, indent=2) + "\n", private=True)
    if host.driver.status == "unresponsive":
        return True
    # One lost GPU fails a query for all of them.
    is_whole = not any(gpu.error for gpu in host.gpus)
    for part in ("",) if is_whole else (gpu.pci_address for gpu in host.gpus):
        name = f"nvidia-smi-{part.replace(':', '-')}" if part else "nvidia-smi"
        try:
            if host.answers and programs.which(SMI):  # Asking would load a module that is not loaded.
                done = programs.run([SMI, *(("-i", part) if part else ()), "-q", "-x"], timeout=session.timeout)
                suffix = "txt" if done.rc else "xml"
                machine.write(f"{folder}/{name}.{suffix}", done.stdout or done.stderr, private=True)
        except Unresponsive:
            return True
    return False


def _save_logs(session: Session, host: Host, folder: str) -> None:
    machine, journal = session.machine, ("journalctl", "--boot", "--no-pager", "--lines=200000")
    outputs = {"kernel.log": ("dmesg",), "kernel-journal.log": (*journal, "--dmesg")}
    if host.fabric.required:
        outputs["fabricmanager-journal.log"] = (*journal, f"--unit={fabric_service(machine)}.service")
    if of_the_driver := read_kernel_log(machine, session.timeout):  # A flood may have pushed it out of the others.
        machine.write(f"{folder}/driver.log", of_the_driver, private=True)
    for name, command in outputs.items():
        with contextlib.suppress(GpufleetError):
            if text := machine.run(command, timeout=session.timeout).stdout:
                machine.write(f"{folder}/{name}", text, private=True)
    try:
        if machine.exists(_FABRIC_LOG):
            machine.copy(_FABRIC_LOG, f"{folder}/fabricmanager.log")
    except OSError as error:
        session.warnings.append(f"The evidence lacks {_FABRIC_LOG}: {error.strerror}.")


def describe_case(
    session: Session, host: Host, failed: Sequence[Finding], known: Identities, folder: str
) -> dict[str, Any]:
    gpus = [*{gpu.pci_address: gpu for finding in failed if (gpu := gpu_of(host, finding))}.values()]
    gpus += _off_the_bus(session, host, known) if any(each.check == "gpu_count" for each in failed) else ()
    return {
        "evidence": folder,
        "gpus": [
            {
                **{name: getattr(gpu, name) for name in ("index", "pci_address", "name", "uuid")},
                **_identity(session, gpu, known),
            }
            for gpu in gpus
        ],
        "findings": [finding.describe() for finding in failed],
    }


def _off_the_bus(session: Session, host: Host, known: Identities) -> list[Gpu]:
    """As far as the host's records or the kernel's log remember them."""
    machine = session.machine
    before = (store.load(machine, store.LAST_CHANGE) or {}).get("before", {})
    logged = re.findall(r"NVRM: GPU at PCI:([0-9a-f:]{10})", read_kernel_log(machine, session.timeout) or "")
    had = {*known, *store.load_saved(machine), *before.get("ecc", ()), *(f"{slot}.0" for slot in logged)}
    return [Gpu(address) for address in sorted(had - {gpu.pci_address for gpu in host.gpus})]


def _serial_in_log(log: str, address: str) -> str | None:
    """The driver logs it with a GPU's first Xid, so it is known of one that answers no more."""
    slot = re.escape(address.rpartition(".")[0])
    found = re.search(rf"NVRM: GPU at PCI:{slot}\b.*\n.*NVRM: GPU Board Serial Number: (\w+)", log, re.I)
    return found[1] if found else None


def _identity(session: Session, gpu: Gpu, known: Identities) -> dict[str, str | None]:
    """For a silent GPU, this boot's log is newer than the host's note."""
    noted = known.get(gpu.pci_address)
    if gpu.uuid and noted:
        return {"serial": noted.serial}
    logged = _serial_in_log(read_kernel_log(session.machine, session.timeout) or "", gpu.pci_address)
    return noted._asdict() if noted and logged in (None, noted.serial) else {"serial": logged}
