"""A host's updates with apt: the command that makes them, and why it leaves some out."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Collection, Iterator, Sequence

from .._host.machine import Completed
from .._host.model.gpu import listed
from .apt_policy import LaterVersion, Policy, parse_policies, security_sources
from .model import FROZEN, PackageChange, Upgrade, Withheld
from .output import telling_lines

EVERYTHING = ("upgrade", "--with-new-pkgs")
# Each costs a run of apt's resolver.
_MOST_EXPLAINED, _MOST_LINKS = 20, 20
_UNMET = r"(?:Depends|Breaks|Conflicts): (\S+)"
_NEXT_LINK = r"Depends: (\S+) .*but "
_NO_SECURITY_SUITE = (
    "No repository of the host is a -security suite, so it cannot be told whether they fix security holes. "
    "Add that suite, or set gpu_maintain_upgrade to all."
)


class AptUpdates:
    """It knows the host as it was when it was made, which must be under the host's own pins."""

    def __init__(self, apt: Callable[..., Completed], installed: Sequence[str]) -> None:
        self._apt, sources = apt, apt("apt-cache", "policy").check().stdout
        self._policies = parse_policies(apt("apt-cache", "policy", *installed).check().stdout, sources)
        self._has_security_suite = bool(security_sources(sources))

    def barring_pin(self) -> str:
        stanza = "\nPackage: {}\nPin: version {}\nPin-Priority: -1\n"
        return "".join(
            stanza.format(each.name, later.version)
            for each in self._policies
            for later in each.later
            if self._is_barred(later)
        )

    def fixed_by(self, changes: Sequence[PackageChange]) -> list[str]:
        """The packages that these changes give a security fix."""
        after = {change.name: change.after for change in changes}
        return [
            each.name
            for each in self._policies
            if any(later.is_security_fix and each.reaches(after.get(each.name), later) for later in each.later)
        ]

    def withheld(self, upgrade: Upgrade, changes: Sequence[PackageChange]) -> Iterator[Withheld]:
        after, explained = {change.name: change.after for change in changes}, 0
        held = set(self._apt("apt-mark", "showhold").check().stdout.split()) if self._policies else set()
        for each in self._policies:
            left = functools.partial(Withheld, each.name, each.installed)
            wanted = each.wanted(security_only=upgrade.security_only and self._has_security_suite)
            if wanted is None or each.reaches(after.get(each.name), wanted):
                continue
            if each.name in held:
                yield left("They are held with apt-mark.", is_chosen=True)
            elif self._is_barred(wanted):
                why = "the host's settings wait for the end of that" if wanted.phase else "that has been stopped at 0%"
                yield left(f"Their updates are being phased in, and {why}.", is_chosen=True)
            elif not each.reaches(each.candidate, wanted):
                yield left("A priority in /etc/apt/preferences.d chooses an earlier version.", is_chosen=True)
            elif each.name.partition(":")[0] in upgrade.frozen:
                yield left(FROZEN, is_chosen=True)
            elif upgrade.security_only and not self._has_security_suite:
                yield left(_NO_SECURITY_SUITE)
            elif (explained := explained + 1) > _MOST_EXPLAINED:
                yield left("apt keeps them back.")
            else:
                yield self._kept_back(each, {*held, *upgrade.frozen})

    def _kept_back(self, policy: Policy, staying: Collection[str]) -> Withheld:
        """apt tells why only when it is asked for that one package."""
        done = self._apt("apt-get", "--simulate", "install", "--only-upgrade", policy.name)
        output, left = done.stdout + done.stderr, functools.partial(Withheld, policy.name, policy.installed)
        if bound := self._tied_to(output, [policy.name], staying):
            return left(f"They are tied to {listed(bound)}, which stays as it is.", is_chosen=True)
        if removed := re.findall(r"^Remv (\S+)", output, re.M):
            by_hand = f"If that is right, run `apt-get install {policy.name}`."
            return left(f"apt keeps it back, since the update would remove {listed(removed)}. {by_hand}")
        said = telling_lines(output, _UNMET, most=3) if done.rc else "It can be made alone, with `apt-get install`."
        return left(f"apt keeps it back: {' '.join(said.split())}")

    def _tied_to(self, output: str, asked: Sequence[str], staying: Collection[str]) -> list[str]:
        """Where a chain has alternatives, as that from `cuda` to the driver may, apt stops there. It is asked on."""
        involved = {*re.findall(_UNMET, output), *re.findall(r"^(?:Inst|Remv) (\S+)", output, re.M)}
        links = [name for name in re.findall(_NEXT_LINK, output) if name not in asked]
        if (bound := sorted(involved.intersection(staying))) or not links or len(asked) > _MOST_LINKS:
            return bound
        done = self._apt("apt-get", "--simulate", "install", *asked, *links)
        return self._tied_to(done.stdout + done.stderr, [*asked, *links], staying)

    def _is_barred(self, later: LaterVersion) -> bool:
        """A distribution sets the phase to 0 when an update has turned out to be bad."""
        return later.phase == 0 or (later.phase < 100 and self._waits_for_phasing)

    @functools.cached_property
    def _waits_for_phasing(self) -> bool:
        settings = (f"{owner}::Never-Include-Phased-Updates/b" for owner in ("APT::Get", "Update-Manager"))
        return "true" in self._apt("apt-config", "shell", *(word for each in settings for word in ("IS", each))).stdout
