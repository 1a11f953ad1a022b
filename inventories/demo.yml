---
# Four simulated hosts of eight H100s on InfiniBand, with nothing wrong.
plugin: gpuqual.cluster.simulated
nodes: 4
