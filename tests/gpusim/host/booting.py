"""Plays GRUB at a boot: follows grub.cfg, its environment block and the boot entries to one kernel."""

import shlex
from dataclasses import dataclass, field
from pathlib import Path

from gpusim.errors import SimulatorError
from gpusim.host.guest.system import installed_kernels, version_key


@dataclass
class Item:
    """An entry of the menu, or a submenu."""

    names: list[str]
    commands: dict[str, list[str]] = field(default_factory=dict)
    items: list["Item"] = field(default_factory=list)


def boot_kernel(root: Path) -> str:
    """Uses up a one-time choice. Raises if the host would not come up."""
    config = next(root.glob("boot/grub*/grub.cfg"), None)
    if config is None:
        return installed_kernels(root)[-1]
    menu, default = _run_config(root, config)
    entry = _pick(menu, default) or _pick(menu, "0")
    if entry is None or "linux" not in entry.commands:
        raise SimulatorError("GRUB has no entry that boots a kernel")
    image, initramfs = (
        entry.commands["linux"][0],
        [each for each in entry.commands.get("initrd", []) if "$" not in each],
    )
    for path in (image, *initramfs):
        file = root / "boot" / Path(path).name
        if not file.exists() or (path != image and not file.stat().st_size):
            raise SimulatorError(f"GRUB: error: file `{path}' not found.")
    if not initramfs:
        raise SimulatorError("Kernel panic - not syncing: VFS: Unable to mount root fs on unknown-block(0,0)")
    return Path(image).name.removeprefix("vmlinuz-")


def _run_config(root: Path, config: Path) -> tuple[Item, str]:
    variables, top, default = _load_environment(config.with_name("grubenv")), Item([]), "0"
    blocks = [top]
    for line in config.read_text().splitlines():
        command, *words = shlex.split(line, comments=True) or [""]
        if command in ("menuentry", "submenu"):
            ids = [words[at + 1] for at, word in enumerate(words) if word in ("--id", "$menuentry_id_option")]
            blocks[-1].items.append(item := Item([words[0], *ids]))
            blocks.append(item)
        elif command == "function":
            blocks.append(Item([]))
        elif command == "}":
            blocks.pop()
        elif command == "blscfg":
            top.items += _boot_entries(root)
        elif command in ("linux", "initrd"):
            blocks[-1].commands[command] = words
        elif command == "set" and words[0].startswith("default=") and "next_entry" not in words[0]:
            default = words[0].removeprefix("default=").replace("${saved_entry}", variables.get("saved_entry", ""))
    return top, variables.get("next_entry") or default


def _load_environment(block: Path) -> dict[str, str]:
    text = block.read_text() if block.exists() else ""
    variables = dict(line.split("=", 1) for line in text.splitlines() if "=" in line and not line.startswith("#"))
    if once := variables.get("next_entry"):
        block.write_text(text.replace(f"next_entry={once}\n", "next_entry=\n") + "#" * len(once))
    return variables


def _boot_entries(root: Path) -> list[Item]:
    entries = []
    for file in sorted(root.glob("boot/loader/entries/*.conf"), key=lambda each: version_key(each.stem), reverse=True):
        keys = {words[0]: words[1:] for line in file.read_text().splitlines() if (words := line.split())}
        entries.append(Item([" ".join(keys["title"]), file.stem], keys))
    return entries


def _pick(menu: Item, choice: str) -> Item | None:
    name, _, rest = choice.partition(">")
    found = (item for place, item in enumerate(menu.items) if name in (str(place), *item.names))
    item = next(found, None)
    return _pick(item, rest or "0") if item and item.items else item
