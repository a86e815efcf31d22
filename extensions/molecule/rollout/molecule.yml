---
# A live Slurm cluster gets a new driver, and then a bad one.
scenario:
  converge_sequence: [create, prepare, converge]
  test_sequence: [destroy, create, prepare, converge, idempotence, verify, verify bad_driver, destroy]
