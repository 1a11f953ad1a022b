---
# The contract of the demo fleet. For your own, start from `gpuqual sla init`.
provider: Example Cloud
order:
  nodes: 4
  gpus_per_node: 8
  gpu: H100 SXM
  nvlink: 900 GB/s
  fabric: infiniband
  ports_per_node: 8
  port_rate: 400 Gb/s
  storage: {path: /mnt/shared, shared: true}
prices: {gpu_hour: 3.99, kwh: 0.10, currency: USD, rental_hours: 24}
