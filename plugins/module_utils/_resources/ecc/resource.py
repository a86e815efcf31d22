"""ECC mode."""

from __future__ import annotations

from ..._host.model.errors import Refused
from ..._host.model.host import Host
from ..._host.model.plan import Plan
from ..._host.model.selector import Selector, parse_selector
from ..._host.session import Session
from ..._variables import value_of
from ..base import UNDOABLE, Asked, Resource
from ..model import State
from .plan import plan_ecc


def wanted_ecc(asked: Asked) -> tuple[bool | None, Selector]:
    if (snapshot := asked.to_restore("ecc")) is None:
        return value_of(asked.declared, "ecc_enabled"), value_of(asked.declared, "ecc_gpus")
    was = snapshot.before.get("ecc", {})
    changed = (address for address, parts in snapshot.touched.items() if "ecc" in parts)
    modes = {address: was[address] for address in changed if was.get(address) is not None}
    if len(set(modes.values())) > 1:
        raise Refused("The last change turned ECC on for some GPUs and off for others. Set gpu_ecc_enabled for each.")
    return any(modes.values()) if modes else None, parse_selector(sorted(modes), "gpu_ecc_gpus")


class Ecc(Resource):
    verbs, tag = UNDOABLE, "ecc"
    needs_gpus_for = ("ecc_enabled",)

    def __init__(self, asked: Asked) -> None:
        self.enabled, self.gpus = wanted_ecc(asked)

    def plan(self, session: Session, host: Host, coming: Plan) -> Plan:
        return Plan() if self.enabled is None else plan_ecc(host, self.enabled, self.gpus)

    def apply(self, session: Session, host: Host, plan: Plan) -> None:
        from .apply import take_ecc

        take_ecc(session, plan, bool(self.enabled), self.gpus)

    def snapshot(self, session: Session, host: Host) -> State:
        return {"ecc": {gpu.pci_address: gpu.ecc.current for gpu in host.gpus}}

    def touches(self, host: Host, plan: Plan) -> dict[str, list[str]]:
        return {gpu.pci_address: ["ecc"] for gpu in host.gpus if any(step.target == gpu.label for step in plan.steps)}
