---
argument_specs:
  main:
    short_description: Complete the RDMA stack
    description: >-
      On a host with RDMA adapters, adds what it lacks of the verbs libraries, the kernel modules, GPUDirect (nvidia-
      peermem, unless DMA-BUF is available) and unlimited locked memory. Leaves a vendor's OFED alone. Needs root. In
      a container it adds only the libraries.
    author: The gpuqual authors
    options:
      gpuqual_lock_timeout:
        description: Seconds to wait for the package manager's lock. By default 600.
        type: int
