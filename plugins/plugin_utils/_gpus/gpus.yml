---
# One entry for each model. What is left out is not known, and is never borrowed from another model.
#
# name, pci_ids    as nvidia-smi gives them (NVIDIA/open-gpu-kernel-modules lists both)
# family, form, gb how an order names it. Forms: SXM, PCIe, NVL (a bridged PCIe card), superchip
# cores            streaming multiprocessors
# confirmed        cores and memory_mib were seen first-hand, so a mismatch fails; otherwise it warns
# datasheet        dense bf16 TFLOPS (never the sparse peak), and memory GB/s
# nvlink           links that are always up, and GB/s for each in one direction
# healthy          what a sound card reaches, and a key of `sources`. Collectives are GB/s of bus bandwidth over 8 GPUs
# curve            all-reduce bus bandwidth by message size in MiB, over 8 GPUs with NCCL's own choice of algorithm
sources:
  ours: measured by this project
  mle: published in stas00/ml-engineering
  superbench: the fleet mean in microsoft/superbench-results
  azure: the floor in Azure/azurehpc-health-checks
  nccl: expected by NCCL's maintainers, in NVIDIA/nccl-tests
  nccl_user: a user's figure in NVIDIA/nccl
  sixtytwo: published by Sixtytwo
  11mac: published by 11mac

# Families with no entry below. An order may name them, and is then held against the card's name alone.
unrated: [A10, A10G, A16, A2, A30, A40, A800, L4, L20, L40, P100, T4, V100, RTX 3090, RTX A5000, RTX A6000, RTX 6000 Ada,
          MI250X, MI300X, MI325X, MI355X]

