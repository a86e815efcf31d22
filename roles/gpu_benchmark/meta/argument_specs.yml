---
# scripts/reference.py writes this file.
argument_specs:
  main:
    short_description: Prove that the GPUs are as fast as before
    description: It registers what the C(benchmark) module returns as C(gpu_benchmark_result). A busy GPU fails
      the host.
    options:
      gpu_benchmark_enforce:
        description:
          - Whether a benchmark that does not pass fails the host.
          - A switch, such as C(true), C(off) or C(Disabled).
          - Unset means C(true).
        type: str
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
