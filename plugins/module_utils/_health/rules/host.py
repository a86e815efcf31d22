"""Checks of the host as a whole."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..._host.model.advice import DRIVER_POD, how_to_change_driver, is_ours_to_manage, mend_driver
from ..._host.model.driver_support import needs_reset_between_starts
from ..._host.model.gpu import Gpu, listed
from ..._host.model.host import GPU_OPERATOR, NVIDIA, Host
from ..._host.model.purpose import is_kept_for_guests, mismatch_of
from ..._resources.driver.plan.fabric import fabric_problem, is_rack_scale
from ..model.advice import BY_REBOOT, FOR_BREAKDOWN, POWER_CYCLE, REBOOT
from ..model.finding import HOST, Advice, Finding, FindingStatus

_SYSTEM_NOT_READY, _DRIVER_MISMATCH, _COMPAT_NOT_SUPPORTED = 802, 803, 804
_RENEW_FABRIC = Advice(
    "Run gpu_repair with gpu_allow_reload, which resets all GPUs in one command and then starts it.", "reset"
)


@dataclass(frozen=True)
class CudaProbe:
    """What came of initialising CUDA on some devices."""

    asked_for: int
    found: int = 0
    error: str | None = None
    code: int | None = None


def not_checked(check: str, why: str, advice: Advice) -> Finding:
    return Finding(check, HOST, "warning", f"The {check} check could not run: {why}.", *advice)


def check_count(host: Host) -> tuple[Finding, ...]:
    if host.platform.unsupported and not host.gpus:
        # WSL has NVIDIA GPUs that nothing here can vouch for.
        advice = Advice("This collection does not support that. Leave the host out of the inventory.", "configure")
        status: FindingStatus = "failure" if host.platform.image == "wsl" else "warning"
        return (Finding("gpu_count", HOST, status, host.platform.unsupported, *advice),)
    count = len(host.working_gpus)
    agreed = f"The PCI bus and the driver agree on {count}" if host.answers else f"The PCI bus has {count}"
    sentences = [f"{agreed} GPU{'s' * (count != 1)}.", *(_left_out(gpu) for gpu in host.gpus if gpu.set_aside)]
    if virtual := sum(device.is_virtual and device.vendor == NVIDIA for device in host.pci):
        sentences.append(f"The bus also has {virtual} virtual functions, for guests.")
    return tuple(_count_problems(host)) or (Finding("gpu_count", HOST, "pass", " ".join(sentences)),)


def _left_out(gpu: Gpu) -> str:
    return f"{gpu.label} is left out: {gpu.set_aside}."


def _count_problems(host: Host) -> Iterator[Finding]:
    count, expected = len(host.gpus), host.platform.expected_gpus
    if expected and count < expected:
        message = f"The PCI bus has {count} NVIDIA GPUs, and the host should have {expected}."
        advice = f"{POWER_CYCLE.text} If GPUs were removed on purpose, set gpu_expected_gpus."
        yield Finding("gpu_count", HOST, "failure", message, advice, POWER_CYCLE.remedy)
    elif expected and len(host.working_gpus) > expected:
        message = f"The PCI bus has {count} NVIDIA GPUs, and the host should have {expected}."
        yield Finding(
            "gpu_count", HOST, "warning", message, "Check that the platform is recognised rightly.", "configure"
        )
    unserved = {each.address for each in host.pci if not is_kept_for_guests(each) and mismatch_of(each, host.driver)}
    other_driver = Advice(f"Change to a driver that serves every GPU, {how_to_change_driver(host)}.", "configure")
    answering = sum(gpu.error is None for gpu in host.gpus)
    for gpu in (each for each in host.gpus if each.error and host.answers):
        is_unserved = gpu.pci_address in unserved
        if not gpu.set_aside:
            message = (
                f"The PCI bus has {count} GPUs and the driver answers for {answering}, "
                f"not for {gpu.pci_address}: {gpu.error}."
            )
            cure = other_driver if is_unserved else FOR_BREAKDOWN.get(gpu.error or "", POWER_CYCLE)
            yield Finding("gpu_count", gpu.label, "failure", message, *cure)
        elif is_unserved:
            yield Finding("gpu_count", gpu.label, "warning", _left_out(gpu), *other_driver)


def driver_advice(host: Host) -> Advice:
    """For a driver that does not answer."""
    driver = host.driver
    if driver.status == "unreadable" and driver.is_foreign and host.means.nvidia_smi:
        return Advice("Check again as root.", "configure")
    if driver.status == "unreadable" and driver.library:
        # Beside a driver that is not from packages, that one would bring a second set of libraries.
        package = " On Ubuntu it is in the driver's nvidia-utils package." * is_ours_to_manage(host)
        return Advice(f"Check again as root, with nvidia-smi installed.{package}", "configure")
    return REBOOT if driver.awaits_reboot or driver.status == "unresponsive" else Advice(mend_driver(host), "configure")


def check_driver(host: Host, boot_problems: Sequence[str]) -> Finding:
    driver = host.driver
    if not host.answers:
        return Finding("driver", HOST, "failure", f"The GPUs cannot be used: {driver.error}.", *driver_advice(host))
    if not boot_problems and driver.loaded and driver.on_disk not in (None, driver.loaded):
        boot_problems = [f"Driver {driver.loaded} is loaded, but the next boot loads {driver.on_disk}."]
    if boot_problems:
        advice = "Do not reboot the host until that is mended."
        return Finding("driver", HOST, "warning", " ".join(boot_problems), advice, "configure")
    version = f" on {driver.loaded}" if driver.loaded else ""
    return Finding("driver", HOST, "pass", f"The kernel module and the library agree{version}.")


def check_fabric(host: Host, starts: int = 0) -> Finding:
    """`starts` are Fabric Manager's, on GPUs that must be reset between two."""
    fabric, expected = host.fabric, host.platform.expected_nvswitches
    if problem := fabric_problem(host):
        return Finding("fabric", HOST, "failure", problem, *_fabric_advice(host))
    if starts > 1:  # Somebody may have reset the GPUs in between, which leaves no trace.
        message = (
            f"Fabric Manager has started {starts} times. Unless all GPUs were reset before the last time, "
            "NCCL cannot use NVLink multicast."
        )
        advice = f"If they were not, stop Fabric Manager when the host is idle. {_RENEW_FABRIC.text}"
        return Finding("fabric", HOST, "warning", message, advice, _RENEW_FABRIC.remedy)
    if expected and fabric.nvswitches < expected:
        message = f"The host shows {fabric.nvswitches} NVSwitches, and this kind of host has {expected}."
        return Finding("fabric", HOST, "warning", message, *POWER_CYCLE)
    ready = fabric.required or is_rack_scale(host)
    return Finding("fabric", HOST, "pass", "The fabric is ready." if ready else "There is no NVSwitch.")


