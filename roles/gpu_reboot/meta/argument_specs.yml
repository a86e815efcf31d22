---
# scripts/reference.py writes this file.
argument_specs:
  main:
    short_description: Reboot once, if a wanted change waits for it
    description: It reboots only with C(gpu_allow_reboot), with idle GPUs, and if the driver will load afterwards.
      It resumes no node, and registers C(gpu_reboot_result), with C(rebooted). It changes nothing on a host that
      an operator holds, or whose maintenance is unfinished. A step that would interrupt a scheduler's node needs
      the node drained and without a job, as the C(gpu_drain) role leaves it.
    options:
      gpu_driver_version:
        description:
          - An exact version, a branch, or C(installed) to freeze what is there. Quote it.
        type: str
      gpu_driver_state:
        description:
          - C(absent) removes the driver and its pin. One of C(present), C(absent).
        type: str
      gpu_driver_allow_downgrade:
        description:
          - Allows a version that is lower than the installed one.
          - A switch, such as C(true), C(off) or C(Disabled).
          - Unset means C(false).
        type: str
      gpu_driver_source:
        description:
          - Whose packages to use. Unset keeps the host's source. One of C(nvidia), C(ubuntu), C(lambda), C(debian).
        type: str
      gpu_driver_kernel_module:
        description:
          - Unset chooses by the GPUs, or keeps what the host has. One of C(open), C(proprietary).
        type: str
      gpu_driver_module_options:
        description:
          - Kernel module parameters. An empty mapping removes those set before.
        type: dict
      gpu_driver_fabric_timeout:
        description:
          - Seconds to wait for the NVLink fabric.
          - Unset means C(300).
        type: int
      gpu_ecc_enabled:
        description:
          - Whether ECC is to be on.
          - A switch, such as C(true), C(off) or C(Disabled).
        type: str
      gpu_ecc_gpus:
        description:
          - The GPUs that C(gpu_ecc_enabled) is for. It needs C(gpu_ecc_enabled).
          - Unset means C(all).
        type: raw
      gpu_mig_layout:
        description:
          - The MIG mode and instances, as for the C(mig) module.
        type: raw
      gpu_mig_parted_file:
        description:
          - A mig-parted file on the controller, in place of C(gpu_mig_layout).
        type: path
      gpu_mig_parted_label:
        description:
          - The label to take from that file. It needs C(gpu_mig_parted_file).
        type: str
      gpu_mig_ignore_gpu_operator:
        description:
          - Change MIG although the Kubernetes GPU Operator runs there.
          - A switch, such as C(true), C(off) or C(Disabled).
          - Unset means C(false).
        type: str
      gpu_settings:
        description:
          - The settings, as for the C(settings) module.
        type: raw
      gpu_cuda_version:
        description:
          - The CUDA toolkit, such as C(13.0). False removes its pin and the login path.
        type: str
      gpu_nccl_version:
        description:
          - NCCL for that toolkit, such as C(2.28.3) or C(2.28). False removes its pin.
        type: str
      gpu_dcgm_enabled:
        description:
          - Run DCGM, with the plugins that the driver needs. False stops and unpins ours.
          - A switch, such as C(true), C(off) or C(Disabled).
        type: str
      gpu_dcgm_version:
        description:
          - Such as C(4.6.1) or C(4.6). Unset keeps one that serves, or takes the newest.
        type: str
      gpu_rdma_enabled:
        description:
          - Give jobs RDMA's libraries, locked memory and GPUDirect. False removes our files.
          - A switch, such as C(true), C(off) or C(Disabled).
        type: str
      gpu_environment_enabled:
        description:
          - Keep an environment file for each device. False removes them. Unset means true in its role, and leaves
            it alone in a playbook.
          - A switch, such as C(true), C(off) or C(Disabled).
        type: str
      gpu_containers_enabled:
        description:
          - Give containers the GPUs. False stops keeping CDI current. Unset means true in its role, and leaves
            it alone in a playbook.
          - A switch, such as C(true), C(off) or C(Disabled).
        type: str
      gpu_containers_runtimes:
        description:
          - Any of C(docker), C(containerd) and C(podman). Unset means the installed one.
        type: list
        elements: raw
      gpu_containers_toolkit_version:
        description:
          - Such as C(1.20.1). Unset keeps the installed one, or takes the newest.
        type: str
      gpu_containers_remove_stale_cdi:
        description:
          - Remove stale copies of the CDI specification.
          - A switch, such as C(true), C(off) or C(Disabled).
          - Unset means C(false).
        type: str
      gpu_slurm_enabled:
        description:
          - Describe the devices in C(gres.conf). False removes their lines. Unset means true in its role, and leaves
            it alone in a playbook.
          - A switch, such as C(true), C(off) or C(Disabled).
        type: str
      gpu_slurm_gres_conf:
        description:
          - The file, which no other node may share. At first it is C(/etc/slurm/gres.conf).
        type: path
      gpu_slurm_types:
        description:
          - New names for types such as C(h100) and C(h100_3g.40gb).
        type: dict
      gpu_pytorch_environments:
        description:
          - Python environments whose PyTorch must be able to run on every GPU.
        type: list
        elements: raw
      gpu_driver_repository_url:
        description:
          - A mirror of NVIDIA's repository, added if the host lacks it. It is kept out of logs.
        type: str
        no_log: true
      gpu_driver_repository_key_url:
        description:
          - The mirror's key, if it is not beside the packages. It is kept out of logs.
        type: str
        no_log: true
      gpu_driver_repository_key_fingerprint:
        description:
          - The key's fingerprint. Unset means one of NVIDIA's keys.
        type: str
      gpu_driver_proxy:
        description:
          - An HTTP proxy for downloading packages. It is kept out of logs.
        type: str
        no_log: true
      gpu_driver_lock_timeout:
        description:
          - Seconds to wait for another package manager.
          - Unset means C(600).
        type: int
      gpu_allow_reboot:
        description:
          - Whether the host may be rebooted, once.
          - A switch, such as C(true), C(off) or C(Disabled).
          - Unset means C(false).
        type: str
      gpu_allow_reload:
        description:
          - Whether an idle GPU may be reset, and an idle host's module reloaded.
          - A switch, such as C(true), C(off) or C(Disabled).
          - Unset means C(false).
        type: str
      gpu_stop_services:
        description:
          - Services that may be stopped and started again when they block a change.
        type: list
        elements: raw
      gpu_retry_reboot:
        description:
          - Allow another reboot for a change that an earlier one did not bring about.
          - A switch, such as C(true), C(off) or C(Disabled).
          - Unset means C(false).
        type: str
      gpu_reboot_timeout:
        description:
          - How long a reboot may take. Unset means 900, or 1800 on an XE9680.
        type: int
      gpu_batch_size:
        description:
          - How many GPU hosts may be out of service at once.
          - Unset means C(25%).
        type: str
      gpu_max_unavailable:
        description:
          - How many GPU hosts may be out of service in all, whoever took them out.
        type: str
      gpu_failure_domain:
        description:
          - The host's rack, partition or pool. It needs C(gpu_domain_batch_size).
        type: str
      gpu_domain_batch_size:
        description:
          - How many hosts of one domain may be out at once.
        type: str
      gpu_canary:
        description:
          - This host makes a change before all that are not canaries.
          - A switch, such as C(true), C(off) or C(Disabled).
          - Unset means C(false).
        type: str
      gpu_soak_seconds:
        description:
          - How long a canary must work well before the others start.
          - Unset means C(0).
        type: int
      gpu_deadline:
        description:
          - A time in ISO 8601, or seconds from the start. No host begins to change after it.
        type: str
      gpu_busy_timeout:
        description:
          - How long to wait for jobs. Unset means 0, or 3600 with a drain.
        type: int
      gpu_health_ignore:
        description:
          - Health checks whose failure is not to fail a host.
        type: list
        elements: raw
      gpu_benchmark_gate:
        description:
          - Benchmark before and after a change, and fail the host if it got worse.
          - A switch, such as C(true), C(off) or C(Disabled).
          - Unset means C(false).
        type: str
      gpu_tasks_before:
        description:
          - A task file to run on a drained and idle host, before the steps of a change.
        type: path
      gpu_tasks_after:
        description:
          - A task file to run after those steps, before the health check and the resume.
        type: path
      gpu_rollback_on_failure:
        description:
          - Roll back a host whose change fails.
          - A switch, such as C(true), C(off) or C(Disabled).
          - Unset means C(false).
        type: str
      gpu_rollback_changes:
        description:
          - How many of a host's last changes a rollback undoes.
          - Unset means C(1).
        type: int
      gpu_driver_allow_removal:
        description:
          - Allows a rollback to remove a driver that the change installed.
          - A switch, such as C(true), C(off) or C(Disabled).
          - Unset means C(false).
        type: str
      gpu_drain_keep:
        description:
          - A deferred host goes on draining, for a later run. It needs C(gpu_drain_method).
          - A switch, such as C(true), C(off) or C(Disabled).
          - Unset means C(false).
        type: str
      gpu_hold:
        description:
          - A reason keeps the host out of service. C(false) releases it.
        type: str
      gpu_accept_waive:
        description:
          - 'With C(gpu_hold: false), releases a host that has failed its acceptance.'
          - A switch, such as C(true), C(off) or C(Disabled).
          - Unset means C(false).
        type: str
      gpu_report_dir:
        description:
          - The folder on the controller for the report files. Unset means none.
        type: path
      gpu_drain_method:
        description:
          - How a host is taken out of its scheduler. With C(none) it knowingly is not. One of C(slurm), C(kubernetes),
            C(command), C(none).
        type: str
      gpu_drain_node:
        description:
          - The scheduler's name for the host. Unset tries its own and its inventory name. It needs C(gpu_drain_method).
        type: str
      gpu_drain_delegate:
        description:
          - 'Where the scheduler''s programs run: the controller for Kubernetes, if unset. It needs C(gpu_drain_method).'
        type: str
      gpu_drain_become:
        description:
          - Whether C(become) applies to them. Unset means yes, except on the controller. It needs C(gpu_drain_method).
          - A switch, such as C(true), C(off) or C(Disabled).
        type: str
      gpu_drain_environment:
        description:
          - Environment variables for them, such as C(SLURM_CONF). It needs C(gpu_drain_method). It is kept out
            of logs.
        type: dict
        no_log: true
      gpu_drain_kubectl:
        description:
          - The program, or arguments such as C([k3s, kubectl]). It needs C(gpu_drain_method). It is kept out of
            logs.
          - Unset means C(kubectl).
        type: list
        elements: raw
        no_log: true
      gpu_drain_kubeconfig:
        description:
          - The absolute path of a kubeconfig, on the machine where kubectl runs. It needs C(gpu_drain_method).
        type: path
      gpu_drain_context:
        description:
          - The context in that kubeconfig. Unset means its current one. It needs C(gpu_drain_method).
        type: str
      gpu_drain_evict:
        description:
          - Once the jobs have ended, evict the pods that a controller replaces. It needs C(gpu_drain_method).
          - A switch, such as C(true), C(off) or C(Disabled).
          - Unset means C(false).
        type: str
      gpu_drain_command:
        description:
          - The arguments that drain C({node}), for the C({reason}) that we give. It needs C(gpu_drain_method).
            It is kept out of logs.
        type: list
        elements: raw
        no_log: true
      gpu_drain_resume_command:
        description:
          - The arguments that resume the node. It needs C(gpu_drain_method). It is kept out of logs.
        type: list
        elements: raw
        no_log: true
      gpu_drain_status_command:
        description:
          - The arguments that exit with 0 if it is drained, and 1 if in service. It needs C(gpu_drain_method).
            It is kept out of logs.
        type: list
        elements: raw
        no_log: true
      gpu_drain_status_pattern:
        description:
          - A regular expression that matches the status of a drained node. It needs C(gpu_drain_method).
        type: str
      gpu_drain_owner_pattern:
        description:
          - A regular expression that matches the status only if the drain is ours. It needs C(gpu_drain_method).
        type: str
      gpu_drain_jobs_command:
        description:
          - The arguments that print a line for each job on the node. It needs C(gpu_drain_method). It is kept out
            of logs.
        type: list
        elements: raw
        no_log: true
      gpu_benchmark_gpus:
        description:
          - The GPUs to measure.
          - Unset means C(all).
        type: raw
      gpu_benchmark_baseline:
        description:
          - What is done with the baseline, except by the gate. One of C(auto), C(compare), C(record), C(ignore).
          - Unset means C(auto).
        type: str
      gpu_benchmark_tolerance:
        description:
          - By how much a median may be slower than its baseline or like GPUs.
          - Unset means C(10).
        type: str
      gpu_benchmark_unsteadiness:
        description:
          - By how much samples may dip below their median.
          - Unset means C(20).
        type: str
      gpu_benchmark_samples:
        description:
          - How many samples the built-in workload takes of each metric.
          - Unset means C(20).
        type: int
      gpu_benchmark_warmup:
        description:
          - How many samples to drop from the start of each series.
          - Unset means C(0).
        type: int
      gpu_benchmark_floors:
        description:
          - Whether a GPU must reach a share of what its memory and its link can carry.
          - A switch, such as C(true), C(off) or C(Disabled).
          - Unset means C(true).
        type: str
      gpu_benchmark_higher_is_better:
        description:
          - Set it to false if the command's samples are times.
          - A switch, such as C(true), C(off) or C(Disabled).
          - Unset means C(true).
        type: str
      gpu_benchmark_command_timeout:
        description:
          - Seconds after which the command counts as failed.
          - Unset means C(1800).
        type: int
      gpu_benchmark_command:
        description:
          - Arguments to run on each device, in place of the built-in work. It is kept out of logs.
        type: list
        elements: raw
        no_log: true
      gpu_benchmark_metric:
        description:
          - The regular expression that finds the samples in the command's output.
        type: str
      gpu_benchmark_unit:
        description:
          - The unit of the command's samples. It needs C(gpu_benchmark_command).
        type: str
      gpu_platform:
        description:
          - The platform, in place of the one that is detected. One of C(lambda), C(aws), C(xe9680), C(generic).
        type: str
      gpu_required_platform:
        description:
          - Refuse a host of any other platform. One of C(lambda), C(aws), C(xe9680), C(generic).
        type: str
      gpu_instance_type:
        description:
          - The instance type of a host that cannot tell its own, as on Lambda.
        type: str
      gpu_expected_gpus:
        description:
          - How many GPUs it should have, whatever its platform or record says.
        type: int
      gpu_private_ip:
        description:
          - The private address, in place of the detected one.
        type: str
      gpu_platform_cloud_init_timeout:
        description:
          - How long to wait for cloud-init. 0 goes ahead.
          - Unset means C(900).
        type: int
      gpu_backend:
        description:
          - How to reach the GPUs. One of C(auto), C(nvml), C(nvidia-smi).
          - Unset means C(auto).
        type: str
      gpu_timeout:
        description:
          - After how long one call to the driver is abandoned.
          - Unset means C(120).
        type: int
