"""The recovery actions that a driver asks for, which NVML numbers and nvidia-smi and the kernel's log name."""

from __future__ import annotations

from ..model.advice import REBOOT, RESET
from ..model.finding import Advice, FindingStatus

NO_ACTION = "nothing"
_RESET, _REBOOT, _BUS_RESET = "a reset", "a reboot", "a reset of its PCIe bus"
_DRAIN, _IMEX = "its peer-to-peer traffic to end", "its IMEX domain to be recovered"
_BY_NUMBER = (NO_ACTION, _RESET, _REBOOT, _DRAIN, _RESET, _IMEX, _BUS_RESET, _REBOOT)
# The first word that a name has decides.
_BY_WORD = {"none": NO_ACTION, "reboot": _REBOOT, "bus": _BUS_RESET, "reset": _RESET, "p2p": _DRAIN, "imex": _IMEX}
_UNKNOWN = "a recovery action that this collection does not know"
_VERDICTS: dict[str, tuple[FindingStatus, Advice]] = {
    _RESET: ("failure", RESET),
    _REBOOT: ("failure", REBOOT),
    _BUS_RESET: ("failure", REBOOT),
    _IMEX: (
        "failure",
        Advice("Restart nvidia-imex on every host of the domain, once its jobs have ended.", "configure"),
    ),
    _DRAIN: ("warning", Advice("Let the jobs that use several GPUs end, and check again.")),
}


def action_numbered(number: int) -> str:
    return _BY_NUMBER[number] if number < len(_BY_NUMBER) else _UNKNOWN


def action_named(name: str) -> str:
    return next((action for word, action in _BY_WORD.items() if word in name.lower()), _UNKNOWN)


def judge_action(action: str) -> tuple[FindingStatus, Advice]:
    return _VERDICTS.get(action, ("failure", Advice("Look at `nvidia-smi -q`, and in its manual.")))
