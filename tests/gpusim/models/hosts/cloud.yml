---
# A guest in some other cloud, for any list of GPUs: NAME=cloud,gpus=a10@x8*2
dmi: {sys_vendor: QEMU, product_name: "Standard PC (Q35 + ICH9, 2009)"}
virtual: true
kernel: 6.8.0-90-generic
gpus: a100-40gb
gpu_slots: ["05:00", "06:00", "07:00", "08:00", "09:00", "0a:00", "0b:00", "0c:00"]
other_pci:
  - {address: "0000:00:01.0", vendor: 0x1234, device: 0x1111, pci_class: 0x030000}
interfaces:
  - {name: eth0, address: 10.0.0.10/24, gateway: 10.0.0.1}
driver: {version: 580.178.04, source: nvidia}
