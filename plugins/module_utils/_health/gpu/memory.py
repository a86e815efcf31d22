"""Checks of a GPU's memory.

Correctable errors and remapped rows have been dealt with, and the counts over a GPU's life never go down. So only
NVIDIA's thresholds and a failed repair say when these are too many.
"""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from ..._host.backend import Fields
from ..._host.model.errors import FUNCTION_NOT_FOUND, NOT_SUPPORTED, DeviceError
from ..._host.nvml_structs import RepairStatus, SramStatus, versioned
from ..._host.smi_output import matching, present
from ..model.advice import REPLACE, RESET
from ..model.finding import Advice
from .base import GpuCheck, NvmlGpu, Problem, SmiGpu, Subject

_UNCORRECTED, _VOLATILE = 1, 0
_RETIREMENT_CAUSES = (0, 1)
# NVIDIA's threshold for a replacement. The table of retired pages holds 64.
_TOO_MANY_PAGES = 60
_UNREPAIRABLE = "unrepairable_memory"
_WAITING = {"channel_repair_pending": "a memory channel", "tpc_repair_pending": "a processing cluster (TPC)"}
_UNREPAIRABLE_V1 = 8 | 1 << 24


@dataclass(frozen=True)
class Repairs:
    """Of rows or, before Ampere, of pages."""

    count: int
    pending: bool
    failed: bool = False
    # Banks that have no spare row left.
    spent_banks: int = 0


def _errors_from_smi(gpu: SmiGpu) -> int | None:
    counters = [counter for counter in gpu.report.iterfind("ecc_errors/volatile/*") if "_uncorrectable" in counter.tag]
    counters += gpu.report.findall("ecc_errors/volatile/double_bit/total")  # Before Turing.
    counts = [int(matching(counter.text, r"(\d{1,20})")) for counter in counters if counter.text != "N/A"]
    return sum(counts) if counts else None


def _judge_errors(errors: int, _subject: Subject) -> Problem | None:
    words = f"has had {errors} uncorrectable ECC error{'s' * (errors != 1)} since the driver last started it"
    return Problem("failure", words, RESET) if errors else None


ECC = GpuCheck(
    "ecc",
    "No GPU has had an uncorrectable ECC error since the driver last started it.",
    lambda gpu: int(gpu.nvml.DeviceGetTotalEccErrors(gpu.handle, _UNCORRECTED, _VOLATILE)),
    _errors_from_smi,
    _judge_errors,
)


def _sram_from_nvml(gpu: NvmlGpu) -> bool:
    status = versioned(SramStatus, 1)
    gpu.nvml.direct("DeviceGetSramEccErrorStatus", gpu.handle, ctypes.byref(status))
    return bool(status.bThresholdExceeded)


def _judge_sram(exceeded: bool, _subject: Subject) -> Problem | None:
    return Problem("failure", "has had more errors in its SRAM than NVIDIA allows", REPLACE) if exceeded else None


SRAM = GpuCheck(
    "sram",
    "No GPU has passed NVIDIA's threshold for errors in its SRAM.",
    _sram_from_nvml,
    lambda gpu: gpu.is_yes("ecc_errors/aggregate/sram_threshold_exceeded"),
    _judge_sram,
)


def _rows_from_nvml(gpu: NvmlGpu) -> Repairs:
    corrected, uncorrected, pending, failed = gpu.nvml.DeviceGetRemappedRows(gpu.handle)
    spent = Fields().get("spent", lambda: gpu.nvml.DeviceGetRowRemapperHistogram(gpu.handle).none)
    return Repairs(corrected + uncorrected, bool(pending), bool(failed), spent or 0)


def _rows_from_smi(gpu: SmiGpu) -> Repairs:
    row = "remapped_rows/remapped_row"
    if gpu.report.find(f"{row}_corr") is None:
        present(gpu.report.findtext("remapped_rows"))  # Where there are no values, the section holds the reason.
    count = gpu.count(f"{row}_corr") + gpu.count(f"{row}_unc")
    histogram = "remapped_rows/row_remapper_histogram/row_remapper_histogram"
    spent = Fields().get("spent", lambda: gpu.count(f"{histogram}_none", r" bank\(s\)"))
    return Repairs(count, gpu.is_yes(f"{row}_pending"), gpu.is_yes(f"{row}_failure"), spent or 0)


