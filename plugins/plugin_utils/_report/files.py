"""Writes report.json, report.html and junit.xml."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Mapping
from datetime import datetime, timezone
from pathlib import Path

from .junit import render_junit
from .outcomes import Outcomes, count_statuses
from .page import render_page


def write_reports(
    directory: Path, outcomes: Outcomes, *, title: str, check_mode: bool, unmet: Mapping[str, str]
) -> list[Path]:
    created = datetime.now(timezone.utc)
    document = {
        "format": 1,
        "title": title,
        "check_mode": check_mode,
        "created": created.isoformat(timespec="seconds"),
        "counts": count_statuses(outcomes),
        "hosts": outcomes,
    }
    contents = {
        directory / "report.json": json.dumps(document) + "\n",
        directory / "report.html": render_page(outcomes, title=title, check_mode=check_mode, created=created),
        directory / "junit.xml": render_junit(outcomes, title, unmet),
    }
    directory.mkdir(parents=True, exist_ok=True)
    drafts = {path: path.with_name(f".{path.name}.{os.getpid()}") for path in contents}
    try:
        # All drafts come first, so that a full disk leaves the last run's files as they were.
        for path, draft in drafts.items():
            draft.write_text(contents[path], encoding="utf-8", errors="backslashreplace")
        for path, draft in drafts.items():
            draft.replace(path)
    finally:
        for draft in drafts.values():
            with contextlib.suppress(OSError):
                draft.unlink()
    return list(contents)
