"""The folder of snapshots: a file for each host, and a list of the days on which they were taken.

A host's file has no time in it, so it changes only when the host does. Nor does git keep a file's own time.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import re
import secrets
from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import date
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from ...module_utils._engine.snapshot.privacy import HIDDEN, hidden
from ...module_utils._engine.snapshot.taking import FORMAT
from ...module_utils._host.model.errors import Damaged, Refused
from .._report.folders import made
from .schema import Mismatch, decoder_of
from .stand_in import HostSnapshot

DATES = "taken.txt"
_LONGEST_NAME = 150
_WIDTH = 120
_LARGEST = 16 * 2**20


def file_name(host: str) -> str:
    """A host's name may be anything, such as `../x`."""
    name = re.sub(r"^[.-]", lambda found: f"%{ord(found[0]):02X}", quote(host, safe="", errors="backslashreplace"))
    if len(name) > _LONGEST_NAME:
        name = f"{name[:_LONGEST_NAME]}+{hashlib.sha256(name.encode()).hexdigest()[:16]}"
    return f"{name}.json"


def damaged(path: Path, why: object) -> Damaged:
    return Damaged(f"The snapshot {path} is damaged: {why}. Take it again with gpu_audit, or remove it.")


def load_snapshot(path: Path, known_texts: Iterable[str] = ()) -> HostSnapshot | None:
    """None if there is no such file. Those of the `known_texts` that it has hidden are put back."""
    known = {hidden(text): json.dumps(text)[1:-1] for text in known_texts}
    try:
        if not (path.exists() or path.is_symlink()):
            return None
        if not path.is_file() or path.stat().st_size > _LARGEST:
            raise damaged(path, "it is no file of a snapshot's size")
        content = json.loads(
            HIDDEN.sub(lambda found: known.get(found[0], found[0]), path.read_text(encoding="utf-8-sig"))
        )
    except OSError as error:
        raise Damaged(f"The snapshot {path} cannot be read: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise damaged(path, f"it is not JSON ({error})") from None
    version = content.get("format") if isinstance(content, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise Damaged(
            f"The snapshot {path} has format {version}, from a newer gpufleet.nvidia. Upgrade the collection."
        )
    if version != FORMAT:
        raise damaged(path, "it does not say which format it has")
    try:
        snapshot: HostSnapshot = decoder_of(HostSnapshot)(content)
    except Mismatch as mismatch:
        raise damaged(path, mismatch) from None
    if not {"pci", "platform"} <= snapshot.readings.keys():
        raise damaged(path, "it lacks what every snapshot holds")
    return snapshot


def read_dates(folder: Path) -> dict[str, date]:
    """By the name of each file. A line that is not understood, as after a merge, counts as none.

    A merge may also leave two for one file, and the earlier day is the one that cannot make it look too fresh.
    """
    dates: dict[str, date] = {}
    with contextlib.suppress(OSError):
        for line in (folder / DATES).read_text(encoding="utf-8-sig", errors="replace").splitlines():
            with contextlib.suppress(ValueError):
                name, day = line.split()
                dates[name] = min(date.fromisoformat(day), dates.get(name, date.max))
    return dates


def list_snapshots(folder: Path) -> dict[str, date | None]:
    """The day of each file. A folder that has none is refused, since a mistyped one would let any change pass."""
    advice = "Take snapshots with gpu_audit, or leave gpu_snapshot_dir unset."
    try:
        names = [path.name for path in folder.iterdir() if path.suffix == ".json"]
    except OSError as error:
        raise Refused(f"gpu_snapshot_dir is {folder}, which cannot be read: {error.strerror}. {advice}") from None
    if not names:
        raise Refused(f"gpu_snapshot_dir is {folder}, which has no snapshot in it. {advice}")
    dates = read_dates(folder)
    return {name: dates.get(name) for name in names}


def strays_among(files: Iterable[str], inventory: Iterable[str]) -> list[str]:
    """The hosts that have one of these files, and are not in the inventory."""
    return [unquote(name.removesuffix(".json")) for name in set(files) - set(map(file_name, inventory))]


def save_snapshots(taken: Mapping[str, Mapping[str, Any]], today: date, *, check_mode: bool) -> list[str]:
    """`taken` has each host's `folder`, `snapshot` and `boot_id`. Other hosts' files stay. Returns lines to show."""
    by_boot, by_folder, lines = defaultdict(list), defaultdict[Path, dict[str, str]](dict), []
    for name, each in taken.items():
        by_boot[each["boot_id"] or name].append(name)
    for name, each in taken.items():
        names = by_boot[each["boot_id"] or name]
        content = {**each["snapshot"], **({"same_machine_as": min(names)} if names[1:] else {})}
        by_folder[Path(each["folder"]).expanduser().absolute()][file_name(name)] = f"{_laid_out(content)}\n"
    for folder, texts in by_folder.items():
        changed = {name: text for name, text in texts.items() if not _holds(folder / name, text)}
        dates = {**read_dates(folder), **dict.fromkeys(texts, today)}
        listing = "".join(
            f"{name} {day}\n" for name, day in sorted(dates.items()) if name in texts or (folder / name).exists()
        )
        if not check_mode:
            write_files(
                folder, changed if _holds(folder / DATES, listing) else {**changed, DATES: listing}, "snapshot_dir"
            )
        verb = "Would save" if check_mode else "Saved"
        lines.append(
            f"{verb} {len(texts)} snapshot{'s' * (len(texts) != 1)} in {folder}: {len(changed)} new or changed."
        )
    return lines


def write_files(folder: Path, texts: Mapping[str, str], variable: str) -> None:
    """Each is replaced at once, and a link in its place is not followed."""
    try:
        with made(folder) as place:
            for name, text in texts.items():
                draft = place / f".{secrets.token_hex(8)}"
                try:
                    with draft.open("x", encoding="utf-8", errors="backslashreplace") as file:
                        file.write(text)
                    draft.replace(place / name)
                finally:
                    draft.unlink(missing_ok=True)
    except OSError as error:
        cause = "It is not a folder" if isinstance(error, (FileExistsError, NotADirectoryError)) else error.strerror
        raise Refused(
            f"Cannot write to {folder} on the controller: {cause}. Set gpu_{variable} to a folder of your own."
        ) from None


def _holds(path: Path, text: str) -> bool:
    with contextlib.suppress(OSError):
        return path.is_file() and path.read_bytes() == text.encode()
    return False


def _laid_out(value: object, indent: str = "") -> str:
    """JSON for a diff: sorted, with each part that fits on one line."""
    text, inner = json.dumps(value, sort_keys=True), f"{indent}  "
    if len(indent) + len(text) <= _WIDTH or not isinstance(value, (dict, list)):
        return text
    if isinstance(value, dict):
        rows = [f"{json.dumps(key)}: {_laid_out(value[key], inner)}" for key in sorted(value)]
    else:
        rows = [_laid_out(each, inner) for each in value]
    return f"{text[0]}\n{inner}" + f",\n{inner}".join(rows) + f"\n{indent}{text[-1]}"
