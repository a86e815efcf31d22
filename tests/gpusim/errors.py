"""The simulator's two kinds of error, and NVML's return codes."""

SUCCESS = 0
UNINITIALIZED = 1
INVALID_ARGUMENT = 2
NOT_SUPPORTED = 3
NO_PERMISSION = 4
NOT_FOUND = 6
DRIVER_NOT_LOADED = 9
FUNCTION_NOT_FOUND = 13
CORRUPTED_INFOROM = 14
GPU_IS_LOST = 15
RESET_REQUIRED = 16
VERSION_MISMATCH = 18
IN_USE = 19
INSUFFICIENT_RESOURCES = 23
DEPRECATED = 26
UNKNOWN = 999

WORDING = {
    SUCCESS: "Success",
    UNINITIALIZED: "Uninitialized",
    INVALID_ARGUMENT: "Invalid Argument",
    NOT_SUPPORTED: "Not Supported",
    NO_PERMISSION: "Insufficient Permissions",
    NOT_FOUND: "Not Found",
    DRIVER_NOT_LOADED: "Driver Not Loaded",
    FUNCTION_NOT_FOUND: "Function Not Found",
    CORRUPTED_INFOROM: "Corrupted infoROM",
    GPU_IS_LOST: "GPU is lost",
    RESET_REQUIRED: "GPU requires reset",
    VERSION_MISMATCH: "Driver/library version mismatch",
    IN_USE: "In use by another client",
    INSUFFICIENT_RESOURCES: "Insufficient Resources",
    DEPRECATED: "Requested functionality has been deprecated",
    UNKNOWN: "Unknown Error",
}


class SimulatorError(Exception):
    """The simulator cannot do what it was asked. The CLI prints the message and exits 1."""


class DeviceError(Exception):
    """The simulated driver answers with an NVML return code."""

    def __init__(self, code: int) -> None:
        super().__init__(WORDING[code])
        self.code = code
