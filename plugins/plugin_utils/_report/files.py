"""Writes report.json, report.html and junit.xml."""

from __future__ import annotations

import contextlib
import json
import secrets
from collections.abc import Mapping, Sequence
from datetime import datetime, timezone
from pathlib import Path

from .commands import Command
from .folders import made
from .junit import render_junit
from .outcomes import Entries, count_statuses
from .page import render_page
from .timeline import rollout_of


def write_reports(
    directory: Path,
    outcomes: Entries,
    *,
    title: str,
    check_mode: bool,
    unmet: Mapping[str, str],
    commands: Sequence[Command] = (),
) -> list[Path]:
    created, rollout = datetime.now(timezone.utc), rollout_of(outcomes)
    document = {
        "format": 1,
        "title": title,
        "check_mode": check_mode,
        "created": created.isoformat(timespec="seconds"),
        "counts": count_statuses(outcomes),
        "next": commands,
        "gpu_hours": rollout and {phase: round(rollout.gpu_hours(phase), 3) for phase in ("out", "draining")},
        "hosts": outcomes,
    }
    contents = {
        "report.json": json.dumps(document) + "\n",
        "report.html": render_page(outcomes, title=title, check_mode=check_mode, created=created, commands=commands),
        "junit.xml": render_junit(outcomes, title, unmet),
    }
    with made(directory) as folder:
        drafts = {name: folder / f".{name}.{secrets.token_hex(8)}" for name in contents}
        try:
            # All drafts come first, so that a full disk leaves the last run's files as they were.
            for name, draft in drafts.items():
                with draft.open("x", encoding="utf-8", errors="backslashreplace") as file:
                    file.write(contents[name])
            for name, draft in drafts.items():
                draft.replace(folder / name)
        finally:
            for draft in drafts.values():
                with contextlib.suppress(OSError):
                    draft.unlink()
    return [directory / name for name in contents]
