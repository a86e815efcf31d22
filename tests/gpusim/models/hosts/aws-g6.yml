---
# Amazon EC2 g6.xlarge, which gives its GPU eight of sixteen lanes.
dmi: {sys_vendor: Amazon EC2, product_name: g6.xlarge}
virtual: true
kernel: 6.8.0-1044-aws
gpus: l4@x8
gpu_slots: ["31:00"]
other_pci:
  - {address: "0000:00:03.0", vendor: 0x1d0f, device: 0x1111, pci_class: 0x030000}
interfaces:
  - {name: ens5, address: 172.31.16.10/20, gateway: 172.31.16.1}
driver: {version: 580.178.04, source: nvidia}