def _judge_rows(rows: Repairs, _subject: Subject) -> Problem | None:
    if rows.failed:
        return Problem("failure", f"could not remap a faulty memory row ({rows.count} are remapped)", REPLACE)
    if rows.pending:
        return Problem("warning", "has a memory row that waits to be remapped", RESET)
    words = f"has no spare row left in {rows.spent_banks} of its memory banks"
    advice = Advice("The next faulty row there cannot be remapped. Plan to replace the GPU.")
    return Problem("warning", words, advice) if rows.spent_banks else None


ROW_REMAPPING = GpuCheck(
    "row_remapping", "No row remapping is pending or has failed.", _rows_from_nvml, _rows_from_smi, _judge_rows
)


def _pages_from_nvml(gpu: NvmlGpu) -> Repairs:
    count = sum(len(gpu.nvml.DeviceGetRetiredPages(gpu.handle, cause)) for cause in _RETIREMENT_CAUSES)
    return Repairs(count, bool(gpu.nvml.DeviceGetRetiredPagesPendingStatus(gpu.handle)))


def _pages_from_smi(gpu: SmiGpu) -> Repairs:
    causes = ("multiple_single_bit", "double_bit")
    count = sum(gpu.count(f"retired_pages/{cause}_retirement/retired_count") for cause in causes)
    return Repairs(count, gpu.is_yes("retired_pages/pending_retirement"))


def _judge_pages(pages: Repairs, _subject: Subject) -> Problem | None:
    if pages.count >= _TOO_MANY_PAGES:
        return Problem("failure", f"has retired {pages.count} memory pages", REPLACE)
    return Problem("warning", "has a memory page that waits to be retired", RESET) if pages.pending else None


RETIRED_PAGES = GpuCheck(
    "retired_pages",
    "No page retirement is pending, and few pages or none are retired.",
    _pages_from_nvml,
    _pages_from_smi,
    _judge_pages,
)


def _flags_that_are_set(readers: Mapping[str, Callable[[], bool]]) -> tuple[str, ...]:
    """A driver may know only some of them, and one that cannot be read must not hide another."""
    flags, codes = {}, []
    for name, read in readers.items():
        try:
            flags[name] = read()
        except DeviceError as error:
            codes.append(error.code)
    failures = [code for code in codes if code not in (NOT_SUPPORTED, FUNCTION_NOT_FOUND)]
    if not flags or (failures and not any(flags.values())):
        raise DeviceError((failures or codes)[0])
    return tuple(name for name, is_set in flags.items() if is_set)


def _repairs_from_nvml(gpu: NvmlGpu) -> tuple[str, ...]:
    def status() -> RepairStatus:
        found = versioned(RepairStatus, 1)
        gpu.nvml.direct("DeviceGetRepairStatus", gpu.handle, ctypes.byref(found))
        return found

    def is_unrepairable() -> bool:
        # nvml.h has the flag alone, and nvidia-ml-py has a version before it. This serves a library of either kind.
        words = (ctypes.c_uint * 2)(_UNREPAIRABLE_V1, 0)
        gpu.nvml.direct("DeviceGetUnrepairableMemoryFlag_v1", gpu.handle, words)
        return bool(words[1] if words[0] == _UNREPAIRABLE_V1 else words[0])

    readers = (lambda: bool(status().bChannelRepairPending), lambda: bool(status().bTpcRepairPending), is_unrepairable)
    return _flags_that_are_set(dict(zip((*_WAITING, _UNREPAIRABLE), readers)))


def _repairs_from_smi(gpu: SmiGpu) -> tuple[str, ...]:
    names = (*_WAITING, _UNREPAIRABLE)
    return _flags_that_are_set({name: functools.partial(gpu.is_yes, f"ecc_errors/{name}") for name in names})


def _judge_repairs(flags: tuple[str, ...], _subject: Subject) -> Problem | None:
    if _UNREPAIRABLE in flags:
        return Problem("failure", "has unrepairable memory", REPLACE)
    words = f"waits for the repair of {' and '.join(_WAITING[flag] for flag in flags)}"
    return Problem("warning", words, RESET) if flags else None


REPAIRS = GpuCheck(
    "repairs",
    "No GPU reports a repair that waits, or memory that cannot be repaired.",
    _repairs_from_nvml,
    _repairs_from_smi,
    _judge_repairs,
)
