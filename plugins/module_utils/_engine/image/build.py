"""Makes a host without a GPU into an image. It keeps no record of that, since every copy would get it."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from ..._host.distribution import read_distribution
from ..._host.model.errors import Refused
from ..._host.model.host import Host
from ..._host.model.plan import Plan, Step
from ..._host.model.status import Status
from ..._host.model.verb import Verb
from ..._host.session import Session
from ..._packages.repositories import Repositories
from ..._resources.base import Resource
from ..._resources.driver.model.actions import PACKAGE_CACHE
from ..._resources.order import RESOURCES
from ..._resources.workloads.model.containers import TOOLKIT
from ..._resources.workloads.model.wanted import CONTAINERS
from ..._resources.workloads.resource import Containers
from ..._resources.workloads.system import toolkit_pin
from ..._variables import Declared
from ..describing import with_plan
from ..execution import Execution
from ..platform import check_minimum_driver, plan_cloud_init
from ..protocol import HostPlan, Order, TurnReply
from ..request import Request
from .model import Image, parse_image

_PIN_TOOLKIT = Step(CONTAINERS, TOOLKIT, "pin it at the installed version")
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


def describe_image(session: Session, declared: Declared, tags: Collection[str]) -> HostPlan:
    return ImageBuild(session, declared, Order("", list(tags), Verb.IMAGE)).describe()


class ImageBuild(Execution):
    def __init__(self, session: Session, declared: Declared, order: Order) -> None:
        imagining = _ImageSession(timeout=session.timeout, check_mode=session.check_mode)
        imagining.image = parse_image(declared["image_for"], "gpu_image_for")
        imagining.scratch, imagining.warnings = session.scratch, session.warnings
        imagining.expected_gpus = session.expected_gpus = 0  # It has nvidia-smi once the driver is in.
        super().__init__(imagining, declared, order)
        self._title, self._builder = imagining.image.title, session.observe()
        if self._builder.gpus:
            raise Refused(
                "gpu_image_for is for a host without a GPU, and this host has one. Unset it to set the host up."
            )
        left_out = {name: f"gpu_{name}" for kind in RESOURCES for name in kind.needs_gpus_for if name in declared}
        if left_out:
            session.warnings.append(
                f"An image cannot have {', '.join(left_out.values())}. Run the setup on each machine that boots it."
            )
        usable = {name: value for name, value in declared.items() if name not in left_out}
        self._asked = request = Request({"containers_enabled": True, **usable}, order.tags, Verb.IMAGE)
        if "driver" in order.tags and not (request.driver.wanted and request.driver.wanted.version):
            raise Refused('An image needs a driver. Set gpu_driver_version, such as "580" or "580.178.04".')
        self._containers, self._distribution = request.resource(Containers), read_distribution(session.machine)

    def describe(self) -> HostPlan:
        plan = self._plan()
        status = Status.REFUSED if plan.refusals else Status.WOULD_CHANGE if plan.steps else Status.OK
        disturbing = [step.resource for step in plan.steps]
        result: HostPlan = {
            "rollout": "queued",
            "in_effect": self._asked.in_effect(self._session.observe()),
            "turn": {"kinds": [], "disturbing": disturbing, "busy": False, "stale": False, "halt": None},
        }
        return with_plan(self._session, result, replace(plan, reboots=()), status, " ".join(plan.refusals))

    def _go_on(self) -> TurnReply:
        if waiting := self._wait(plan_cloud_init(self._builder, self._asked), self._asked.cloud_init_timeout):
            return waiting
        if self._order.approved is not None:
            self._require_approved(self._plan())
        new_keys = [path for path in _SIGNING_KEYS if not self._session.machine.exists(path)]
        try:
            self._apply()
        finally:
            self._remove_traces(new_keys)
        return self._end_untouched(Status.CHANGED, f"The module for {self._title} is built, and has not been loaded.")

    def _stop(self, status: Status, why: str) -> TurnReply:
        return self._end_untouched(status, why)

    def _finish(self) -> None:
        """There is no record."""

    def _plan(self) -> Plan:
        session, host, request = self._session, self._session.observe(), self._asked
        plan = check_minimum_driver(session, host, request) + request.driver.plan(session, host, Plan())
        if plan.refusals:
            return plan
        for resource in self._resources():
            plan += Plan() if resource is request.driver else resource.plan(session, host, plan)
        if not self._containers.wanted.containers:
            return plan
        is_pinned = toolkit_pin.is_pinned(session.machine, self._distribution)
        return plan + Plan(() if is_pinned else (_PIN_TOOLKIT,))

    def _resources(self) -> list[Resource]:
        return [each for each in self._asked.resources if Verb.IMAGE in each.verbs]

    def _apply(self) -> None:
        session = self._session
        for resource in self._resources():
            plan = resource.plan(session, host := session.observe(), Plan())
            plan.raise_if_blocked()
            if plan.steps:
                resource.apply(session, host, plan)
        if _PIN_TOOLKIT in self._plan().steps:
            toolkit_pin.pin(session.machine, self._distribution)
            session.steps.append(_PIN_TOOLKIT)

    def _remove_traces(self, new_keys: list[str]) -> None:
        machine, wanted = self._session.machine, self._asked.driver.wanted
        for path in new_keys:
            machine.remove(path)
        machine.remove_folder(PACKAGE_CACHE)
        if wanted and "@" in str(self._asked.declared.get("driver_repository_url", "")):
            with Repositories(machine, self._distribution, wanted) as repositories:
                repositories.manager.drop_repository()
            self._session.warnings.append("The mirror is not in the image, since its address has a password.")
