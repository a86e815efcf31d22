---
# A live Slurm cluster gets a new kernel, and then two of its GPUs fail.
scenario:
  converge_sequence: [create, converge, prepare]
  test_sequence: [destroy, create, converge, prepare, verify, destroy]
