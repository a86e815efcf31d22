---
# What MIG profiles of one family share. Profile ID: [NVML enum, most instances, starts, size]
shapes:
  seven:
    19: [0, 7, [0, 1, 2, 3, 4, 5, 6], 1]
    20: [7, 1, [0, 1, 2, 3, 4, 5, 6], 1]
    15: [9, 4, [0, 2, 4, 6], 2]
    14: [1, 3, [0, 2, 4], 2]
    9: [2, 2, [0, 4], 4]
    5: [3, 1, [0], 4]
    0: [4, 1, [0], 8]
    68: [15, 1, [0, 1, 2, 3, 4, 5, 6], 1]
    69: [13, 7, [0, 1, 2, 3, 4, 5, 6], 1]
    65: [16, 1, [0, 2, 4], 2]
    67: [14, 3, [0, 2, 4], 2]
  a30:
    14: [0, 4, [0, 1, 2, 3], 1]
    21: [7, 1, [0, 1, 2, 3], 1]
    5: [1, 2, [0, 2], 2]
    6: [8, 1, [0, 2], 2]
    0: [3, 1, [0], 4]
  rtx-pro:
    14: [0, 4, [0, 3, 6, 9], 3]
    21: [7, 1, [0, 3, 6, 9], 3]
    47: [10, 4, [0, 3, 6, 9], 3]
    65: [15, 1, [0, 3, 6, 9], 3]
    67: [13, 4, [0, 3, 6, 9], 3]
    5: [1, 2, [0, 6], 6]
    35: [11, 2, [0, 6], 6]
    64: [16, 1, [0, 6], 6]
    66: [14, 2, [0, 6], 6]
    0: [3, 1, [0], 12]
    32: [12, 1, [0], 12]

# What the GPUs of one architecture share, from a T4, an A100, an H100 and a B200. `Family` in state.py has the fields.
families:
  Turing: &turing
    lowest_graphics_clock: 300
    video_clocks: [540, 1470]
    temperature_limits: [96, 93, 0, 85]
    memory_banks: 0
    dma_bits: 47
  Ampere: &ampere
    lowest_graphics_clock: 210
    video_clocks: [585, 1290]
    temperature_limits: [92, 89, 95, 85]
    memory_banks: 640
    dma_bits: 47
  Hopper:
    lowest_graphics_clock: 345
    video_clocks: [765, 1545]
    temperature_limits: [95, 89, 95, 87]
    memory_banks: 2560
    dma_bits: 52
  Blackwell: &blackwell
    lowest_graphics_clock: 120
    video_clocks: [600, 1965]
    temperature_limits: [95, 89, 95, 87]
    memory_banks: 3840
    dma_bits: 52
  Pascal: *turing
  Volta: *turing
  Ada Lovelace: *ampere
  Rubin: *blackwell

