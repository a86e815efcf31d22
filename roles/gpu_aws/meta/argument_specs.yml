---
# scripts/reference.py writes this file.
argument_specs:
  main:
    short_description: Check an EC2 instance and adopt a Deep Learning AMI's driver
    description: 'It runs the C(gpu_platform) role, which waits for cloud-init and compares the GPUs with what is
      expected. It refuses g4ad, g6f and gr6f, and a driver that is too old for the type. With C(gpu_driver_version:
      installed) it pins the driver of a Deep Learning AMI. With C(tasks_from: clocks) it turns persistence mode
      on, sets the application clocks that the EC2 guide gives, and restores both at boot.'
    options:
      gpu_driver_version:
        description:
          - An exact version, a branch, or C(installed) to freeze what is there. Quote it.
        type: str
