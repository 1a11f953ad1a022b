---
argument_specs:
  main:
    short_description: Install Open MPI
    description: >-
      Installs the distribution's Open MPI, unless the host has one, such as HPC-X's or EFA's. Without root, unpacks
      it under the prefix.
    author: The gpuqual authors
    options:
      openmpi_headers:
        description: Also install the headers, to build programs against it.
        type: bool
        default: false
      gpuqual_prefix:
        description: Where to install. By default /opt/gpuqual for root, and ~/.local/share/gpuqual for other users.
        type: str
      gpuqual_tools:
        description: Copies to use instead of searching, by tool, as the module software_facts takes them.
        type: dict
      gpuqual_lock_timeout:
        description: Seconds to wait for the package manager's lock. By default 600.
        type: int
