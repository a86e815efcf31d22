"""A canary proves a kind of change: one resource on one GPU model."""

from __future__ import annotations

from collections.abc import Iterable

from ..._host.model.catalogue import model_of
from ..._host.model.host import Host
from ..._host.model.plan import Step
from ..._host.model.verb import Verb
from .record import TASKS


def kinds_of(host: Host, steps: Iterable[Step], verb: Verb) -> list[str]:
    """In a maintenance, the operator's tasks are a kind too."""
    kinds = set()
    for step in steps:
        gpus = [gpu for gpu in host.gpus if gpu.label == step.target] or host.gpus
        for gpu in gpus if step.disturbs or (verb is Verb.MAINTAIN and step.resource == TASKS) else ():
            model = model_of(gpu.device_id)
            kinds.add(f"{step.resource} on {model.name if model else f'10de:{gpu.device_id}'}")
    return sorted(kinds)