# pci: [device, subsystem]. memory and ecc_cost: MiB. watts: [least, default, most].
# clocks: [memory, most graphics, default graphics] in MHz. fabric: the GPU reports a fabric state.
# lower_memory_clocks: the others that it supports, where a capture shows them.
# buses: [the bits of the memory bus, the PCIe generation].
# nvlinks: how many it has. pcie_width: the lanes of its usual slot, if not 16.
# unwired_links: those that its bridges do not connect.
# rack_scale: its NVLink switches are in another tray. pci_class: if it is not a 3D controller.
# profiles: ID: [name, GiB, SMs], in the order that nvidia-smi lists them.
types:
  a100-40gb:
    name: NVIDIA A100-SXM4-40GB
    architecture: Ampere
    capability: [8, 0]
    pci: [0x20b0, 0x134f]
    memory: 40960
    watts: [100, 400, 400]
    clocks: [1215, 1410, 1095]
    buses: [5120, 4]
    nvlinks: 12
    shapes: seven
    profiles:
      19: [1g.5gb, 4.75, 14]
      20: [1g.5gb+me, 4.75, 14]
      15: [1g.10gb, 9.75, 14]
      14: [2g.10gb, 9.75, 28]
      9: [3g.20gb, 19.62, 42]
      5: [4g.20gb, 19.62, 56]
      0: [7g.40gb, 39.5, 98]
  a100-80gb:
    name: NVIDIA A100-SXM4-80GB
    architecture: Ampere
    capability: [8, 0]
    pci: [0x20b2, 0x1463]
    memory: 81920
    watts: [100, 500, 500]
    clocks: [1593, 1410, 1275]
    buses: [5120, 4]
    nvlinks: 12
    shapes: seven
    profiles:
      19: [1g.10gb, 9.5, 14]
      20: [1g.10gb+me, 9.5, 14]
      15: [1g.20gb, 19.5, 14]
      14: [2g.20gb, 19.5, 28]
      9: [3g.40gb, 39.25, 42]
      5: [4g.40gb, 39.25, 56]
      0: [7g.80gb, 78.75, 98]
  a30:
    name: NVIDIA A30
    architecture: Ampere
    capability: [8, 0]
    pci: [0x20b7, 0x1532]
    memory: 24576
    watts: [100, 165, 165]
    clocks: [1215, 1440, 930]
    buses: [3072, 4]
    nvlinks: 4
    shapes: a30
    profiles:
      14: [1g.6gb, 5.81, 14]
      21: [1g.6gb+me, 5.81, 14]
      5: [2g.12gb, 11.69, 28]
      6: [2g.12gb+me, 11.69, 28]
      0: [4g.24gb, 23.44, 56]
  h100-80gb-sxm:
    name: NVIDIA H100 80GB HBM3
    architecture: Hopper
    capability: [9, 0]
    pci: [0x2330, 0x16c1]
    memory: 81559
    watts: [200, 700, 700]
    clocks: [2619, 1980, 1980]
    lower_memory_clocks: [1593]
    buses: [5120, 5]
    nvlinks: 18
    fabric: true
    shapes: seven
    profiles:
      19: [1g.10gb, 9.75, 16]
      20: [1g.10gb+me, 9.75, 16]
      15: [1g.20gb, 19.62, 26]
      14: [2g.20gb, 19.62, 32]
      9: [3g.40gb, 39.5, 60]
      5: [4g.40gb, 39.5, 64]
      0: [7g.80gb, 79.25, 132]
  h100-80gb-pcie:
    name: NVIDIA H100 PCIe
    architecture: Hopper
    capability: [9, 0]
    pci: [0x2331, 0x1626]
    memory: 81559
    watts: [200, 350, 350]
    clocks: [1593, 1755, 1755]
    buses: [5120, 5]
    nvlinks: 12
    shapes: seven
    profiles:
      19: [1g.10gb, 9.75, 14]
      20: [1g.10gb+me, 9.75, 14]
      15: [1g.20gb, 19.62, 14]
      14: [2g.20gb, 19.62, 30]
      9: [3g.40gb, 39.5, 46]
      5: [4g.40gb, 39.5, 62]
      0: [7g.80gb, 79.25, 114]
  h100-nvl-94gb:
    name: NVIDIA H100 NVL
    architecture: Hopper
    capability: [9, 0]
    pci: [0x2321, 0x1839]
    memory: 95830
    watts: [200, 400, 400]
    clocks: [2619, 1785, 1785]
    buses: [6016, 5]
    nvlinks: 18
    unwired_links: [4, 5, 10, 11, 16, 17]
    shapes: seven
    profiles:
      19: [1g.12gb, 10.75, 16]
      20: [1g.12gb+me, 10.75, 16]
      15: [1g.24gb, 21.62, 26]
      14: [2g.24gb, 21.62, 32]
      9: [3g.47gb, 46.38, 60]
      5: [4g.47gb, 46.38, 64]
      0: [7g.94gb, 93.12, 132]
  h200-141gb:
    name: NVIDIA H200
    architecture: Hopper
    capability: [9, 0]
    pci: [0x2335, 0x18be]
    memory: 143771
    watts: [200, 700, 700]
    clocks: [3201, 1980, 1980]
    buses: [6016, 5]
    nvlinks: 18
    fabric: true
    shapes: seven
    profiles:
      19: [1g.18gb, 16.0, 16]
      20: [1g.18gb+me, 16.0, 16]
      15: [1g.35gb, 32.25, 26]
      14: [2g.35gb, 32.25, 32]
      9: [3g.71gb, 69.5, 60]
      5: [4g.71gb, 69.5, 64]
      0: [7g.141gb, 139.75, 132]
  gh200-96gb:
    name: NVIDIA GH200 480GB
    architecture: Hopper
    capability: [9, 0]
    pci: [0x2342, 0x1809]
    memory: 97871
    watts: [100, 900, 900]
    clocks: [2619, 1980, 1980]
    buses: [6144, 5]
    shapes: seven
    profiles:
      19: [1g.12gb, 11.0, 16]
      20: [1g.12gb+me, 11.0, 16]
      15: [1g.24gb, 23.0, 26]
      14: [2g.24gb, 23.0, 32]
      9: [3g.48gb, 46.5, 60]
      5: [4g.48gb, 46.5, 64]
      0: [7g.96gb, 93.0, 132]
  gh200-144gb:
    name: NVIDIA GH200 144G HBM3e
    architecture: Hopper
    capability: [9, 0]
    pci: [0x2348, 0x18d2]
    memory: 146831
    watts: [100, 900, 900]
    clocks: [3201, 1980, 1980]
    buses: [6144, 5]
    shapes: seven
    profiles:
      19: [1g.18gb, 17.5, 16]
      20: [1g.18gb+me, 17.5, 16]
      15: [1g.36gb, 35.25, 26]
      14: [2g.36gb, 35.25, 32]
      9: [3g.72gb, 71.0, 60]  # memory and SMs estimated
      5: [4g.72gb, 71.0, 64]  # memory and SMs estimated
      0: [7g.144gb, 142.5, 132]  # memory and SMs estimated
  b200:
    name: NVIDIA B200
    architecture: Blackwell
    capability: [10, 0]
    pci: [0x2901, 0x1999]
    memory: 183359
    watts: [200, 1000, 1000]
    clocks: [3996, 1965, 1965]
    lower_memory_clocks: [3402]
    buses: [7680, 5]
    nvlinks: 18
    fabric: true
    shapes: seven
    profiles:
      19: [1g.23gb, 20.5, 18]
      20: [1g.23gb+me, 20.5, 18]
      15: [1g.45gb, 44.25, 30]
      14: [2g.45gb, 44.25, 36]
      9: [3g.90gb, 89.0, 70]  # memory and SMs estimated
      5: [4g.90gb, 89.0, 72]  # memory and SMs estimated
      0: [7g.180gb, 178.5, 148]  # memory and SMs estimated
  gb200:
    name: NVIDIA GB200
    architecture: Blackwell
    capability: [10, 0]
    pci: [0x2941, 0x2046]
    memory: 189471
    watts: [200, 1200, 1200]
    clocks: [4000, 2062, 2062]
    buses: [7936, 5]
    nvlinks: 18
    fabric: true
    rack_scale: true
    shapes: seven
    profiles:
      19: [1g.23gb, 22.0, 18]
      20: [1g.23gb+me, 22.0, 18]
      15: [1g.47gb, 45.5, 32]
      14: [2g.47gb, 45.5, 38]
      9: [3g.93gb, 91.5, 72]
      5: [4g.93gb, 91.5, 76]
      0: [7g.186gb, 184.0, 152]
  # Of these three, only the PCI device IDs and profile names are known, from mig-parted's labels. The rest is GB200's.
  gb200-189gb:
    name: NVIDIA GB200
    architecture: Blackwell
    capability: [10, 0]
    pci: [0x2941, 0x2046]
    memory: 193536
    watts: [200, 1200, 1200]
    clocks: [4000, 2062, 2062]
    buses: [7936, 5]
    nvlinks: 18
    fabric: true
    rack_scale: true
    shapes: seven
    profiles:
      19: [1g.24gb, 22.5, 18]
      20: [1g.24gb+me, 22.5, 18]
      15: [1g.47gb, 45.5, 32]
      14: [2g.47gb, 45.5, 38]
      9: [3g.95gb, 93.5, 72]
      5: [4g.95gb, 93.5, 76]
      0: [7g.189gb, 187.5, 152]
  b300:
    name: NVIDIA B300
    architecture: Blackwell
    capability: [10, 3]
    pci: [0x3182, 0x2046]
    memory: 275040
    watts: [200, 1200, 1200]
    clocks: [4000, 2062, 2062]
    buses: [7680, 5]
    nvlinks: 18
    fabric: true
    shapes: seven
    profiles:
      19: [1g.34gb, 32.5, 18]
      20: [1g.34gb+me, 32.5, 18]
      15: [1g.67gb, 65.5, 32]
      14: [2g.67gb, 65.5, 38]
      9: [3g.135gb, 133.5, 72]
      5: [4g.135gb, 133.5, 76]
      0: [7g.269gb, 267.5, 152]
  gb300:
    name: NVIDIA GB300
    architecture: Blackwell
    capability: [10, 3]
    pci: [0x31c2, 0x2046]
    memory: 284208
    watts: [200, 1200, 1200]
    clocks: [4000, 2062, 2062]
    buses: [7936, 5]
    nvlinks: 18
    fabric: true
    rack_scale: true
    shapes: seven
    profiles:
      19: [1g.35gb, 33.5, 18]
      20: [1g.35gb+me, 33.5, 18]
      15: [1g.70gb, 68.5, 32]
      14: [2g.70gb, 68.5, 38]
      9: [3g.139gb, 137.5, 72]
      5: [4g.139gb, 137.5, 76]
      0: [7g.278gb, 276.5, 152]
  rtx-pro-6000-blackwell-server:
    name: NVIDIA RTX PRO 6000 Blackwell Server Edition
    architecture: Blackwell
    capability: [12, 0]
    pci: [0x2bb5, 0x204e]
    memory: 97887
    watts: [300, 600, 600]
    clocks: [12481, 2430, 2430]
    buses: [512, 5]
    shapes: rtx-pro
    profiles:
      14: [1g.24gb, 23.62, 46]
      21: [1g.24gb+me, 23.62, 46]
      47: [1g.24gb+gfx, 23.62, 46]
      65: [1g.24gb+me.all, 23.62, 46]
      67: [1g.24gb-me, 23.62, 46]
      5: [2g.48gb, 47.38, 94]
      35: [2g.48gb+gfx, 47.38, 94]
      64: [2g.48gb+me.all, 47.38, 94]
      66: [2g.48gb-me, 47.38, 94]
      0: [4g.96gb, 95.12, 188]
      32: [4g.96gb+gfx, 95.12, 188]
  rubin-vr-nvl72:
    name: NVIDIA Graphics Device
    architecture: Rubin
    capability: [10, 7]
    pci: [0x3041, 0x221a]
    memory: 286524
    watts: [200, 1800, 1800]
    clocks: [4752, 2400, 2400]
    buses: [8192, 5]
    fabric: true
    shapes: seven
    profiles:
      19: [1g.35gb, 33.5, 20]
      20: [1g.35gb+me, 33.5, 20]
      68: [1g.35gb+me.all, 33.5, 20]
      69: [1g.35gb-me, 33.5, 20]
      15: [1g.70gb, 69.0, 46]
      14: [2g.70gb, 69.0, 50]
      65: [2g.70gb+me.all, 69.0, 50]
      67: [2g.70gb-me, 69.0, 50]
      9: [3g.140gb, 139.0, 100]
      5: [4g.140gb, 139.0, 104]
      0: [7g.280gb, 279.0, 212]
  t4:
    name: Tesla T4
    architecture: Turing
    capability: [7, 5]
    pci: [0x1eb8, 0x12a2]
    memory: 16384
    ecc_cost: 1024
    watts: [60, 70, 70]
    clocks: [5001, 1590, 585]
    lower_memory_clocks: [405]
    buses: [256, 3]
    pcie_width: 8
  a10:
    name: NVIDIA A10
    architecture: Ampere
    capability: [8, 6]
    pci: [0x2236, 0x1482]
    memory: 24564
    ecc_cost: 1536
    watts: [100, 150, 150]
    clocks: [6251, 1695, 1695]
    buses: [384, 4]
  v100:
    name: Tesla V100-SXM2-16GB
    architecture: Volta
    capability: [7, 0]
    pci: [0x1db1, 0x1212]
    memory: 16384
    watts: [150, 300, 300]
    clocks: [877, 1530, 1312]
    buses: [4096, 3]
    nvlinks: 6
  a10g:
    name: NVIDIA A10G
    architecture: Ampere
    capability: [8, 6]
    pci: [0x2237, 0x152f]
    memory: 24564
    ecc_cost: 1536
    watts: [100, 300, 300]
    clocks: [6251, 1710, 1710]
    buses: [384, 4]
    pcie_width: 8
  l4:
    name: NVIDIA L4
    architecture: Ada Lovelace
    capability: [8, 9]
    pci: [0x27b8, 0x16ca]
    memory: 24570
    ecc_cost: 1536
    watts: [40, 72, 72]
    clocks: [6251, 2040, 2040]
    buses: [192, 4]
  # The watts and clocks of these two display cards are estimated.
  dgx-display:
    name: NVIDIA DGX Display
    architecture: Turing
    capability: [7, 5]
    pci: [0x1fb0, 0x1485]
    pci_class: 0x030000
    ecc: false
    memory: 3911
    watts: [35, 50, 50]
    clocks: [5001, 2100, 1065]
    buses: [128, 3]
  p400:
    name: Quadro P400
    architecture: Pascal
    capability: [6, 1]
    pci: [0x1cb3, 0x11be]
    pci_class: 0x030000
    ecc: false
    memory: 2048
    watts: [30, 30, 30]
    clocks: [2005, 1252, 1227]
    buses: [64, 3]
