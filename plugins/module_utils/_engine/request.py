"""All that is asked of a host, checked before the host is looked at."""

from __future__ import annotations

from collections.abc import Collection
from typing import TypeVar

from .._benchmark.model.wanted import parse_benchmark
from .._drain.model.wanted import for_the_monitor, parse_drain
from .._host.model.consent import parse_consent
from .._host.model.host import Host
from .._host.model.platforms import default_reboot_timeout
from .._host.model.verb import Verb
from .._host.session import Session
from .._resources.base import Asked, Resource, TurnProgress
from .._resources.driver.resource import Driver
from .._resources.model import Snapshot
from .._resources.order import RESOURCES
from .._variables import GROUPS, TAGS, Declared, is_whole_run, prefixed, value_of
from .lifecycle.claims import word_of
from .model.record import ChangeRecord
from .protocol import InEffect

R = TypeVar("R", bound=Resource)
BEFORE, AFTER = "tasks_before", "tasks_after"
_DRAIN_TIMEOUT = 3600
_OWN_GROUPS = ("reboot", "rollout", "platform")


_NOT_BEGUN = TurnProgress()


class Request:
    def __init__(
        self,
        declared: Declared,
        tags: Collection[str] = TAGS,
        verb: Verb = Verb.SETUP,
        *,
        undo: ChangeRecord | None = None,
        driver_snapshot: Snapshot | None = None,
        progress: TurnProgress = _NOT_BEGUN,
    ) -> None:
        """In a rollback, the state before `undo` takes the place of the declared one. There may be nothing to undo."""
        self.tags, self.verb, self.undo = tags, verb, undo
        self.ignores_gpu_operator: bool = value_of(declared, "mig_ignore_gpu_operator")
        freezes_toolkit = "containers_toolkit_version" in declared
        passed_over = {row.name for tag in TAGS if tag not in tags for row in GROUPS[tag]}
        passed_over |= set() if is_whole_run(tags) else {row.name for row in GROUPS["monitor"]}
        self._whatever_the_tags = declared
        self.declared = declared = {name: value for name, value in declared.items() if name not in passed_over}
        snapshot = Snapshot(*undo.to_restore() if undo else ()) if verb is Verb.ROLLBACK else None
        self.drain = parse_drain(prefixed(declared, "drain_"))
        asked = Asked(
            declared,
            verb,
            tags,
            snapshot,
            driver_snapshot,
            freezes_toolkit,
            progress,
            for_the_monitor(self.drain),
            self._frozen,
        )
        self.resources = tuple(kind(asked) for kind in RESOURCES)
        self.driver = self.resource(Driver)
        self.consent = parse_consent(declared)
        self.benchmark = parse_benchmark(prefixed(declared, "benchmark_"), "gpu_benchmark_")
        self.busy_timeout = busy_timeout(declared, drains=self.drain is not None)
        for row in (row for group in _OWN_GROUPS for row in GROUPS[group]):
            value_of(declared, row.name)  # A bad one is refused in every verb, and not only where it is used.
        self.batch_size: str = value_of(declared, "batch_size")
        self.health_ignore: Collection[str] = value_of(declared, "health_ignore") or ()
        self.has_benchmark_gate: bool = value_of(declared, "benchmark_gate")
        self.keeps_draining: bool = value_of(declared, "drain_keep")
        self.retries_reboot: bool = value_of(declared, "retry_reboot")
        self.rolls_back_on_failure: bool = value_of(declared, "rollback_on_failure") and verb is not Verb.REPAIR
        self.reboot_timeout: int | None = value_of(declared, "reboot_timeout")
        self.cloud_init_timeout: int = value_of(declared, "platform_cloud_init_timeout")
        self.required_platform: str | None = value_of(declared, "required_platform")
        # The paths of the operator's task files, by their variables.
        self.tasks: dict[str, str] = {name: path for name in (BEFORE, AFTER) if (path := value_of(declared, name))}
        self.word = word_of(declared)

    def resource(self, kind: type[R]) -> R:
        return next(each for each in self.resources if isinstance(each, kind))

    def _frozen(self, session: Session) -> dict[str, str]:
        parts = (each.frozen(session, self._whatever_the_tags) for each in self.resources)
        return {name: version for part in parts for name, version in part.items()}

    def in_effect(self, host: Host) -> InEffect:
        return {
            "allow_reboot": self.consent.reboot,
            "allow_reload": self.consent.reload,
            "batch_size": self.batch_size,
            "busy_timeout": self.busy_timeout,
            "platform": host.platform.name,
            "reboot_timeout": self.reboot_timeout or default_reboot_timeout(host.platform),
            "rollback_on_failure": self.rolls_back_on_failure,
        }


def busy_timeout(declared: Declared, *, drains: bool) -> int:
    """Without a drain, new jobs keep arriving, so waiting is not the default."""
    seconds: int | None = value_of(declared, "busy_timeout")
    return seconds if seconds is not None else _DRAIN_TIMEOUT if drains else 0


def knowingly_undrained(declared: Declared) -> Declared:
    """For an audit, and for the rest of a change that is under way."""
    return declared if prefixed(declared, "drain_") else {**declared, "drain_method": "none"}
