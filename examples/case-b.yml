---
# The twelve targets of a report by 11mac. 100 GB/s across nodes is a quarter of what these ports carry: ask for more.
#   gpuqual demo --case b --sla examples/case-b.yml
order:
  nodes: 2
  gpus_per_node: 8
  gpu: H100 SXM
  fabric: infiniband
  ports_per_node: 8
  port_rate: 400 Gb/s
targets:
  nccl.intra_node: 350 GB/s
  nccl.correctness: required
  nccl.inter_node: 100 GB/s
  gpu.ecc: required
  fleet.fit: 97%
  kernel.faults: required
  gpu.pcie_width: 100%
  rdma.bandwidth: 80%
  training.exposed_comm: 25%
  training.mfu: 60%
  gpu.temperature: 85 °C
  kernel.xid: required
prices: {gpu_hour: 3.99, currency: USD, rental_hours: 1.5}
