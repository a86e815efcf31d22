"""What a playbook can tell of the user's own plays around it. Private to this collection."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ansible import context

from ._declared import chosen_tags

_COLLECTION = Path(__file__).resolve().parents[2]


def has_other_plays() -> bool:
    return not all(map(_is_ours, context.CLIARGS["args"]))


def is_for_other_plays(variables: Mapping[str, Any]) -> bool:
    """The run's tags name nothing of ours. They may still name a tag on the import, which only a task can see."""
    run, skipped = variables["ansible_run_tags"], variables["ansible_skip_tags"]
    return has_other_plays() and not chosen_tags(run, skipped, (), has_other_plays=True)


def _is_ours(playbook: str) -> bool:
    path = Path(playbook).resolve()
    return playbook.startswith("gpufleet.nvidia.") or (
        path.parent in (_COLLECTION, _COLLECTION / "playbooks") and (_COLLECTION / "playbooks" / path.name).exists()
    )
