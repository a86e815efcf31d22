"""A canary proves a kind of change: one resource on one GPU model, or one kernel on it."""

from __future__ import annotations

from ..._host.model.catalogue import model_of
from ..._host.model.gpu import Gpu
from ..._host.model.host import Host
from ..._host.model.plan import Plan
from ..._host.model.verb import Verb
from .record import TASKS


def kinds_of(host: Host, plan: Plan, verb: Verb) -> list[str]:
    """In a maintenance, the operator's tasks are a kind too."""
    kinds = set()
    for step in plan.steps:
        gpus = [gpu for gpu in host.gpus if gpu.label == step.target] or host.gpus
        if step.disturbs or (verb is Verb.MAINTAIN and step.resource == TASKS):
            kinds |= {f"{step.resource} on {_model(gpu)}" for gpu in gpus}
    # A host that only installs a kernel does not show that it boots.
    reboots = any(step.resource == "reboot" for step in plan.steps)
    for need in plan.reboots:
        if need.key.startswith("kernel ") and (reboots or not need.staged):
            kinds |= {f"{'installing ' * (not reboots)}{need.key} on {_model(gpu)}" for gpu in host.gpus}
    return sorted(kinds)


def _model(gpu: Gpu) -> str:
    model = model_of(gpu.device_id)
    return model.name if model else f"10de:{gpu.device_id}"
