---
# scripts/reference.py writes this file.
argument_specs:
  main:
    short_description: Drain a host in its scheduler, or resume it
    description: C(drained) keeps new jobs off the node and waits for the running ones. It never ends a job. Past
      C(gpu_busy_timeout) it fails with the status C(deferred), and the node stays drained. C(resumed) ends only
      that drain. The node goes back if nothing else keeps it out, it passes the health check, and its scheduler
      has heard from it. A host that is not healthy fails, and stays out. It registers C(gpu_drain_result), with
      C(node), C(drained_by) (C(us), C(others) or null) and C(steps).
    options:
      gpu_drain_state:
        description:
          - What the role is to arrive at. One of C(drained), C(resumed).
          - Unset means C(drained).
        type: str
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
      gpu_busy_timeout:
        description:
          - How long to wait for jobs. Unset means 0, or 3600 with a drain.
        type: int
      gpu_health_ignore:
        description:
          - Health checks whose failure is not to fail a host.
        type: list
        elements: raw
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
