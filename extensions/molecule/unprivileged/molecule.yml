---
# Two bare hosts that share a home folder, as a user who has no sudo: everything goes under the prefix.
scenario:
  name: unprivileged
