---
# Every key of format 1. Never edit this file: later releases must read it as sla.json has it.
provider: Example Cloud
order:
  nodes: 3
  gpus_per_node: 2
  gpu: h100-sxm5
  nvlink: 900 GB/s
  fabric: InfiniBand
  ports_per_node: 2
  port_rate: 400Gbps
  oversubscription: 1:1
  cpus_per_node: 96
  memory_per_node: 2 TB
  storage: {path: /mnt/shared, shared: true}
targets:
  gpu.memory_bandwidth: ≥ 2.5 TB/s
  nccl.inter_node: {value: 40 GB/s, size: 64 MB, dtype: bf16}
  rdma.bandwidth: 80%
  storage.iops: 50K IOPS
  fleet.fit: 97%
  kernel.xid: required
waivers:
  - {check: gpu.ecc, where: node1/gpu1, reason: replacement booked}
terms: {uptime: 99.9%, credits: true, network_in_writing: true, topology: leaf-spine, root_ssh: true, trial_hours: 24}
prices: {gpu_hour: $3.99, kwh: 0.10, currency: USD, rental_hours: 1.5}
