---
- name: Install the tools on bare hosts
  hosts: all
  gather_facts: false
  roles:
    - gpuqual.cluster.fio
    - gpuqual.cluster.perftest
    - gpuqual.cluster.nccl_tests  # and with it openmpi and cuda
