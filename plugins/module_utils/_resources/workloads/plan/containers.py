"""Plans the container toolkit and the runtimes, around the containers that are running."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ...._host.model.consent import Consent
from ...._host.model.errors import Refused
from ...._host.model.gpu import listed
from ...._host.model.host import Host
from ...._host.model.packages import Installed, Package
from ...._host.model.plan import Difference, Plan, Step
from ...._host.model.versions import in_order
from ...._packages.model import PackageChange, PackageRequest
from ..model.actions import ConfigureRuntime
from ..model.containers import TOOLKIT, TOOLKIT_PACKAGES, Container, Runtime
from ..model.wanted import CONTAINERS


def toolkit_request(version: str | None, offers: Sequence[Package], installed: Installed) -> PackageRequest:
    """The driver's pin goes along, so that nothing in the transaction can move the driver."""
    offered = in_order(offer.upstream for offer in offers if offer.name == TOOLKIT)
    if not offered or (version and version not in offered):
        raise Refused(
            f"No repository of the host offers {TOOLKIT} {version or 'at all'}."
            + (f" On offer: {listed(offered)}." if offered else "")
        )
    if version is None:
        return PackageRequest({TOOLKIT: None}, pin=installed.pin)
    members = {
        offer.name: offer.version for offer in offers if offer.name in TOOLKIT_PACKAGES and offer.upstream == version
    }
    return PackageRequest(members, pin=installed.pin)


def review_toolkit(changes: Sequence[PackageChange]) -> None:
    for change in changes:
        of_driver = Package(change.name, change.after or "").is_versioned
        if change.name not in TOOLKIT_PACKAGES and (change.after is None or change.forced or of_driver):
            verb = "remove" if change.after is None else f"move to {change.after}"
            raise Refused(f"Installing {TOOLKIT} would {verb} the package {change.name}. Resolve that by hand.")


def guard_reload(step: Step, containers: Sequence[Container], consent: Consent) -> Plan:
    """NVIDIA's packages run `systemctl daemon-reload`, which can take the GPUs from running containers."""
    if not (exposed := [container.name for container in containers if container.has_gpus]):
        return Plan((step,))
    risk = f"Changing {step.target} reloads systemd, which can cut containers off their GPUs: {listed(exposed)}."
    return _if_allowed(step, risk, consent)


def plan_runtime(
    runtime: Runtime, host: Host, containers: Sequence[Container], consent: Consent, *, new_toolkit: bool
) -> Plan:
    # Docker looks for the toolkit only when it starts.
    restart = runtime.active and (not runtime.configured or runtime.outdated or new_toolkit)
    verbs = ([] if runtime.configured else ["add the nvidia runtime"]) + (["restart the daemon"] if restart else [])
    if not verbs:
        unasked = f"The running {runtime.name} does not tell whether it has the nvidia runtime that its files name."
        return Plan(warnings=(unasked,) if runtime.silent else ())
    step = Step(CONTAINERS, runtime.name, " and ".join(verbs), action=ConfigureRuntime(runtime.name, restart))
    plan = Plan(differences=() if runtime.configured else (Difference(runtime.name, "no GPUs", "nvidia runtime"),))
    stopped = [] if runtime.keeps_containers else [container for container in containers if container.of_docker]
    exposed = [container.name for container in containers if container.has_gpus or container in stopped]
    if not (restart and exposed):
        return plan + Plan((step,))
    jobs = {process.pid for gpu in host.gpus for process in gpu.jobs()}
    unsure = any(gpu.processes is None for gpu in host.gpus)
    if working := [each.name for each in stopped if each.pids & jobs or (unsure and each.has_gpus)]:
        why = f"Restarting {runtime.name} would kill the GPU jobs in these containers: {listed(working)}."
        return plan + Plan((step,), deferrals=(why,))
    return plan + _if_allowed(
        step, f"{runtime.name} must restart, under running containers: {listed(exposed)}.", consent
    )


def _if_allowed(step: Step, risk: str, consent: Consent) -> Plan:
    steps = (replace(step, interrupts="host"),)
    if consent.reload:
        return Plan(steps, warnings=(risk,))
    return Plan(steps, deferrals=(f"{risk} Stop them, or set gpu_allow_reload.",))
