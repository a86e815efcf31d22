"""What one of DCGM's errors means. Its JSON says `Fail` for a mere warning too, so the error itself must tell."""

from __future__ import annotations

import re
from typing import NamedTuple

from ..._health.model.finding import Advice, FindingStatus

# The numbers are those of DCGM's dcgm_errors.h.
_MONITOR, _ISOLATE, _CONFIGURATION, _RESET = 1, 2, 5, 6
_THERMAL, _POWER, _PCIE = 9, 14, 13
# The categories of software, but for Xids and the field diagnostic, which tell of hardware. And DCGM's own.
_SOFTWARE = (3, 4, 6, 8, 16)
# ECC is off or absent, and the power limit is below a test's target. DCGM files these settings under hardware.
_SETTINGS = (55, 60, 72)
# DCGM calls these configuration too: a GPU is missing, nouveau is loaded, the test was aborted, no GPU was tested,
# and the fabric has not been trained.
_UNFIT = (20, 23, 47, 82, 112)
_PERSISTENCE = 29


class DcgmError(NamedTuple):
    words: str
    # DCGM before 3.3 gives only words.
    number: int | None = None
    severity: int | None = None
    category: int | None = None


def judge_error(error: DcgmError, *, is_only_warned: bool) -> tuple[FindingStatus, Advice]:
    if error.number == _PERSISTENCE or (error.number is None and re.match("persistence mode", error.words, re.I)):
        return "warning", Advice("Set `persistence_mode: true` in gpu_settings.", "configure")
    is_of_setup = error.severity == _CONFIGURATION and (error.category in _SOFTWARE or error.number in _SETTINGS)
    if is_of_setup and error.number not in _UNFIT:
        return "warning", Advice("This is a matter of the host's setup. Change that, unless it is meant.", "configure")
    return "warning" if is_only_warned else "failure", _advice(error)


def _advice(error: DcgmError) -> Advice:
    if error.category in _SOFTWARE and error.severity != _ISOLATE:
        return Advice("DCGM blames software. Mend what it names, and run the acceptance again.", "configure")
    if error.severity == _RESET:
        return Advice("Reset the GPU, and run the acceptance again.", "reset")
    if error.severity == _MONITOR and error.category in (_THERMAL, _POWER):
        return Advice("Check the host's cooling and power supplies.")
    if error.severity == _CONFIGURATION and error.category == _PCIE:
        return Advice("Check the GPU's slot and riser, and the BIOS's settings for them.")
    return Advice("Send this report to the vendor, with the output of nvidia-bug-report.sh.")
