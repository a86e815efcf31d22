---
- name: Benchmark the GPUs
  gpufleet.nvidia._role:
    role: gpu_benchmark
  timeout: 0
  register: gpu_benchmark_result
