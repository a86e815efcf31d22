"""All that is asked of a host, checked before the host is looked at."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .._benchmark.model.wanted import parse_benchmark
from .._drain.model.wanted import WantedDrain, parse_drain
from .._health.model.checks import CHECKS
from .._host.model.consent import Consent, parse_consent
from .._host.model.errors import Refused
from .._host.model.host import PLATFORMS, Host
from .._host.model.platforms import default_reboot_timeout
from .._host.model.selector import Selector, parse_selector
from .._host.model.values import choice, is_unset, items, shown, switch, whole_number
from .._resources.driver.model.wanted import DRIVER_OPTIONS, WantedDriver, parse_driver
from .._resources.mig.model import Layout, parse_layout
from .._resources.settings.model import SettingsEntry, parse_settings
from .._resources.workloads.model.wanted import WantedHandover, parse_handover

# Every option takes any type, since `-e` and surveys send strings and the parsers give the better messages.
REQUEST_OPTIONS: dict[str, dict[str, Any]] = {
    "driver": {
        "type": "dict",
        "options": {
            name: {"type": "raw", "no_log": spec.get("no_log", False)} for name, spec in DRIVER_OPTIONS.items()
        },
    },
    **{name: {"type": "dict"} for name in ("handover", "drain", "benchmark", "runtime")},
    **{
        name: {"type": "raw"}
        for name in (
            *("ecc_enabled", "ecc_gpus", "mig_layout", "mig_ignore_gpu_operator", "settings"),
            *("allow_reboot", "allow_reload", "stop_services", "retry_reboot", "reboot_timeout", "batch_size"),
            *("platform", "required_platform", "instance_type", "private_ip"),
            *("busy_timeout", "health_ignore", "benchmark_gate", "rollback", "rollback_on_failure"),
        )
    },
}
_BATCH_SIZE = "25%"
_DRAIN_TIMEOUT = 3600
_MAX_BUSY_TIMEOUT = 14 * 86_400


@dataclass(frozen=True)
class Request:
    driver: WantedDriver | None
    ecc_enabled: bool | None
    ecc_gpus: Selector
    layout: Layout
    ignore_gpu_operator: bool
    settings: tuple[SettingsEntry, ...]
    handover: WantedHandover | None
    consent: Consent
    drain: WantedDrain | None
    busy_timeout: int
    health_ignore: tuple[str, ...]
    benchmark_gate: bool
    rollback_on_failure: bool
    retry_reboot: bool
    reboot_timeout: int | None
    batch_size: str
    required_platform: str | None
    platform: str | None
    instance_type: str | None
    private_ip: str | None
    # SHA-256 of the controller's copies for boot, by name.
    digests: Mapping[str, str]
    # The request is the host's own state before its last change.
    rolling_back: bool = False

    @property
    def configures_gpus(self) -> bool:
        return self.ecc_enabled is not None or bool(self.layout or self.settings)

    def in_effect(self, host: Host) -> dict[str, object]:
        return {
            "allow_reboot": self.consent.reboot,
            "allow_reload": self.consent.reload,
            "batch_size": self.batch_size,
            "busy_timeout": self.busy_timeout,
            "platform": host.platform.name,
            "reboot_timeout": self.reboot_timeout or default_reboot_timeout(host.platform),
            "rollback_on_failure": self.rollback_on_failure,
        }


def parse_request(options: Mapping[str, Any]) -> Request:
    timeout = options.get("reboot_timeout")
    drain = parse_drain(options.get("drain") or {})
    parse_benchmark(options.get("benchmark") or {}, "gpu_benchmark_")  # Bad input must not wait for the gate.
    return Request(
        driver=parse_driver(options.get("driver") or {}),
        ecc_enabled=switch(options.get("ecc_enabled"), "gpu_ecc_enabled"),
        ecc_gpus=parse_selector(options.get("ecc_gpus"), "gpu_ecc_gpus"),
        layout=parse_layout(options.get("mig_layout"), "gpu_mig_layout"),
        ignore_gpu_operator=bool(switch(options.get("mig_ignore_gpu_operator"), "gpu_mig_ignore_gpu_operator")),
        settings=parse_settings(options.get("settings"), "gpu_settings"),
        handover=parse_handover(options.get("handover") or {}),
        consent=parse_consent(options),
        drain=drain,
        busy_timeout=busy_timeout(options.get("busy_timeout"), drains=drain is not None),
        health_ignore=_health_checks(options.get("health_ignore")),
        benchmark_gate=bool(switch(options.get("benchmark_gate"), "gpu_benchmark_gate")),
        rollback_on_failure=bool(switch(options.get("rollback_on_failure"), "gpu_rollback_on_failure")),
        retry_reboot=bool(switch(options.get("retry_reboot"), "gpu_retry_reboot")),
        reboot_timeout=None if is_unset(timeout) else whole_number(timeout, "gpu_reboot_timeout", 1, 86_400),
        batch_size=_batch_size(options.get("batch_size")),
        required_platform=parse_platform(options.get("required_platform"), "gpu_required_platform"),
        platform=parse_platform(options.get("platform"), "gpu_platform"),
        instance_type=None if is_unset(options.get("instance_type")) else str(options["instance_type"]).strip(),
        private_ip=parse_private_ip(options.get("private_ip"), "gpu_private_ip"),
        digests=options.get("runtime") or {},
        rolling_back=bool(switch(options.get("rollback"), "rollback")),
    )


def busy_timeout(value: object, drains: bool) -> int:
    """Without a drain, new jobs keep arriving, so waiting is not the default."""
    if is_unset(value):
        return _DRAIN_TIMEOUT if drains else 0
    return whole_number(value, "gpu_busy_timeout (seconds)", 0, _MAX_BUSY_TIMEOUT)


def parse_platform(value: object, name: str) -> str | None:
    return None if is_unset(value) else choice(value, name, PLATFORMS)


def parse_private_ip(value: object, name: str) -> str | None:
    try:
        return None if is_unset(value) else str(ipaddress.ip_address(str(value).strip()))
    except ValueError:
        raise Refused(f"{name} is {shown(value)}. Use an IP address, such as 10.0.0.5.") from None


def _health_checks(value: object) -> tuple[str, ...]:
    name = "gpu_health_ignore"
    return () if is_unset(value) else tuple(choice(check, name, CHECKS) for check in items(value, name))


def _batch_size(value: object) -> str:
    text = _BATCH_SIZE if is_unset(value) else "".join(str(value).split())
    if not re.fullmatch(r"[1-9][0-9]{0,5}|([1-9][0-9]?|100)%", text):
        raise Refused(f"gpu_batch_size is {shown(value)}. Use a number of hosts, such as 4, or a share, such as 25%.")
    return text
