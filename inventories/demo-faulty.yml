---
# The same fleet with faults planted. `gpuqual demo --list-faults` lists the others.
plugin: gpuqual.cluster.simulated
nodes: 4
faults:
  - slow-host-copy:node2/gpu3
  - xid:node4/gpu6
