"""Makes a host without a GPU into an image. It keeps no record of that, since every copy would get it."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import asdict
from typing import Any

from .._change.plan.approval import require_approved
from .._change.platform import check_minimum_driver, plan_cloud_init
from .._change.protocol import End, ShownStep, TurnReply, Wait, encode_next
from .._change.request import Request
from .._host.model.errors import GpufleetError, Refused
from .._host.model.host import Host
from .._host.model.plan import Plan, Step
from .._host.model.status import Status
from .._host.session import Session
from .._resources.driver.model.actions import KEPT_PACKAGES
from .._resources.driver.repositories import Repositories
from .._resources.driver.system.system import read_distribution
from .._resources.workloads.model.containers import TOOLKIT
from .._resources.workloads.model.wanted import CONTAINERS
from .._resources.workloads.resource import Containers
from .._resources.workloads.system import toolkit_pin
from .._variables import Declared
from .model import Image, parse_image

_PIN_TOOLKIT = Step(CONTAINERS, TOOLKIT, "pin it at the installed version")
_NEED_GPUS = ("ecc_enabled", "mig_layout", "settings", "environment_enabled", "slurm_enabled", "monitor_enabled")
# DKMS makes a key pair when it first builds. Every machine from the image would trust the same private key.
_SIGNING_KEYS = (
    "/var/lib/dkms/mok.key",
    "/var/lib/dkms/mok.pub",
    *(f"/var/lib/shim-signed/mok/MOK.{end}" for end in ("priv", "der")),
)


class _ImageSession(Session):
    image: Image

    def observe(self) -> Host:
        return self.image.imagined_on(super().observe())


class ImageBuild:
    def __init__(self, session: Session, declared: Declared, tags: Collection[str]) -> None:
        self._session = _ImageSession(timeout=session.timeout, check_mode=session.check_mode)
        self._session.image = parse_image(declared["image_for"], "gpu_image_for")
        self._session.scratch, self._session.warnings = session.scratch, session.warnings
        self._session.expected_gpus = session.expected_gpus = 0  # It has nvidia-smi once the driver is in.
        self._builder = session.observe()
        if self._builder.gpus:
            raise Refused(
                "gpu_image_for is for a host without a GPU, and this host has one. Unset it to set the host up."
            )
        if left := [f"gpu_{name}" for name in _NEED_GPUS if name in declared]:
            session.warnings.append(
                f"An image cannot have {', '.join(left)}. Run the setup on each machine that boots it."
            )
        usable = {name: value for name, value in declared.items() if name not in _NEED_GPUS}
        self._request = request = Request({"containers_enabled": True, **usable}, tags)
        if "driver" in tags and not (request.driver.wanted and request.driver.wanted.version):
            raise Refused('An image needs a driver. Set gpu_driver_version, such as "580" or "580.178.04".')
        self._containers, self._distribution = request.resource(Containers), read_distribution(session.machine)

    def describe(self) -> dict[str, Any]:
        """As the plan of any host, so that the rollout needs to know nothing of images."""
        host, plan = self._session.observe(), self._plan()
        self._session.warnings += plan.warnings
        status = Status.REFUSED if plan.refusals else Status.WOULD_CHANGE if plan.steps else Status.OK
        return {
            "status": status,
            "msg": " ".join(plan.refusals),
            "provisional": plan.provisional,
            "rollout": "queued",
            "steps": [step.describe() for step in plan.steps],
            "differences": list(map(asdict, plan.differences)),
            "in_effect": self._request.in_effect(host),
            "turn": {
                "kinds": [],
                "disturbing": [step.resource for step in plan.steps],
                "busy": False,
                "stale": False,
                "halt": None,
            },
        }

    def build(self, approved: Sequence[ShownStep] | None, waited: float) -> TurnReply:
        session, machine = self._session, self._session.machine
        left = self._request["platform_cloud_init_timeout"] - waited
        if waiting_for := plan_cloud_init(self._builder, self._request).deferrals:
            if left > 0:
                return {"next": encode_next(Wait(waiting_for, left)), "begun": []}
            return {"next": encode_next(End()), "status": Status.DEFERRED, "msg": " ".join(waiting_for)}
        status, why = Status.CHANGED, f"The module for {session.image.title} is built, and has not been loaded."
        with session.writing():
            new_keys = [path for path in _SIGNING_KEYS if not machine.exists(path)]
            try:
                if approved is not None:
                    require_approved(self._plan(), approved)
                self._apply()
            except GpufleetError as error:
                status, why = error.status, str(error)
            finally:
                self._remove_traces(new_keys)
        steps = [step.describe() for step in session.steps]
        return {"next": encode_next(End()), "status": status, "msg": why, "steps": steps}

    def _plan(self) -> Plan:
        session, host, request = self._session, self._session.observe(), self._request
        plan = check_minimum_driver(session, host, request) + request.driver.plan(session, host, Plan())
        if plan.refusals or not self._containers.wanted.containers:
            return plan
        is_pinned = toolkit_pin.is_pinned(session.machine, self._distribution)
        return plan + self._containers.plan(session, host, plan) + Plan(() if is_pinned else (_PIN_TOOLKIT,))

    def _apply(self) -> None:
        session = self._session
        for resource in (each for each in self._request.resources if each.in_image):
            plan = resource.plan(session, host := session.observe(), Plan())
            plan.raise_if_blocked()
            if plan.steps:
                resource.apply(session, host, plan)
        if _PIN_TOOLKIT in self._plan().steps:
            toolkit_pin.pin(session.machine, self._distribution)
            session.steps.append(_PIN_TOOLKIT)

    def _remove_traces(self, new_keys: list[str]) -> None:
        machine, wanted = self._session.machine, self._request.driver.wanted
        for path in new_keys:
            machine.remove(path)
        machine.remove_folder(KEPT_PACKAGES)
        if wanted and "@" in str(self._request.declared.get("driver_repository_url", "")):
            with Repositories(machine, self._distribution, wanted) as repositories:
                repositories.manager.drop_repository()
            self._session.warnings.append("The mirror is not in the image, since its address has a password.")
