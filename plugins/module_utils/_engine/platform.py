"""What a host's platform has to say to a request. It never has steps, only refusals and warnings."""

from __future__ import annotations

from .._host.model.gpu import listed
from .._host.model.host import Host
from .._host.model.plan import Plan
from .._host.model.platforms import title_of, unexpected_gpus
from .._host.model.presence import why_gpus_are_missing
from .._host.model.verb import Verb
from .._host.model.versions import branch_of, is_version, numeric
from .._host.session import Session
from .._resources.driver.model.actions import Transact
from .._resources.driver.model.wanted import INSTALLED
from .request import Request


def plan_platform(session: Session, host: Host, request: Request) -> Plan:
    """For every host. One with no NVIDIA GPU is refused if it should have some, and otherwise gets an empty plan."""
    platform = host.platform
    if platform.unsupported:
        return _refusal(f"{platform.unsupported} Leave the host out of the inventory.")
    if not host.gpus:
        return _refusal(why) if (why := why_gpus_are_missing(host)) else Plan()
    if request.required_platform not in (None, platform.name):
        return _refusal(
            f"This run is for {request.required_platform} hosts, and this host is {platform.name}. "
            "Use gpu_setup, or set gpu_platform if the host is not recognised."
        )
    return (
        Plan(warnings=_hardware_warnings(host))
        + _check_image(host, request)
        + check_minimum_driver(session, host, request)
    )


def plan_cloud_init(host: Host, request: Request) -> Plan:
    """User data often installs packages or a driver, and SSH is up long before it ends."""
    patience = request.cloud_init_timeout
    if not (patience and host.platform.cloud_init == "running" and host.platform.name in ("aws", "lambda")):
        return Plan()
    why = f"cloud-init is still running. gpu_platform_cloud_init_timeout allows {patience} s, and 0 goes ahead."
    return Plan(deferrals=(why,))


def _refusal(text: str) -> Plan:
    return Plan(refusals=(text,))


def _hardware_warnings(host: Host) -> tuple[str, ...]:
    platform = host.platform
    warnings = [platform.shortfall] if platform.shortfall else []
    if others := unexpected_gpus(platform, host.pci):
        warnings.append(
            f"This {title_of(platform)} should have {platform.expected_model} GPUs, and has another model at "
            f"{listed(device.address for device in others)}."
        )
    training = any(gpu.fabric_state == "in_progress" for gpu in host.gpus)
    if platform.name == "lambda" and training and not host.fabric.required:
        warnings.append(
            "The GPU's fabric state is In Progress, so CUDA fails with error 802. The switches are outside this "
            "instance: if the state lasts, a reboot is not known to help, and a new instance is."
        )
    return tuple(warnings)


def _check_image(host: Host, request: Request) -> Plan:
    wanted, present = request.driver.wanted, _present_version(host)
    if host.platform.image != "dlami" or not (wanted and wanted.version and present) or wanted.accepts(present):
        return Plan()
    warning = (
        f"This Deep Learning AMI's CUDA libraries were tested with the driver that it came with, and it has {present}. "
        'To keep that, set gpu_driver_version: "installed".'
    )
    return Plan(warnings=(warning,))


def check_minimum_driver(session: Session, host: Host, request: Request) -> Plan:
    """A driver below the minimum is not installed. One that is there already, or is rolled back to, may stay."""
    minimum = host.platform.minimum_driver
    if minimum is None or request.driver.absent:
        return Plan()
    incoming = None if host.driver.is_foreign else _incoming_version(session, host, request, minimum)
    version = incoming or _present_version(host)
    if version is None or numeric(version) >= numeric(minimum):
        return Plan()
    problem = (
        f"Driver {version} is older than {minimum}, the first that supports the "
        f"{host.platform.expected_model} GPUs of this {title_of(host.platform)}."
    )
    if incoming and request.verb is not Verb.ROLLBACK:
        return _refusal(f"{problem} Set gpu_driver_version to {minimum} or later.")
    return Plan(warnings=(problem,))


def _incoming_version(session: Session, host: Host, request: Request, minimum: str) -> str | None:
    """The version that the request would install, or its branch if that is enough to compare with the minimum."""
    wanted, present = request.driver.wanted, _present_version(host)
    if wanted is None or wanted.version is None or wanted.version == INSTALLED or (present and wanted.accepts(present)):
        return None
    if is_version(wanted.version) or not is_version(minimum) or int(wanted.version) != branch_of(minimum):
        return wanted.version
    # The minimum lies inside the branch, so it depends on what the repositories offer.
    if session.machine.is_snapshot:
        return minimum
    from .._resources.driver.planning import plan_driver

    actions = (step.action for step in plan_driver(session, host, wanted, request.consent).steps)
    targets = (action.target for action in actions if isinstance(action, Transact))
    return next((target.version for target in targets if target), minimum)


def _present_version(host: Host) -> str | None:
    return host.driver.library or host.driver.on_disk or host.driver.loaded
