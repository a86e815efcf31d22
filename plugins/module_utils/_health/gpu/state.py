"""Checks of what the driver says of a GPU as a whole: a recovery that it asks for, a slowdown, a licence."""

from __future__ import annotations

from ..._host.model.errors import FUNCTION_NOT_FOUND, DeviceError
from ..._host.smi_output import present
from ..model.finding import Advice
from ..rules.recovery import NO_ACTION, action_named, action_numbered, judge_action
from .base import GpuCheck, NvmlGpu, Problem, SmiGpu, Subject

# Older drivers give this field's number another meaning, or none.
_RECOVERY_FIELD, _RECOVERY_FROM = 230, 570
# NVML's bit for each cause of a slowdown, by nvidia-smi's name for it. Idling and the power cap are normal.
_SLOWDOWNS = {
    "hw_slowdown": 0x08,
    "sw_thermal_slowdown": 0x20,
    "hw_thermal_slowdown": 0x40,
    "hw_power_brake_slowdown": 0x80,
}
_CORE_SENSOR = 0
_COOLING = Advice("Check the fans, the airflow and the inlet temperature.")


def _action_from_nvml(gpu: NvmlGpu) -> str | None:
    if gpu.branch < _RECOVERY_FROM:
        return None
    (field,) = gpu.nvml.DeviceGetFieldValues(gpu.handle, [_RECOVERY_FIELD])
    if field.nvmlReturn:
        raise DeviceError(field.nvmlReturn)
    return action_numbered(field.value.uiVal)


def _action_from_smi(gpu: SmiGpu) -> str | None:
    if "Yes" in (flag.text for flag in gpu.report.iterfind("gpu_reset_status/*")):  # Before 570.
        return action_named("reset")
    return action_named(present(gpu.report.findtext("gpu_recovery_action")))


def _judge_action(action: str, _subject: Subject) -> Problem | None:
    status, advice = judge_action(action)
    return None if action == NO_ACTION else Problem(status, f"needs {action}, says its driver", advice)


RECOVERY = GpuCheck(
    "recovery", "The driver asks for no reset and no reboot.", _action_from_nvml, _action_from_smi, _judge_action
)


def _slowdowns_from_nvml(gpu: NvmlGpu) -> tuple[str, ...]:
    try:
        reasons = gpu.nvml.DeviceGetCurrentClocksEventReasons(gpu.handle)
    except DeviceError as error:
        if error.code != FUNCTION_NOT_FOUND:
            raise
        reasons = gpu.nvml.DeviceGetCurrentClocksThrottleReasons(gpu.handle)  # Its name before 535.
    return tuple(name for name, bit in _SLOWDOWNS.items() if reasons & bit)


def _slowdowns_from_smi(gpu: SmiGpu) -> tuple[str, ...]:
    word = "throttle" if gpu.report.find("clocks_event_reasons") is None else "event"  # Renamed in 535.
    states = {name: gpu.report.findtext(f"clocks_{word}_reasons/clocks_{word}_reason_{name}") for name in _SLOWDOWNS}
    # Every GPU that reports any cause reports this one.
    present(states["hw_slowdown"])
    return tuple(name for name, state in states.items() if state == "Active")


def _judge_slowdowns(causes: tuple[str, ...], _subject: Subject) -> Problem | None:
    if "hw_power_brake_slowdown" in causes:
        return Problem("failure", "is slowed by the power brake", Advice("Check the power supplies and their feeds."))
    if "hw_thermal_slowdown" in causes:
        return Problem("failure", "is so hot that its hardware has cut the clocks by half or more", _COOLING)
    if "sw_thermal_slowdown" in causes:
        return Problem("warning", "is slowed to stay below its temperature limit", _COOLING)
    advice = Advice("That can be a change of clocks. If it lasts, check power.")
    return Problem("warning", "reports a hardware slowdown", advice) if causes else None


SLOWDOWN = GpuCheck(
    "slowdown",
    "No GPU is slowed by heat or by the power brake.",
    _slowdowns_from_nvml,
    _slowdowns_from_smi,
    _judge_slowdowns,
)


def temperature_of(gpu: NvmlGpu | SmiGpu) -> int:
    if isinstance(gpu, SmiGpu):
        return gpu.count("temperature/gpu_temp", " C")
    return int(gpu.nvml.DeviceGetTemperature(gpu.handle, _CORE_SENSOR))


def _licensed_from_nvml(gpu: NvmlGpu) -> bool | None:
    found = gpu.nvml.DeviceGetGridLicensableFeatures(gpu.handle)
    features = found.gridLicensableFeatures[: found.licensableFeaturesCount] if found.isGridLicenseSupported else []
    states = [feature.featureState for feature in features if feature.featureEnabled]
    return any(states) if states else None


def _judge_license(licensed: bool, _subject: Subject) -> Problem | None:
    advice = Advice("Give nvidia-gridd a token for a licence server that it can reach.", "configure")
    return None if licensed else Problem("warning", "is a vGPU without a licence, so the driver slows it down", advice)


LICENSE = GpuCheck(
    "license",
    "Every vGPU has a licence.",
    _licensed_from_nvml,
    lambda gpu: not present(gpu.report.findtext("*/license_status")).startswith("Unlicensed"),
    _judge_license,
)