def _fabric_advice(host: Host) -> Advice:
    if not host.answers:
        return driver_advice(host)
    if host.fabric.required:
        return REBOOT if host.fabric.manager_active and not host.fabric.needs_reset else _start_fabric(host)
    if is_rack_scale(host):
        return Advice("The rack's switch trays run the fabric. Check them, and this host's partition.", "configure")
    return Advice("The fabric is run outside this guest. Replace the instance.", "replace")


def _start_fabric(host: Host) -> Advice:
    if host.driver.source == GPU_OPERATOR:
        return Advice(f"It runs in {DRIVER_POD}, which a reboot starts anew. {BY_REBOOT}", "reboot")
    is_installed = host.fabric.manager_version == host.driver.loaded
    if not host.means.has_systemd:  # gpu_repair has no unit to start.
        text = "Start `nv-fabricmanager` of the driver's version, and read /var/log/fabricmanager.log if it ends."
        if needs_reset_between_starts(host.pci):
            text += " If it has run since the driver was loaded, first reset all GPUs in one command."
    elif is_installed and host.fabric.needs_reset:
        return _RENEW_FABRIC
    elif is_installed and not host.fabric.missing_modules:
        text = "gpu_repair starts it again. If it ends once more, read `journalctl -u nvidia-fabricmanager`."
    elif is_ours_to_manage(host):
        text = (
            "Run gpu_setup with gpu_driver_version set, which installs and starts the matching Fabric Manager, "
            "or read `journalctl -u nvidia-fabricmanager`."
        )
    else:
        text = "Install the driver's Fabric Manager and all that it needs. gpu_repair with gpu_allow_reload starts it."
    return Advice(text, "configure")


def devices_to_probe(host: Host) -> tuple[str, ...]:
    """The whole GPUs or, failing those, one MIG device: before R570, a MIG device hides every other device."""
    whole = tuple(gpu.uuid for gpu in host.working_gpus if gpu.uuid and not gpu.error and not gpu.mig.current)
    return whole or tuple(device.uuid for gpu in host.working_gpus for device in gpu.mig_devices if device.uuid)[:1]


def check_cuda(host: Host, probe: CudaProbe) -> Finding:
    if probe.error:
        advice = _cuda_advice(host, probe.code)
        return Finding("cuda", HOST, "failure", f"CUDA does not initialise: {probe.error}", *advice)
    if probe.found < probe.asked_for:
        message = f"CUDA finds {probe.found} of the {probe.asked_for} devices that the driver lists."
        return Finding("cuda", HOST, "failure", message, *_cuda_advice(host, None))
    return Finding("cuda", HOST, "pass", "CUDA initialises.")


def _cuda_advice(host: Host, code: int | None) -> Advice:
    if code == _SYSTEM_NOT_READY:
        return Advice(f"The NVLink fabric is not ready, although nvidia-smi works. {REBOOT.text}", "reboot")
    if code == _DRIVER_MISMATCH:
        return Advice(f"libcuda and the loaded module differ in version. {mend_driver(host)}", "configure")
    if code == _COMPAT_NOT_SUPPORTED:
        text = "A cuda-compat package hides the driver's own libcuda. Remove it, or take it off the loader's path."
        return Advice(text, "configure")
    module = "`modprobe nvidia_uvm` works" if host.driver.on_disk else "the module nvidia_uvm is loaded"
    return Advice(f"Check that the driver's CUDA library is installed and {module}. {BY_REBOOT}", "reboot")


def check_mig(host: Host, *, is_ours: bool = True) -> tuple[Finding, ...]:
    """A warning only, since a scheduler may create instances on demand."""
    text = "Give it profiles in gpu_mig_layout, or turn MIG off, unless a scheduler creates its instances."
    advice = Advice(
        text if is_ours else "Give it instances, or turn MIG off, through the program that manages MIG here.",
        "configure",
    )
    found = tuple(
        Finding("mig", gpu.label, "warning", f"{gpu.label} has MIG on and no instances, so it runs nothing.", *advice)
        for gpu in host.working_gpus
        if gpu.mig.current and not gpu.mig_devices
    )
    partitioned = listed(gpu.label for gpu in host.working_gpus if gpu.mig.current)
    message = f"MIG has instances on {partitioned}." if partitioned else "MIG is off."
    return found or (Finding("mig", HOST, "pass", message),)
