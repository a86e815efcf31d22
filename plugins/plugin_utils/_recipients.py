"""Which request gets which secret. Every other one gets a stand-in of the same shape. Private to this collection."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Collection
from typing import Any

from ..module_utils._benchmark.model.wanted import parse_benchmark
from ..module_utils._drain.model.wanted import FOR_THE_MONITOR, parse_drain
from ..module_utils._host.model.errors import Refused
from ..module_utils._host.model.secrecy import WITHHELD
from ..module_utils._host.model.values import is_unset
from ..module_utils._resources.driver.model.wanted import parse_driver
from ..module_utils._secrets import masked
from ..module_utils._variables import VARIABLES, Declared, prefixed, value_of

_SECRETS = [name for name, row in VARIABLES.items() if row.secret]
OF_THE_SCHEDULER = [name for name in _SECRETS if name.startswith("drain_")]
_URLS = [name for name in _SECRETS if name.startswith("driver_")]
_USED_BY = {
    **dict.fromkeys(("plan", "change", "reboot"), (*_URLS, "benchmark_command")),
    "benchmark": ("benchmark_command",),
    **dict.fromkeys(("examine", "start"), ("accept_environment",)),
}
# These go to every host, also to one that has no GPU or nothing to do. So a host must ask for their secrets.
FIRST_LOOKS = ("plan", "benchmark", "examine")


def secrets_used_by(operation: str) -> Collection[str]:
    return _USED_BY.get(operation, ())


def withholding(declared: Declared, *, but: Collection[str]) -> dict[str, Any]:
    given = [name for name in _SECRETS if not (name in but or is_unset(declared.get(name)))]
    return {**declared, **{name: _stand_in(name, declared) for name in given}}


def monitor_needs_environment(declared: Declared) -> bool:
    """Of gpu_drain_environment, the only secret whose value bears on a plan."""
    with contextlib.suppress(Refused):  # The host refuses it.
        drain = parse_drain(prefixed(declared, "drain_"))
        return bool(drain and drain.method == "slurm" and not drain.delegate and value_of(declared, "monitor_enabled"))
    return False


def _stand_in(name: str, declared: Declared) -> object:
    """The host cannot check what it does not get, so a malformed secret is refused here."""
    try:
        if name in _URLS:
            parse_driver({name.removeprefix("driver_"): declared[name]})
            return re.sub(r"(?<=://).*@", f"{WITHHELD}:{WITHHELD}@", str(declared[name]))
        if name == "accept_environment":
            return dict.fromkeys(value_of(declared, name), WITHHELD)
        if name == "benchmark_command":
            return [WITHHELD] if parse_benchmark(prefixed(declared, "benchmark_"), "gpu_benchmark_").command else []
        drain = parse_drain(prefixed(declared, "drain_"))
    except Refused as refusal:
        raise Refused(masked({"msg": str(refusal)}, declared)["msg"]) from None
    if name != "drain_environment":
        return [WITHHELD] if declared[name] else []
    if drain and monitor_needs_environment(declared):
        return {key: text for key, text in drain.environment.items() if key in FOR_THE_MONITOR}
    return {}
