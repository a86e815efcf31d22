"""Plans a host's updates, the module for its next kernel, and the reboot that they call for."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from ..._host.model.errors import Refused
from ..._host.model.gpu import listed
from ..._host.model.host import Host
from ..._host.model.packages import Installed, Package
from ..._host.model.plan import Difference, Plan, RebootNeed, Step
from ..._packages.model import PackageChange
from ..driver.model.system import System, Toolchain
from ..driver.plan.headers import headers_for, tools_for
from ..driver.plan.prebuilt import SOURCE, missing_modules, module_packages
from ..driver.plan.preflight import needs_module_on_disk, secure_boot_problem
from ..kernel.model import Unready
from ..workloads.model.containers import TOOLKIT_PACKAGES
from .model import KERNEL, RESOURCE, Module, Update

# NVIDIA's for RHEL. The name has the driver's version, and the kernel's release up to ".el9_6".
_PRECOMPILED = re.compile(r"(kmod-nvidia-(?:open-)?\d{3}\.[\d.]+)-(\d.*)")


def frozen_packages(installed: Installed, *, with_toolkit: bool) -> dict[str, str]:
    """The driver stays whether or not it is pinned: new libraries would not work with the loaded module."""
    holdable = installed.holdable
    frozen = (
        each
        for each in installed.packages
        if each in holdable or each.is_follower or (with_toolkit and each.name in TOOLKIT_PACKAGES)
    )
    return {**installed.pin, **{each.base_name: each.version for each in frozen}}


def review_updates(changes: Sequence[PackageChange]) -> None:
    moving = (Package(each.name, each.after or each.before or "") for each in changes if each.before != each.after)
    # A new kernel's own precompiled module is added beside the others, and changes none.
    added = {each.name for each in changes if each.before is None and _PRECOMPILED.match(each.name)}
    parts = (each for each in moving if each.is_module or each.is_library or each.is_fabric_manager)
    if strays := [each.name for each in parts if each.name not in added]:
        raise Refused(f"The updates would change the driver's packages: {listed(strays)}.")


def lacks_module(host: Host, system: System) -> bool:
    return needs_module_on_disk(host, system) and host.driver.library not in (None, system.next_boot.module)


def plan_module(host: Host, system: System, offers: Sequence[Package], toolchain: Toolchain, *, dkms: bool) -> Module:
    """For the kernel that boots next. `dkms` says that DKMS has the driver's source. Raises Refused with the cause."""
    kernel, target = system.next_boot, system.driver
    needs: dict[str, str | None]
    if dkms:
        if problem := secure_boot_problem(toolchain):
            raise Refused(problem)
        try:
            needs = headers_for(system, [kernel], offers)
        except Refused:
            raise Refused("The repositories have no headers for it.") from None
        needs.update(tools_for(system, [kernel], system.flavour or "proprietary", offers))
    elif target and target.source == SOURCE:
        only_next = replace(system, running=kernel)
        if lacking := missing_modules(only_next, target, offers):
            raise Refused(f"Ubuntu's archive has no {listed(lacking)} for it. Move to a later driver first.")
        packages = module_packages(only_next, target, offers)
        needs = {each.name: each.version for each in packages if each.name.endswith(kernel.release)}
    elif system.installed.module and (own := _PRECOMPILED.match(system.installed.module.name)):
        needs = _precompiled(own[1], kernel.release, offers)
    else:
        raise Refused(f"DKMS has no source of driver {host.driver.library} to build one from.")
    return Module(kernel.release, needs)


def _precompiled(stem: str, release: str, offers: Sequence[Package]) -> dict[str, str | None]:
    for offer in offers:
        if (named := _PRECOMPILED.match(offer.name)) and named[1] == stem and named[2] == release.partition(".el")[0]:
            return {offer.name: None}
    raise Refused(f"NVIDIA's repository has no precompiled {stem} for it yet. That can take some days.")


def no_module(host: Host, release: str, why: object, *, is_installed: bool) -> str:
    fate = "so the host is not rebooted into it" if is_installed else "so the host stays on the kernel that it has"
    if isinstance(why, Unready):
        return f"Kernel {release} cannot be made ready to boot, {fate}. {why}"
    return f"Kernel {release} can get no module for driver {host.driver.library}, {fate}. {why}"


def plan_updates(host: Host, update: Update, boots: str | None, *, may_reboot: bool) -> Plan:
    """`boots` is the kernel that these steps make the next one."""
    steps, reboots, changes = [], [], update.changes
    if kernel := update.kernel:
        steps.append(Step(RESOURCE, KERNEL, f"install {kernel.release}", "host"))
    if module := update.module:
        needs = f", with {listed(module.needs)}" * bool(module.needs)
        gets = [f"a module for driver {host.driver.library}"] * module.is_for_driver
        gets += [f"the modules {listed(module.others)}"] * bool(module.others)
        if gets or not kernel:
            summary = f"give {module.release} {' and '.join(gets) or 'an initramfs'}{needs}"
            steps.append(Step(RESOURCE, KERNEL, summary, "host"))
    if update.default:
        steps.append(Step(RESOURCE, KERNEL, f"make {update.default} the boot loader's default", "host"))
    steps += [Step(RESOURCE, change.name, _summary(change), "host") for change in changes]
    if not steps:
        return Plan()
    if boots:
        reboots.append(kernel_reboot(boots, staged=False))
    elif changes and may_reboot:
        reboots.append(RebootNeed("updates", "any update that asks for one", staged=False))
    busy = host.busy_reasons()
    return Plan(
        steps=(replace(steps[0], action=update), *steps[1:]),
        reboots=tuple(reboots),
        deferrals=(f"Updates need an idle host, and {'; '.join(busy)}.",) if busy else (),
        differences=tuple(Difference(each.name, each.before or "absent", each.after or "absent") for each in changes),
    )


def kernel_reboot(release: str, *, staged: bool) -> RebootNeed:
    return RebootNeed(f"kernel {release}", f"kernel {release}", staged)


def _summary(change: PackageChange) -> str:
    if change.before and change.after:
        return f"update from {change.before} to {change.after}" if change.before != change.after else "configure it"
    return f"install {change.after}" if change.after else f"remove {change.before}, which an update replaces"
