"""The ways in which a request can end without being met."""

from __future__ import annotations

from .status import Status


class GpufleetError(Exception):
    """Something went wrong. The message is for the operator, and `status` is how the host ends."""

    status = Status.FAILED


class Refused(GpufleetError):
    """The request is malformed or cannot be met. Nothing was changed."""

    status = Status.REFUSED


class Damaged(Refused):
    """A stored file cannot be understood."""


class Deferred(GpufleetError):
    """Somebody is using what the request would disturb. Nothing was changed."""

    status = Status.DEFERRED


class Held(GpufleetError):
    """The host is out of service for a reason that this run must wait for."""

    status = Status.HELD


class Locked(GpufleetError):
    """Another writer has the host's lock."""


class Superseded(GpufleetError):
    """A later run has taken the host, and this one must write nothing more."""


class Unresponsive(GpufleetError):
    """A program or the driver hung, or crashed its caller."""


class NoProgram(GpufleetError):
    """A program that is needed is not installed."""


# NVML's return codes. nvidia-smi exits with most of them too.
INVALID_ARGUMENT = 2
NOT_SUPPORTED = 3
NO_PERMISSION = 4
NOT_FOUND = 6
DRIVER_NOT_LOADED = 9
LIBRARY_NOT_FOUND = 12
FUNCTION_NOT_FOUND = 13
CORRUPTED_INFOROM = 14
GPU_LOST = 15
RESET_REQUIRED = 16
VERSION_MISMATCH = 18
IN_USE = 19
UNKNOWN = 999

_REASONS = {
    INVALID_ARGUMENT: "invalid argument",
    NOT_SUPPORTED: "not supported",
    NO_PERMISSION: "insufficient permissions",
    NOT_FOUND: "not found by the driver",
    DRIVER_NOT_LOADED: "the driver is not loaded",
    LIBRARY_NOT_FOUND: "the driver's library is not installed",
    FUNCTION_NOT_FOUND: "this driver is too old to answer",
    CORRUPTED_INFOROM: "an InfoROM is corrupted",
    GPU_LOST: "the GPU is lost",
    RESET_REQUIRED: "the GPU needs a reset",
    VERSION_MISMATCH: "driver/library version mismatch",
    IN_USE: "in use by another client",
    23: "insufficient resources",
    26: "not supported",  # Deprecated, and no longer answered.
}


def reason_for(code: int) -> str:
    """One wording for both back ends, whose own texts differ."""
    return _REASONS.get(code, "unknown error")


# One read that gives either of these condemns the whole GPU.
BREAKDOWNS = (reason_for(GPU_LOST), reason_for(RESET_REQUIRED))


class DeviceError(GpufleetError):
    """The driver answered with an error."""

    def __init__(self, code: int, detail: str = "") -> None:
        super().__init__(code, detail)
        self.code = code
        self.detail = detail

    def __str__(self) -> str:
        return reason_for(self.code) + (f" ({self.detail})" if self.detail else "")


def is_host_wide(code: int) -> bool:
    """The driver as a whole cannot be reached, rather than one GPU."""
    return code in (NO_PERMISSION, DRIVER_NOT_LOADED, LIBRARY_NOT_FOUND, VERSION_MISMATCH)
