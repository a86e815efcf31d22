"""Prints how each host ended, publishes it as a statistic, and writes the report files."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ansible import constants, context
from ansible.errors import AnsibleActionFail
from ansible.utils.display import Display

from ...module_utils._host.model.status import Status
from .._site import has_other_plays
from .commands import command_for, this_run
from .files import write_reports
from .next_steps import next_steps
from .outcomes import CHANGES, Entries, concerns, count_statuses, why_failing
from .terminal import render_details, render_table
from .totals import render_totals

_COLORS: dict[str, str] = {
    Status.OK: constants.COLOR_OK,
    Status.SKIPPED: constants.COLOR_SKIP,
    Status.HELD: constants.COLOR_WARN,
    "warning": constants.COLOR_WARN,
    **dict.fromkeys(CHANGES, constants.COLOR_CHANGED),
}
_PUBLISHED = ("status", "msg", "steps", "case", "claims", "sick")
_CALLBACK = "gpufleet.nvidia.totals"


def publish(
    outcomes: Entries,
    title: str,
    directory: str | None,
    *,
    check_mode: bool,
    diff: bool,
    failing: Mapping[str, str] | None = None,
    variables: Mapping[str, Any] | None = None,
    is_last: bool = True,
) -> dict[str, Any]:
    """`failing` says why hosts fail the run, where the caller knows of gpu_fail_on.

    Unless this `is_last`, the caller is to show the totals, which the statistic has.
    """
    if failing is None:
        failing = {name: why for name, outcome in outcomes.items() if (why := why_failing(outcome))}
    display = Display()
    for line in render_details(outcomes, with_differences=diff):
        display.display(line)
    for status, line in render_table(outcomes, with_hardware=title == "audit"):
        display.display(line, color=status and _COLORS.get(status, constants.COLOR_ERROR))
    display.display("")
    run = this_run(variables or {})
    commands = [command_for(step, run) for step in next_steps(outcomes, title, check_mode=check_mode)]
    totals = list(render_totals(outcomes, commands))
    files: list[Path] = []
    if folder := (directory or "").strip() and Path(str(directory).strip()).expanduser().absolute():
        try:
            files = write_reports(
                folder, outcomes, title=title, check_mode=check_mode, unmet=failing, commands=commands
            )
        except OSError as error:
            display.display("\n".join(totals))
            cause = "It is not a folder" if isinstance(error, (FileExistsError, NotADirectoryError)) else error.strerror
            raise AnsibleActionFail(
                f"Cannot write the report to {folder} on the controller: {cause}. "
                "Set gpu_report_dir to a folder that you can write to. The table above still holds."
            ) from None
        display.display("\n".join(f"Wrote {file}" for file in files))
    if is_last:
        show_totals(totals)
    counts = count_statuses(outcomes)
    hosts = {
        name: {**{key: value for key, value in each.items() if key in _PUBLISHED}, "findings": concerns(each)}
        for name, each in outcomes.items()
    }
    statistics = {
        "data": {"gpufleet_result": {"counts": counts, "hosts": hosts, "totals": totals}},
        "per_host": False,
        "aggregate": False,
    }
    return {"counts": counts, "unmet": failing, "files": list(map(str, files)), "ansible_stats": statistics}


def show_totals(lines: Sequence[str]) -> None:
    """The callback shows them after Ansible's recap, though only those of a command's last report."""
    if _CALLBACK not in constants.CALLBACKS_ENABLED or len(context.CLIARGS.get("args", ())) != 1 or has_other_plays():
        Display().display("\n".join(lines))
