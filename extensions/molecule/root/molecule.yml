---
# A bare host, as root: the package manager installs what the distribution has.
scenario:
  name: root
