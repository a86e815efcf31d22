"""What a job can tell of the AWX that runs it. Private to this collection."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

SLICED = (
    "This job is one slice of several, and each would have its own canaries and ignore the others' failures. "
    "Set the template's job slicing to 1. If it is not sliced, give its workflow another name than the template has."
)


def slice_of(variables: Mapping[str, Any]) -> str | None:
    """The job's number, if it is a slice. AWX tells only that it runs in a workflow with its template's name."""
    template = variables.get("awx_job_template_name")
    is_slice = template is not None and variables.get("awx_workflow_job_name") == template
    return str(int(variables.get("awx_job_id", 0))) if is_slice else None