models:
  - name: NVIDIA A100-SXM4-40GB
    pci_ids: [20B0]
    family: A100
    form: SXM
    gb: 40
    cores: 108
    compute_capability: "8.0"
    memory_mib: 40960
    confirmed: true
    watts: 400
    datasheet: {tflops: 312, memory_gb_s: 1555}
    nvlink: {links: 12, gb_s: 25}
    healthy:
      matmul_tflops: [271, mle]
      peer_gb_s: [238, azure]
      all_reduce_gb_s: [235, mle]
      ring_gb_s: [235, mle]
    curve: {1: 18, 4: 72, 64: 172, 256: 194, 512: 223, 1024: 229, 8192: 235}
  - name: NVIDIA A100-SXM4-80GB
    pci_ids: [20B2]
    family: A100
    form: SXM
    gb: 80
    cores: 108
    compute_capability: "8.0"
    memory_mib: 81920
    confirmed: true
    watts: 400
    datasheet: {tflops: 312, memory_gb_s: 2039}
    nvlink: {links: 12, gb_s: 25}
    healthy:
      matmul_tflops: [261, superbench]
      memory_gb_s: [1371, superbench]
      peer_gb_s: [238, azure]
      all_reduce_gb_s: [236, superbench]
      ring_gb_s: [236, superbench]
    curve: {1: 25, 64: 202, 1024: 231, 8192: 236}
  - name: NVIDIA A100-PCIE-40GB
    pci_ids: [20F1]
    family: A100
    form: PCIe
    gb: 40
    cores: 108
    compute_capability: "8.0"
    confirmed: true
    watts: 250
    datasheet: {tflops: 312, memory_gb_s: 1555}
  - name: NVIDIA A100 80GB PCIe
    pci_ids: [20B5]
    family: A100
    form: PCIe
    gb: 80
    cores: 108
    compute_capability: "8.0"
    confirmed: true
    watts: 300
    datasheet: {tflops: 312, memory_gb_s: 1935}
    healthy:
      matmul_tflops: [253, mle]
  - name: NVIDIA H100 80GB HBM3
    pci_ids: ["2330"]
    family: H100
    form: SXM
    gb: 80
    cores: 132
    compute_capability: "9.0"
    memory_mib: 81559
    confirmed: true
    watts: 700
    datasheet: {tflops: 989, memory_gb_s: 3350}
    nvlink: {links: 18, gb_s: 25}
    healthy:
      matmul_tflops: [794, ours]
      training_tflops: [664, ours]
      memory_gb_s: [3020, ours]
      peer_gb_s: [360, sixtytwo]
      all_reduce_gb_s: [480, nccl]
      ring_gb_s: [370, nccl]
    curve: {1: 35, 64: 359, 512: 437, 8192: 480}
  - name: NVIDIA H100 PCIe
    pci_ids: ["2331"]
    family: H100
    form: PCIe
    gb: 80
    cores: 114
    compute_capability: "9.0"
    memory_mib: 81559
    watts: 350
    datasheet: {tflops: 756, memory_gb_s: 2000}
  - name: NVIDIA H100 NVL
    pci_ids: ["2321"]
    family: H100
    form: NVL
    gb: 94
    cores: 132
    compute_capability: "9.0"
    memory_mib: 95830
    watts: 400
    datasheet: {tflops: 835, memory_gb_s: 3900}
  - name: NVIDIA H800
    pci_ids: ["2324"]
    family: H800
    form: SXM
    gb: 80
    cores: 132
    memory_mib: 81559
    watts: 700
    datasheet: {tflops: 989, memory_gb_s: 3350}
    nvlink: {links: 8, gb_s: 25}
    healthy:
      all_reduce_gb_s: [215, nccl_user]
  - {name: NVIDIA H800 PCIe, pci_ids: ["2322"], family: H800, form: PCIe, gb: 80, cores: 114}
  - name: NVIDIA H20
    pci_ids: ["2329"]
    family: H20
    form: SXM
    gb: 96
    cores: 78
    compute_capability: "9.0"
    memory_mib: 97871
    watts: 500
    datasheet: {tflops: 148}
  - {name: NVIDIA H20-3e, pci_ids: [232C], family: H20-3e, form: SXM, watts: 500}
  - name: NVIDIA H200
    pci_ids: ["2335"]
    family: H200
    form: SXM
    gb: 141
    cores: 132
    compute_capability: "9.0"
    memory_mib: 143771
    confirmed: true
    watts: 700
    datasheet: {tflops: 989, memory_gb_s: 4800}
    nvlink: {links: 18, gb_s: 25}
    healthy:
      matmul_tflops: [794, mle]
      training_tflops: [664, ours]
      memory_gb_s: [4300, ours]
      peer_gb_s: [396, mle]
      all_reduce_gb_s: [477, mle]
      ring_gb_s: [366, mle]
      all_gather_gb_s: [362, mle]
    curve: {1: 40, 4: 107, 64: 347, 256: 436, 512: 450, 1024: 464, 8192: 477}
  - name: NVIDIA H200 NVL
    pci_ids: [233B]
    family: H200
    form: NVL
    gb: 141
    cores: 132
    compute_capability: "9.0"
    memory_mib: 143771
    watts: 600
    datasheet: {tflops: 836, memory_gb_s: 4800}
  - name: NVIDIA GH200 480GB
    pci_ids: ["2342"]
    family: GH200
    form: superchip
    gb: 96
    cores: 132
    compute_capability: "9.0"
    memory_mib: 97871
    datasheet: {tflops: 989, memory_gb_s: 4000}
  - name: NVIDIA GH200 144G HBM3e
    pci_ids: ["2348"]
    family: GH200
    form: superchip
    gb: 144
    cores: 132
    compute_capability: "9.0"
    watts: 900
    datasheet: {tflops: 989, memory_gb_s: 4800}
    healthy:
      matmul_tflops: [829, mle]
  - name: NVIDIA B200
    pci_ids: ["2901", "2909"]
    family: B200
    form: SXM
    gb: 180
    cores: 148
    compute_capability: "10.0"
    memory_mib: 183359
    watts: 1000
    datasheet: {tflops: 2250, memory_gb_s: 8000}
    nvlink: {links: 18, gb_s: 50}
    healthy:
      matmul_tflops: [1745, mle]
      all_reduce_gb_s: [839, mle]
      ring_gb_s: [682, mle]
    curve: {1: 36, 4: 76, 64: 401, 256: 646, 512: 689, 1024: 723, 8192: 839}
  - name: NVIDIA B300 SXM6 AC
    pci_ids: ["3182"]
    family: B300
    form: SXM
    gb: 288
    cores: 148
    compute_capability: "10.3"
    memory_mib: 275040
    watts: 1000
    datasheet: {tflops: 2250, memory_gb_s: 8000}
    nvlink: {links: 18, gb_s: 50}
    healthy:
      matmul_tflops: [1769, mle]
  - name: NVIDIA GB200
    pci_ids: ["2941"]
    family: GB200
    form: superchip
    gb: 186
    cores: 152
    compute_capability: "10.0"
    memory_mib: 189471
    watts: 1200
    datasheet: {tflops: 2500, memory_gb_s: 8000}
    nvlink: {links: 18, gb_s: 50}
    healthy:
      matmul_tflops: [1822, mle]
  - name: NVIDIA GB300
    pci_ids: [31C2]
    family: GB300
    form: superchip
    gb: 288
    cores: 152
    memory_mib: 284208
    watts: 1400
    datasheet: {tflops: 2500}
    nvlink: {links: 18, gb_s: 50}
  - name: NVIDIA L40S
    pci_ids: [26B9]
    family: L40S
    form: PCIe
    gb: 48
    cores: 142
    compute_capability: "8.9"
    memory_mib: 46068
    watts: 350
    datasheet: {tflops: 362, memory_gb_s: 864}
  - name: NVIDIA GeForce RTX 4090
    pci_ids: ["2684"]
    family: RTX 4090
    form: PCIe
    gb: 24
    cores: 128
    compute_capability: "8.9"
    memory_mib: 24564
    watts: 450
    datasheet: {tflops: 165.2, memory_gb_s: 1008}
  - {name: NVIDIA GeForce RTX 4090 D, pci_ids: ["2685"], family: RTX 4090 D, form: PCIe}
  - name: NVIDIA GeForce RTX 5090
    pci_ids: [2B85]
    family: RTX 5090
    form: PCIe
    gb: 32
    cores: 170
    compute_capability: "12.0"
    watts: 575
    datasheet: {tflops: 209.5, memory_gb_s: 1792}
  - {name: NVIDIA GeForce RTX 5090 D, pci_ids: [2B87, 2B8C], family: RTX 5090 D, form: PCIe}
  - name: NVIDIA RTX PRO 6000 Blackwell Server Edition
    pci_ids: [2BB5]
    family: RTX PRO 6000
    form: PCIe
    gb: 96
    cores: 188
    compute_capability: "12.0"
    memory_mib: 97887
    watts: 600
    datasheet: {tflops: 500}
  - name: NVIDIA RTX PRO 6000 Blackwell Workstation Edition
    pci_ids: [2BB1]
    family: RTX PRO 6000
    form: PCIe
    gb: 96
    cores: 188
    compute_capability: "12.0"
    watts: 600
    datasheet: {memory_gb_s: 1792}
  - name: NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition
    pci_ids: [2BB4]
    family: RTX PRO 6000
    form: PCIe
    gb: 96
    cores: 188
    compute_capability: "12.0"
    watts: 300
    datasheet: {memory_gb_s: 1792}
