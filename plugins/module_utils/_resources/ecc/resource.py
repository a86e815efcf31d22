"""ECC mode."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..._host.model.errors import Refused
from ..._host.model.host import Host
from ..._host.model.plan import Plan
from ..._host.session import Session
from ..._variables import Declared, value_of
from ..base import Resource
from .plan import plan_ecc


class Ecc(Resource):
    tag = "ecc"

    def __init__(self, declared: Declared) -> None:
        self.enabled, self.gpus = value_of(declared, "ecc_enabled"), value_of(declared, "ecc_gpus")

    def plan(self, session: Session, host: Host, coming: Plan) -> Plan:
        return Plan() if self.enabled is None else plan_ecc(host, self.enabled, self.gpus)

    def apply(self, session: Session, host: Host, plan: Plan) -> None:
        from .apply import take_ecc

        take_ecc(session, plan, self.enabled, self.gpus)

    def snapshot(self, session: Session, host: Host) -> dict[str, Any]:
        return {"ecc": {gpu.pci_address: gpu.ecc.current for gpu in host.gpus}}

    def touches(self, host: Host, plan: Plan) -> dict[str, list[str]]:
        return {gpu.pci_address: ["ecc"] for gpu in host.gpus if any(step.target == gpu.label for step in plan.steps)}

    @staticmethod
    def restoring(before: Mapping[str, Any], touched: Mapping[str, list[str]]) -> Declared:
        changed = (address for address, parts in touched.items() if "ecc" in parts)
        modes = {address: before["ecc"][address] for address in changed if before["ecc"].get(address) is not None}
        if len(set(modes.values())) > 1:
            raise Refused(
                "The last change turned ECC on for some GPUs and off for others. Set gpu_ecc_enabled for each."
            )
        return {"ecc_enabled": any(modes.values()) if modes else None, "ecc_gpus": sorted(modes)}
