---
argument_specs:
  main:
    short_description: Install fio
    description: Installs the distribution's fio, unless the host has one. Without root, unpacks it under the prefix.
    author: The gpuqual authors
    options:
      gpuqual_prefix:
        description: Where to install. By default /opt/gpuqual for root, and ~/.local/share/gpuqual for other users.
        type: str
      gpuqual_tools:
        description: Copies to use instead of searching, by tool, as the module software_facts takes them.
        type: dict
      gpuqual_lock_timeout:
        description: Seconds to wait for the package manager's lock. By default 600.
        type: int
