"""GRUB's menu, as grub.cfg and the boot entries lay it out, and the entry that a choice leads to."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from .versions import numeric

_COMMAND = re.compile(
    r"^[ \t]*((?:menuentry|submenu|function|blscfg|linux(?:16|efi)?|initrd(?:16|efi)?)\b.*|set default=.*|\}[ \t]*$)",
    re.M,
)
_VARIABLE = re.compile(r"\$\{?(\w+)\}?")


@dataclass
class MenuItem:
    """An entry, or a submenu."""

    title: str = ""
    identifier: str = ""
    # The names of files in /boot.
    image: str = ""
    initramfs: tuple[str, ...] = ()
    items: list[MenuItem] = field(default_factory=list)

    @property
    def release(self) -> str | None:
        return self.image.partition("-")[2] or None


@dataclass(frozen=True)
class Menu:
    items: Sequence[MenuItem]
    # What grub.cfg makes the default. It may name a variable of the environment block.
    default: str
    variables: Mapping[str, str]
    has_boot_entries: bool = False

    @property
    def is_saved(self) -> bool:
        return "saved_entry" in self.default

    @property
    def lasting_choice(self) -> str:
        return _VARIABLE.sub(lambda named: self.variables.get(named[1], ""), self.default) or "0"

    @property
    def one_time_choice(self) -> str | None:
        return self.variables.get("next_entry") or None

    @property
    def next_entry(self) -> MenuItem | None:
        return self.entry_for(self.one_time_choice or self.lasting_choice)

    def entry_for(self, choice: str) -> MenuItem | None:
        """A choice that names nothing leads to the first entry."""
        return _find(self.items, choice) or _find(self.items, "0")

    def choice_of(self, release: str) -> str | None:
        """One that still leads to this kernel once others have come and gone."""
        entries = ((path, entry) for path, entry in _walk(self.items) if entry.release == release)
        return next((path for path, entry in entries if release in entry.identifier + entry.title), None)


def parse_menu(config: str, environment: str, boot_entries: Mapping[str, str]) -> Menu:
    """`boot_entries` has the text of each file in /boot/loader/entries, by its name without ".conf"."""
    top, default, has_boot_entries = MenuItem(), "0", False
    blocks = [top]
    for line in _COMMAND.findall(config):
        command, *words = _words(line)
        if command in ("menuentry", "submenu") and words:
            named = re.search(r"(?:--id|\$\{?menuentry_id_option\}?)[ =]['\"]?([^'\" ]+)", line)
            blocks[-1].items.append(item := MenuItem(words[0], named[1] if named else ""))
            blocks += [item] * (words[-1] != "}")
        elif command == "function":
            blocks += [MenuItem()] * (words[-1:] != ["}"])
        elif command == "}":
            del blocks[max(len(blocks) - 1, 1) :]
        elif command == "blscfg":
            blocks[-1].items += parse_boot_entries(boot_entries)
            has_boot_entries = True
        elif command == "set":
            # The others are for one boot: GRUB's own, and the fallback of Red Hat's count of failed boots.
            if len(blocks) == 1 and not re.search(r"next_entry|^set default=1$", line):
                default = words[0].removeprefix("default=")
        elif command.startswith("linux") and words:
            blocks[-1].image = words[0].rpartition("/")[2]
        elif command.startswith("initrd"):
            blocks[-1].initramfs = _names(words)
    return Menu(top.items, default, dict(re.findall(r"^(\w+)=(.*)", environment, re.M)), has_boot_entries)


def parse_boot_entries(boot_entries: Mapping[str, str]) -> list[MenuItem]:
    """The newest first. A file's name is the machine's ID and the kernel's release."""
    entries = []
    for name in sorted(boot_entries, key=lambda each: numeric(re.sub(r"^[0-9a-f]{32}-", "", each)), reverse=True):
        keys = dict(re.findall(r"^(\w+)[ \t]+(.*\S)", boot_entries[name], re.M))
        initramfs = " ".join(re.findall(r"^initrd[ \t]+(.*)", boot_entries[name], re.M)).split()
        if "linux" in keys:
            entries.append(MenuItem(keys.get("title", ""), name, keys["linux"].rpartition("/")[2], _names(initramfs)))
    return entries


def _words(line: str) -> list[str]:
    try:
        return shlex.split(line, comments=True)
    except ValueError:  # A quotation that goes on in the next line.
        return line.split()


def _names(paths: Sequence[str]) -> tuple[str, ...]:
    """A path starts at the root of /boot's file system. Red Hat's `$tuned_initrd` is usually empty."""
    names = (path.rpartition("/")[2] for path in paths)
    return tuple(name for name in names if not name.startswith("$"))


def _find(items: Sequence[MenuItem], choice: str) -> MenuItem | None:
    name, _arrow, rest = choice.partition(">")
    found = next((item for place, item in enumerate(items) if name in (str(place), item.title, item.identifier)), None)
    return (_find(found.items, rest) or _find(found.items, "0")) if found and found.items else found


def _walk(items: Sequence[MenuItem], above: str = "") -> Iterator[tuple[str, MenuItem]]:
    for item in items:
        path = above + (item.identifier or item.title)
        yield from _walk(item.items, f"{path}>") if item.items else [(path, item)]
