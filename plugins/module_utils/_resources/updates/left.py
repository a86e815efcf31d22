"""What a maintenance leaves out. The host keeps a note of it, so that an audit need not ask a repository."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict

from ..._host import store
from ..._host.distribution import installed_versions, read_distribution
from ..._host.kernels import installed_releases, next_release, running_release, why_not_next
from ..._host.machine import Machine
from ..._host.model.errors import Refused
from ..._host.model.gpu import listed
from ..._host.model.plan import Plan
from ..._host.model.versions import numeric
from ..._packages.model import Withheld
from .model import supersedes

_KERNEL = "kernel "


def kernel_left(release: str, why: str, *, is_chosen: bool = False) -> Withheld:
    return Withheld(f"{_KERNEL}{release}", None, why, is_chosen)


def plan_left(left: Sequence[Withheld]) -> Plan:
    """What somebody has chosen is a warning. Anything else was asked for and not had."""

    def sentences(*, is_chosen: bool) -> tuple[str, ...]:
        those = [each for each in left if each.is_chosen == is_chosen]
        causes = dict.fromkeys(each.cause for each in those)
        names = {cause: [each.name for each in those if each.cause == cause and each.installed] for cause in causes}
        return tuple(f"Not updated: {listed(names[cause])}. {cause}" if names[cause] else cause for cause in causes)

    return Plan(warnings=sentences(is_chosen=True), shortfalls=sentences(is_chosen=False))


def unbooted_kernel(machine: Machine) -> str | None:
    """Says why, if the boot loader passes over a later kernel of the flavour that it boots."""
    releases = installed_releases(machine)
    if len(releases) < 2:
        return None
    upcoming = next_release(machine)
    later = [each for each in releases if supersedes(each, upcoming)]
    why = why_not_next(machine, later[-1]) if later else None
    return why and not_booted(later[-1], why)


def not_booted(release: str, why: str) -> str:
    return f"The host will not boot the newer kernel {release}. {why} To boot it, name it in gpu_maintain_kernel."


def as_note(left: Sequence[Withheld]) -> list[dict[str, object]]:
    return [asdict(each) for each in left]


def save_note(
    machine: Machine, left: Sequence[Mapping[str, object]], to_come: Mapping[str, str | None] | None = None
) -> None:
    """`to_come` has the versions that the turn has yet to install, once it has had the kernel."""
    if left or to_come:
        store.save(machine, store.UPDATES, {"left": left, "to_come": to_come or {}})
    else:
        machine.remove(store.UPDATES)


def read_note(machine: Machine) -> tuple[tuple[Withheld, ...], dict[str, str | None]]:
    note = store.load(machine, store.UPDATES) or {"left": [], "to_come": {}}
    try:
        left = (Withheld(each["name"], each["installed"], each["cause"], each["is_chosen"]) for each in note["left"])
        return tuple(left), note["to_come"]
    except (KeyError, TypeError):
        raise Refused(f"{store.UPDATES} is damaged. Move it away.") from None


def still_left(machine: Machine) -> tuple[Withheld, ...]:
    """The note, without what somebody has updated since."""
    left = read_note(machine)[0]
    names = [each.name for each in left if each.installed]
    versions = installed_versions(machine, read_distribution(machine), names) if names else {}

    def is_mended(each: Withheld) -> bool:
        if each.installed:
            return versions.get(each.name) != each.installed
        return each.name.startswith(_KERNEL) and numeric(running_release(machine)) >= numeric(each.name)

    return tuple(each for each in left if not is_mended(each))
