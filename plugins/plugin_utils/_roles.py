"""Each role's variables and description. Its argument spec and README are written from here."""

from __future__ import annotations

from typing import NamedTuple

from ..module_utils._variables import GROUPS, TAGS

# Every role that looks at the GPUs must know how many there should be.
EXPECTATIONS = ("expected_gpus", "platform", "instance_type")


class Role(NamedTuple):
    summary: str
    description: str
    # Groups of the table, and single variables.
    reads: tuple[str, ...]
    # The module whose options the variables are, once they have lost the prefix.
    module: str | None = None
    prefix: str = ""
    # With this variable unset, the role does nothing.
    needs: str | None = None
    not_options: tuple[str, ...] = ("mig_parted_file", "mig_parted_label")

    @property
    def variables(self) -> list[str]:
        names = [name for each in self.reads for name in ([row.name for row in GROUPS.get(each, ())] or [each])]
        return list(dict.fromkeys([*names, *EXPECTATIONS * ("access" in self.reads)]))


def _handover(summary: str, description: str, *reads: str) -> Role:
    description += " It installs the boot restore too, which rewrites the files at every boot."
    return Role(summary, description, (*reads, "access"), "handover", "driver_")


_ALL = (*TAGS, "repository", "consent", "reboot", "rollout", "drain", "benchmark", "platform", "access")
_LAYOUT = ("mig_layout", "mig_parted_file", "mig_parted_label")
_KEEP = "Follow it with the `gpu_boot_restore` role to keep the result across reboots."
_GATE = (
    "It changes nothing on a host that an operator holds, or whose maintenance is unfinished. A step that would "
    "interrupt a scheduler's node needs the node drained and without a job, as the `gpu_drain` role leaves it."
)
_PLATFORM = "It runs the `gpu_platform` role, which waits for cloud-init and compares the GPUs with what is expected."

