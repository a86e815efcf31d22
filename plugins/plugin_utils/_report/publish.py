"""Prints how each host ended, publishes it as a statistic, and writes the report files."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.errors import AnsibleActionFail
from ansible.utils.display import Display

from ...module_utils._host.model.status import Status
from .files import write_reports
from .outcomes import CHANGES, Entries, concerns, count_statuses, why_failing
from .terminal import render_details, render_table

_COLORS: dict[str, str] = {
    Status.OK: constants.COLOR_OK,
    Status.SKIPPED: constants.COLOR_SKIP,
    Status.HELD: constants.COLOR_WARN,
    **dict.fromkeys(CHANGES, constants.COLOR_CHANGED),
}
_PUBLISHED = ("status", "msg", "steps", "case", "claims", "sick")


def publish(
    outcomes: Entries,
    title: str,
    directory: str | None,
    *,
    check_mode: bool,
    diff: bool,
    failing: Mapping[str, str] | None = None,
) -> dict[str, Any]:
    """`failing` says why hosts fail the run, where the caller knows of gpu_fail_on."""
    if failing is None:
        failing = {name: why for name, outcome in outcomes.items() if (why := why_failing(outcome))}
    display = Display()
    for line in render_details(outcomes, with_differences=diff):
        display.display(line)
    for status, line in render_table(outcomes, with_hardware=title == "audit"):
        display.display(line, color=status and _COLORS.get(status, constants.COLOR_ERROR))
    display.display("")
    files: list[Path] = []
    if folder := (directory or "").strip() and Path(str(directory).strip()).expanduser().absolute():
        try:
            files = write_reports(folder, outcomes, title=title, check_mode=check_mode, unmet=failing)
        except OSError as error:
            cause = "It is not a folder" if isinstance(error, (FileExistsError, NotADirectoryError)) else error.strerror
            raise AnsibleActionFail(
                f"Cannot write the report to {folder} on the controller: {cause}. "
                "Set gpu_report_dir to a folder that you can write to. The table above still holds."
            ) from None
        display.display("\n".join(f"Wrote {file}" for file in files))
    counts = count_statuses(outcomes)
    hosts = {
        name: {**{key: value for key, value in each.items() if key in _PUBLISHED}, "findings": concerns(each)}
        for name, each in outcomes.items()
    }
    statistics = {
        "data": {"gpufleet_result": {"counts": counts, "hosts": hosts}},
        "per_host": False,
        "aggregate": False,
    }
    return {"counts": counts, "unmet": failing, "files": list(map(str, files)), "ansible_stats": statistics}
