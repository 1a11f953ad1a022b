---
# The floors in SIVARO's guide to verifying a cluster, for two nodes of H100s. (On A100s, its all-reduce floor is 200.)
#   gpuqual demo --case a-sockets --sla examples/case-a.yml
order:
  nodes: 2
  gpus_per_node: 8
  gpu: H100 SXM
  nvlink: 900 GB/s
  fabric: infiniband
  ports_per_node: 8
  port_rate: 400 Gb/s
  storage: {path: /mnt/shared, shared: true}
targets:
  gpu.memory_bandwidth: 1.5 TB/s
  nccl.intra_node: 300 GB/s
  nccl.latency: 1 ms
  storage.write: 2 GB/s
  storage.read: 5 GB/s
  storage.latency: 10 ms
