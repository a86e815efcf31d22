---
- name: Benchmark the GPUs
  gpufleet.nvidia._role:
    role: gpu_benchmark
  register: gpu_benchmark_result
