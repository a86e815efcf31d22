"""Every gpu_* variable. The roles' argument specs and READMEs, the reference and the spelling check come from here."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

from ._benchmark.model import wanted as benchmark
from ._drain.model.wanted import METHODS
from ._engine.model.hold import parse_hold
from ._host.model.deadline import parse_deadline
from ._host.model.errors import Refused
from ._host.model.host import BACKENDS, DEFAULT_TIMEOUT, PLATFORMS
from ._host.model.selector import parse_selector
from ._host.model.values import choice, environment, is_unset, is_word, items, shown, switch, whole_number
from ._packages.model import DEFAULT_LOCK_TIMEOUT
from ._resources.driver.model import wanted as driver
from ._resources.mig.model import parse_layout
from ._resources.settings.model import parse_settings

# Values as the operator wrote them, by name without "gpu_".
Declared = Mapping[str, Any]
TAGS = ("driver", "ecc", "mig", "settings", "stack", "workloads")
REMEMBERED_CHANGES = 10


def is_whole_run(tags: Collection[str]) -> bool:
    """It may leave out `stack`: playbooks and stored changes that name only the other five mean all of a host."""
    return set(tags) >= set(TAGS) - {"stack"}


class ValueType(NamedTuple):
    title: str
    # The narrowest of Ansible's types that takes every documented spelling. Its `bool` refuses "Disabled".
    spec_type: str
    # The default passes the value on, to the parser of the resource that reads it with its siblings.
    parse: Callable[[Any, str], Any] = lambda value, _name: value
    choices: Collection[str] = ()


class Variable(NamedTuple):
    name: str
    kind: ValueType
    help: str
    default: object = None
    secret: bool = False
    # The variable without which this one has no effect.
    needs: str | None = None
    # It has no bearing on what is done to a host, so it may differ between an approved plan and its run.
    harmless: bool = False


def _one_of(choices: Collection[str]) -> ValueType:
    return ValueType("choice", "str", lambda value, name: choice(value, name, choices), choices)


def _number(lowest: int, highest: int, title: str = "number") -> ValueType:
    return ValueType(title, "int", lambda value, name: whole_number(value, name, lowest, highest))


def _seconds(lowest: int, highest: int) -> ValueType:
    return _number(lowest, highest, "seconds")


def _address(value: object, name: str) -> str:
    try:
        return str(ipaddress.ip_address(str(value).strip()))
    except ValueError:
        raise Refused(f"{name} is {shown(value)}. Use an IP address, such as 10.0.0.5.") from None


def _share(value: object, name: str) -> str:
    text = "".join(str(value).split())
    if not re.fullmatch(r"[1-9][0-9]{0,5}|([1-9][0-9]?|100)%", text):
        raise Refused(f"{name} is {shown(value)}. Use a number of hosts, such as 4, or a share, such as 25%.")
    return text


def _domain(value: object, name: str) -> str:
    text = str(value).strip()
    if not (is_word(value) and text.isprintable() and len(text) <= 200) or text.startswith(("[", "{")):
        raise Refused(f'{name} is {shown(value)}. Use the name of one rack, partition or pool, such as "rack-7".')
    return text


def _checks(value: object, name: str) -> list[str]:
    from ._health.model.names import CHECKS  # Every import costs every host at every run, and few runs need this one.

    return [choice(check, name, (*CHECKS, "modules", "peers")) for check in items(value, name)]


def _signals(value: object, name: str) -> list[str]:
    return [choice(signal, name, ("drift", "warning", "reboot_required", "held")) for signal in items(value, name)]


def _absolute_path(value: object, name: str) -> str:
    path = str(value).strip()
    if not (isinstance(value, str) and path.startswith("/") and path.isprintable()):
        raise Refused(f"{name} is {shown(value)}. Use an absolute path, which starts with a slash.")
    return path.rstrip("/") or "/"


def _kernel_release(value: object, name: str) -> str:
    if not re.fullmatch(r"[1-9][0-9]*\.[0-9]+\.[0-9]+[-+][A-Za-z0-9_.+-]{1,60}", release := str(value).strip()):
        raise Refused(f"{name} is {shown(value)}. Use a release as `uname -r` prints it, such as 6.8.0-101-generic.")
    return release


def _release(pattern: str, advice: str, *, highest_minor: int, may_be_false: bool = True) -> ValueType:
    """YAML reads 12.10 as the number 12.1, so a number is taken only where no later version could be meant.

    It may be written as the packages have it: with an epoch, or as the 13-0 of their names.
    """

    def parse(value: object, name: str) -> str | bool:
        text = str(value).strip().lower()
        if may_be_false and text in ("false", "no", "off"):
            return False
        text = re.sub(r"^([0-9]+)-", r"\1.", re.sub(r"^(v|[0-9]:)", "", text))
        if not re.fullmatch(pattern, text):
            raise Refused(f"{name} is {shown(value)}. Use {advice}.")
        if isinstance(value, float) and 0 < int(text.partition(".")[2]) * 10 <= highest_minor:
            raise Refused(f"{name} is the number {text}, which is also how YAML reads {text}0. Put it in quotes.")
        return text

    return ValueType("version", "str", parse)


def _needing(other: str, *rows: Variable) -> tuple[Variable, ...]:
    return tuple(row._replace(needs=row.needs or other) for row in rows)


SWITCH, GPUS = ValueType("switch", "str", switch), ValueType("GPUs", "raw", parse_selector)
TEXT, NUMBER, PERCENT = ValueType("text", "str"), ValueType("number", "int"), ValueType("percentage", "str")
LIST, MAPPING, PATH = ValueType("list", "list"), ValueType("mapping", "dict"), ValueType("path", "path")
PLATFORM, IN_SETUP = _one_of(PLATFORMS), "Unset means true in its role, and leaves it alone in a playbook."
ON_HOST = ValueType("path", "str", _absolute_path)
_NEXT = r"(\.(0|[1-9][0-9]?))"
# The rest of a version that may be cut short, or have its package's revision.
_MORE, _TOOLKIT = f"({_NEXT}?|{_NEXT}{{2}}(-[0-9]+)?)", f"[1-9][0-9]{_NEXT}"
_CUDA = _release(_TOOLKIT, 'two numbers, such as "13.0". It gets the newest update', highest_minor=19)
_NCCL = _release(
    rf"[2-9]{_MORE}(\+cuda{_TOOLKIT})?", 'a version such as "2.28.3", or its start, such as "2.28"', highest_minor=99
)
_DCGM = _release(
    f"[34]{_MORE}", 'a version such as "4.6.1", or its start, such as "4.6"', highest_minor=19, may_be_false=False
)
V = Variable

# A run with --tags passes over the groups that are named after the other tags.
GROUPS: dict[str, tuple[Variable, ...]] = {
    "driver": (
        V("driver_version", TEXT, "An exact version, a branch, or `installed` to freeze what is there. Quote it."),
        V("driver_state", _one_of(driver.STATES), "`absent` removes the driver and its pin."),
        V("driver_allow_downgrade", SWITCH, "Allows a version that is lower than the installed one.", False),
        V("driver_source", _one_of(driver.SOURCES), "Whose packages to use. Unset keeps the host's source."),
        V("driver_kernel_module", _one_of(driver.FLAVOURS), "Unset chooses by the GPUs, or keeps what the host has."),
        V("driver_module_options", MAPPING, "Kernel module parameters. An empty mapping removes those set before."),
        V(
            "driver_fabric_timeout",
            _number(1, driver.LONGEST_TIMEOUT),
            "Seconds to wait for the NVLink fabric.",
            driver.DEFAULT_FABRIC_TIMEOUT,
        ),
    ),
    "repository": (
        V("driver_repository_url", TEXT, "A mirror of NVIDIA's repository, added if the host lacks it.", secret=True),
        V("driver_repository_key_url", TEXT, "The mirror's key, if it is not beside the packages.", secret=True),
        V("driver_repository_key_fingerprint", TEXT, "The key's fingerprint. Unset means one of NVIDIA's keys."),
        V("driver_proxy", TEXT, "An HTTP proxy for downloading packages.", secret=True),
        V("driver_lock_timeout", NUMBER, "Seconds to wait for another package manager.", DEFAULT_LOCK_TIMEOUT),
    ),
    "ecc": (
        V("ecc_enabled", SWITCH, "Whether ECC is to be on."),
        V("ecc_gpus", GPUS, "The GPUs that `gpu_ecc_enabled` is for.", "all", needs="ecc_enabled"),
    ),
    "mig": (
        V(
            "mig_layout",
            ValueType("entries", "raw", parse_layout),
            "The MIG mode and instances, as for the `mig` module.",
        ),
        V("mig_parted_file", PATH, "A mig-parted file on the controller, in place of `gpu_mig_layout`.", harmless=True),
        V("mig_parted_label", TEXT, "The label to take from that file.", needs="mig_parted_file"),
        V("mig_ignore_gpu_operator", SWITCH, "Change MIG although the Kubernetes GPU Operator runs there.", False),
    ),
    "settings": (
        V("settings", ValueType("entries", "raw", parse_settings), "The settings, as for the `settings` module."),
    ),
    "stack": (
        V("cuda_version", _CUDA, "The CUDA toolkit, such as `13.0`. False removes its pin and the login path."),
        V("nccl_version", _NCCL, "NCCL for that toolkit, such as `2.28.3` or `2.28`. False removes its pin."),
        V("dcgm_enabled", SWITCH, "Run DCGM, with the plugins that the driver needs. False stops and unpins ours."),
        V("dcgm_version", _DCGM, "Such as `4.6.1` or `4.6`. Unset keeps one that serves, or takes the newest."),
        V("rdma_enabled", SWITCH, "Give jobs RDMA's libraries, locked memory and GPUDirect. False removes our files."),
    ),
    "workloads": (
        V("environment_enabled", SWITCH, f"Keep an environment file for each device. False removes them. {IN_SETUP}"),
        V("containers_enabled", SWITCH, f"Give containers the GPUs. False stops keeping CDI current. {IN_SETUP}"),
        V("containers_runtimes", LIST, "Any of `docker`, `containerd` and `podman`. Unset means the installed one."),
        V("containers_toolkit_version", TEXT, "Such as `1.20.1`. Unset keeps the installed one, or takes the newest."),
        V("containers_remove_stale_cdi", SWITCH, "Remove stale copies of the CDI specification.", False),
        V("slurm_enabled", SWITCH, f"Describe the devices in `gres.conf`. False removes their lines. {IN_SETUP}"),
        V("slurm_gres_conf", PATH, "The file, which no other node may share. At first it is `/etc/slurm/gres.conf`."),
        V("slurm_types", MAPPING, "New names for types such as `h100` and `h100_3g.40gb`."),
        V("pytorch_environments", LIST, "Python environments whose PyTorch must be able to run on every GPU."),
    ),
    "consent": (
        V("allow_reboot", SWITCH, "Whether the host may be rebooted, once.", False),
        V("allow_reload", SWITCH, "Whether an idle GPU may be reset, and an idle host's module reloaded.", False),
        V("stop_services", LIST, "Services that may be stopped and started again when they block a change."),
    ),
    "reboot": (
        V("retry_reboot", SWITCH, "Allow another reboot for a change that an earlier one did not bring about.", False),
        V("reboot_timeout", _seconds(1, 86_400), "How long a reboot may take. Unset means 900, or 1800 on an XE9680."),
    ),
    "rollout": (
        V("batch_size", ValueType("share", "str", _share), "How many GPU hosts may be out of service at once.", "25%"),
        V(
            "max_unavailable",
            ValueType("share", "str", _share),
            "How many GPU hosts may be out of service in all, whoever took them out.",
        ),
        V(
            "failure_domain",
            ValueType("text", "str", _domain),
            "The host's rack, partition or pool.",
            needs="domain_batch_size",
        ),
        V("domain_batch_size", ValueType("share", "str", _share), "How many hosts of one domain may be out at once."),
        V("canary", SWITCH, "This host makes a change before all that are not canaries.", False),
        V("soak_seconds", _seconds(0, 14 * 86_400), "How long a canary must work well before the others start.", 0),
        V(
            "deadline",
            ValueType("time", "str", parse_deadline),
            "A time in ISO 8601, or seconds from the start. No host begins to change after it.",
        ),
        V("busy_timeout", _seconds(0, 14 * 86_400), "How long to wait for jobs. Unset means 0, or 3600 with a drain."),
        V("health_ignore", ValueType("list", "list", _checks), "Health checks whose failure is not to fail a host."),
        V("benchmark_gate", SWITCH, "Benchmark before and after a change, and fail the host if it got worse.", False),
        V("tasks_before", PATH, "A task file to run on a drained and idle host, before the steps of a change."),
        V("tasks_after", PATH, "A task file to run after those steps, before the health check and the resume."),
        V("rollback_on_failure", SWITCH, "Roll back a host whose change fails.", False),
        V(
            "rollback_changes",
            _number(1, REMEMBERED_CHANGES),
            "How many of a host's last changes a rollback undoes.",
            1,
        ),
        V("driver_allow_removal", SWITCH, "Allows a rollback to remove a driver that the change installed.", False),
        V("drain_keep", SWITCH, "A deferred host goes on draining, for a later run.", False, needs="drain_method"),
        V("hold", ValueType("text", "str", parse_hold), "A reason keeps the host out of service. `false` releases it."),
        V("accept_waive", SWITCH, "With `gpu_hold: false`, releases a host that has failed its acceptance.", False),
        V("report_dir", PATH, "The folder on the controller for the report files. Unset means none.", harmless=True),
    ),
    "playbooks": (
        V(
            "hosts",
            TEXT,
            "The hosts to run on, as an extra variable or under the import's `vars`.",
            "all",
            harmless=True,
        ),
        V(
            "approved_plan",
            ValueType("plan", "raw"),
            "A plan's `report.json`, or its fingerprints. Other steps or variables are refused.",
            harmless=True,
        ),
        V(
            "fail_on",
            ValueType("list", "list", _signals),
            "Any of `drift`, `warning`, `reboot_required` and `held`, to fail the run.",
            harmless=True,
        ),
        V(
            "export_dir",
            PATH,
            "The folder on the controller in which an audit writes what it found, as an inventory.",
            harmless=True,
        ),
        V(
            "snapshot_dir",
            PATH,
            "The folder on the controller in which an audit saves a snapshot of each host, for `gpu_preview`.",
            harmless=True,
        ),
        V("image_for", TEXT, "The instance type or GPU model for which a host without a GPU is to become an image."),
    ),
    "maintain": (
        V(
            "maintain_upgrade",
            _one_of(("none", "security", "all")),
            "The updates that `gpu_maintain` makes.",
            "none",
        ),
        V(
            "maintain_kernel",
            ValueType("text", "str", _kernel_release),
            "The kernel that `gpu_maintain` installs and boots, as `uname -r` prints it. Unset takes the newest.",
        ),
        V(
            "maintain_scheduler",
            SWITCH,
            "Whether Slurm, the kubelet and their like are updated too.",
            False,
        ),
        V("maintain_reboot", _one_of(("needed", "always")), "When `gpu_maintain` reboots a host.", "needed"),
    ),
    "monitor": (
        V("monitor_enabled", SWITCH, "Whether the host checks itself every five minutes. False removes that."),
        V(
            "monitor_textfile_dir",
            ON_HOST,
            "The folder of node_exporter's textfile collector, for the metrics. Unset means none are written.",
            needs="monitor_enabled",
        ),
    ),
    "drain": (
        V(
            "drain_method",
            _one_of(METHODS),
            "How a host is taken out of its scheduler. With `none` it knowingly is not.",
        ),
        *_needing(
            "drain_method",
            V("drain_node", TEXT, "The scheduler's name for the host. Unset tries its own and its inventory name."),
            V("drain_delegate", TEXT, "Where the scheduler's programs run: the controller for Kubernetes, if unset."),
            V("drain_become", SWITCH, "Whether `become` applies to them. Unset means yes, except on the controller."),
            V("drain_environment", MAPPING, "Environment variables for them, such as `SLURM_CONF`.", secret=True),
            V("drain_kubectl", LIST, "The program, or arguments such as `[k3s, kubectl]`.", "kubectl", secret=True),
            V(
                "drain_kubeconfig",
                PATH,
                "The absolute path of a kubeconfig, on the machine where kubectl runs.",
                harmless=True,
            ),
            V("drain_context", TEXT, "The context in that kubeconfig. Unset means its current one."),
            V("drain_evict", SWITCH, "Once the jobs have ended, evict the pods that a controller replaces.", False),
            V(
                "drain_command",
                LIST,
                "The arguments that drain `{node}`, for the `{reason}` that we give.",
                secret=True,
            ),
            V("drain_resume_command", LIST, "The arguments that resume the node.", secret=True),
            V(
                "drain_status_command",
                LIST,
                "The arguments that exit with 0 if it is drained, and 1 if in service.",
                secret=True,
            ),
            V("drain_status_pattern", TEXT, "A regular expression that matches the status of a drained node."),
            V("drain_owner_pattern", TEXT, "A regular expression that matches the status only if the drain is ours."),
            V("drain_jobs_command", LIST, "The arguments that print a line for each job on the node.", secret=True),
        ),
    ),
    "benchmark": (
        V("benchmark_gpus", GPUS, "The GPUs to measure.", "all"),
        *(
            V(f"benchmark_{name}", kind, text, benchmark.DEFAULTS[name])
            for name, kind, text in (
                ("baseline", _one_of(benchmark.BASELINE_MODES), "What is done with the baseline, except by the gate."),
                ("tolerance", PERCENT, "By how much a median may be slower than its baseline or like GPUs."),
                ("unsteadiness", PERCENT, "By how much samples may dip below their median."),
                ("samples", NUMBER, "How many samples the built-in workload takes of each metric."),
                ("warmup", NUMBER, "How many samples to drop from the start of each series."),
                ("floors", SWITCH, "Whether a GPU must reach a share of what its memory and its link can carry."),
                ("higher_is_better", SWITCH, "Set it to false if the command's samples are times."),
                ("command_timeout", NUMBER, "Seconds after which the command counts as failed."),
            )
        ),
        V("benchmark_command", LIST, "Arguments to run on each device, in place of the built-in work.", secret=True),
        V("benchmark_metric", TEXT, "The regular expression that finds the samples in the command's output."),
        V("benchmark_unit", TEXT, "The unit of the command's samples.", needs="benchmark_command"),
    ),
    "accept": (
        V("accept_pytorch", ON_HOST, "The Python environment whose PyTorch runs the burn and the all-reduces."),
        *_needing(
            "accept_pytorch",
            V("accept_backend", _one_of(("nccl", "gloo")), "`gloo` tests only TCP between hosts, with no GPU.", "nccl"),
            V(
                "accept_environment",
                ValueType("mapping", "dict", environment),
                "Variables such as `NCCL_IB_HCA`.",
                secret=True,
            ),
            V("accept_burn_seconds", _seconds(2, 86_400), "How long the GPUs multiply matrices.", 60),
            V("accept_message_mib", _number(1, 65_536), "The size of an all-reduce. Unset means up to 8192."),
            V("accept_port", _number(1024, 65_535), "The port at which hosts meet, on their private address.", 29_400),
            V("accept_timeout", _seconds(5, 86_400), "How long one all-reduce may take, with its start.", 300),
            V(
                "accept_tolerance",
                ValueType("percentage", "str", benchmark.percent),
                "How far these may lag behind others.",
                20,
            ),
        ),
        V(
            "accept_dcgm_level",
            _number(1, 4),
            "The level of `dcgmi diag`, from 1 to 4. Unset means that it is not run.",
        ),
    ),
    "platform": (
        V("platform", PLATFORM, "The platform, in place of the one that is detected."),
        V("required_platform", PLATFORM, "Refuse a host of any other platform."),
        V("instance_type", TEXT, "The instance type of a host that cannot tell its own, as on Lambda."),
        V("expected_gpus", _number(0, 64), "How many GPUs it should have, whatever its platform or record says."),
        V("private_ip", ValueType("address", "str", _address), "The private address, in place of the detected one."),
        V("platform_cloud_init_timeout", _seconds(0, 99_999), "How long to wait for cloud-init. 0 goes ahead.", 900),
    ),
    "access": (
        V("backend", _one_of(BACKENDS), "How to reach the GPUs.", "auto"),
        V("timeout", _seconds(1, 3600), "After how long one call to the driver is abandoned.", DEFAULT_TIMEOUT),
    ),
    # Each of these is for one role in an operator's own play. The playbooks do not read them.
    "roles": (
        V("mig_stage_only", SWITCH, "Make only the changes of mode that may need a reboot.", False),
        V("boot_restore_state", _one_of(driver.STATES), "`absent` removes the unit and its record.", "present"),
        V("drain_state", _one_of(("drained", "resumed")), "What the role is to arrive at.", "drained"),
        V("benchmark_enforce", SWITCH, "Whether a benchmark that does not pass fails the host.", True),
        V("lambda_require_private_ip", SWITCH, "Fail a host that has no private address.", False),
    ),
}
VARIABLES = {row.name: row for rows in GROUPS.values() for row in rows}


def value_of(declared: Declared, name: str) -> Any:
    """The parsed value or default, or None if there is neither. An empty choice of GPUs is left for its parser."""
    row, value = VARIABLES[name], declared.get(name)
    if value is None or (is_unset(value) and row.kind is not GPUS):
        value = row.default
    return None if value is None else row.kind.parse(value, f"gpu_{name}")


def prefixed(declared: Declared, prefix: str) -> dict[str, Any]:
    return {name.removeprefix(prefix): value for name, value in declared.items() if name.startswith(prefix)}