ROLES = {
    "gpu_aws": Role(
        "Check an EC2 instance and adopt a Deep Learning AMI's driver",
        f"{_PLATFORM} It refuses g4ad, g6f and gr6f, and a driver that is too old for the type. With "
        "`gpu_driver_version: installed` it pins the driver of a Deep Learning AMI. With `tasks_from: clocks` it turns "
        "persistence mode on, sets the application clocks that the EC2 guide gives, and restores both at boot.",
        ("driver_version",),
    ),
    "gpu_benchmark": Role(
        "Prove that the GPUs are as fast as before",
        "It registers what the `benchmark` module returns as `gpu_benchmark_result`. A busy GPU fails the host.",
        ("benchmark_enforce", "benchmark", "access"),
    ),
    "gpu_boot_restore": Role(
        "Bring the MIG layout and settings back at every boot",
        "It records what the GPUs have of the wanted state, and registers `gpu_boot_restore_result`.",
        ("boot_restore_state", *_LAYOUT, "settings", "access"),
        "boot_restore",
        "boot_restore_",
    ),
    "gpu_containers": _handover(
        "Give containers the GPUs",
        "It installs the NVIDIA Container Toolkit, configures the runtimes, keeps the CDI specification current, and "
        f"registers `gpu_containers_result`. {_GATE}",
        *(row.name for row in GROUPS["workloads"] if row.name.startswith("containers_")),
        *("allow_reload", "repository", "drain"),
    ),
    "gpu_drain": Role(
        "Drain a host in its scheduler, or resume it",
        "`drained` keeps new jobs off the node and waits for the running ones. It never ends a job. Past "
        "`gpu_busy_timeout` it fails with the status `deferred`, and the node stays drained. `resumed` ends only "
        "that drain. The node goes back if nothing else keeps it out, it passes the health check, and its scheduler "
        "has heard from it. A host that is not healthy fails, and stays out. It registers `gpu_drain_result`, "
        "with `node`, `drained_by` (`us`, `others` or null) and `steps`.",
        ("drain_state", "drain", "busy_timeout", "health_ignore", "access"),
    ),
    "gpu_driver": Role(
        "Install, change and pin the NVIDIA driver",
        "It registers `gpu_driver_result`, and never reboots. Follow it with the `gpu_reboot` role, and run it again "
        f"after a reboot to verify the driver. {_GATE}",
        ("driver", "repository", "consent", "drain", "access"),
        "driver",
        "driver_",
    ),
    "gpu_ecc": Role(
        "Turn ECC on or off",
        "It stages the mode, and registers `gpu_ecc_result`. Follow it with the `gpu_reboot` role.",
        ("ecc", "access"),
        *("ecc", "ecc_", "ecc_enabled"),
    ),
    "gpu_environment": _handover(
        "Write an environment file for each usable device",
        "It registers `gpu_environment_result`, whose `environment_files` lists the files.",
        "environment_enabled",
    ),
    "gpu_health": Role(
        "Check that the GPUs are fit for work",
        "It registers `gpu_health_result`, and fails the host if a check fails. Warnings do not fail it.",
        ("access",),
        "health_info",
    ),
    "gpu_lambda": Role(
        "Check a Lambda Cloud instance and find its private address",
        f"{_PLATFORM} It sets `gpu_lambda_private_ip` from the instance's routes or else from the inventory. That is "
        "empty if neither knows.",
        ("lambda_require_private_ip",),
    ),
    "gpu_mig": Role(
        "Set the MIG mode and instances",
        f"It registers `gpu_mig_result`. {_KEEP} {_GATE}",
        ("mig", "mig_stage_only", "consent", "drain", "access"),
        *("mig", "mig_", "mig_layout"),
    ),
    "gpu_plan": Role(
        "Plan all that a GPU host needs",
        "It changes nothing, and registers what `plan_info` returns as `gpu_plan_result`. Of the hosts whose plan is "
        "refused, it fails only one that should have GPUs and has none.",
        (*_ALL, "monitor"),
    ),
    "gpu_platform": Role(
        "Check a host against what its platform should have",
        "It changes nothing. It waits for cloud-init, sets `ansible_facts.nvidia`, and plans as `gpu_plan` does. It "
        "warns of missing GPUs and switches, and fails a host whose plan is refused.",
        ("platform", "access"),
        "gpu_facts",
        not_options=("required_platform", "platform_cloud_init_timeout"),
    ),
    "gpu_reboot": Role(
        "Reboot once, if a wanted change waits for it",
        "It reboots only with `gpu_allow_reboot`, with idle GPUs, and if the driver will load afterwards. It "
        f"resumes no node, and registers `gpu_reboot_result`, with `rebooted`. {_GATE}",
        _ALL,
    ),
    "gpu_settings": Role(
        "Set persistence mode, power limit, clocks and compute mode",
        f"It registers `gpu_settings_result`. {_KEEP} {_GATE}",
        ("settings", "drain", "access"),
        *("settings", "", "settings"),
    ),
    "gpu_slurm": _handover(
        "Describe the devices in Slurm's gres.conf",
        "It registers `gpu_slurm_result`, whose `gres` is the node's `Gres=` value. It restarts no daemon.",
        *("slurm_enabled", "slurm_gres_conf", "slurm_types"),
    ),
    "gpu_stack": Role(
        "Install and pin what jobs need above the driver",
        f"It installs what suits the driver that the host has, and registers `gpu_stack_result`. {_GATE}",
        ("stack", "allow_reload", "repository", "drain", "access"),
        *("stack", "driver_"),
    ),
    "gpu_xe9680": Role(
        "Wait for a PowerEdge XE9680 and check its GPUs and switches",
        f"It waits until the server answers, so put it in a play that does not gather facts first. {_PLATFORM} It "
        "refuses MI300X, Gaudi, and a new driver older than 525.85.12 on H100. "
        "`ansible_facts.nvidia.platform.expected_model` is the variant.",
        ("reboot_timeout",),
    ),
}
