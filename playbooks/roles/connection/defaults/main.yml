---
# A role's defaults need no ansible.cfg, and yield to anything that the user sets.
ansible_pipelining: true  # noqa: var-naming[no-role-prefix]
ansible_python_interpreter: auto_silent  # noqa: var-naming[no-role-prefix]
