---
# scripts/reference.py writes this file.
argument_specs:
  main:
    short_description: Install and pin what jobs need above the driver
    description: It installs what suits the driver that the host has, and registers C(gpu_stack_result). It changes
      nothing on a host that an operator holds, or whose maintenance is unfinished. A step that would interrupt
      a scheduler's node needs the node drained and without a job, as the C(gpu_drain) role leaves it.
    options:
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
      gpu_allow_reload:
        description:
          - Whether an idle GPU may be reset, and an idle host's module reloaded.
          - A switch, such as C(true), C(off) or C(Disabled).
          - Unset means C(false).
        type: str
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
      gpu_expected_gpus:
        description:
          - How many GPUs it should have, whatever its platform or record says.
        type: int
      gpu_platform:
        description:
          - The platform, in place of the one that is detected. One of C(lambda), C(aws), C(xe9680), C(generic).
        type: str
      gpu_instance_type:
        description:
          - The instance type of a host that cannot tell its own, as on Lambda.
        type: str
