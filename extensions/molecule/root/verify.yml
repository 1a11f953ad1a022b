---
- name: See that the tools work
  hosts: all
  gather_facts: false
  tasks:
    - name: Run the tools
      ansible.builtin.import_tasks: ../common/tasks/tools_run.yml

    - name: See that packages went to the system, and the rest under the prefix
      ansible.builtin.assert:
        that:
          - ansible_facts.gpuqual_software.tools.fio.path == '/usr/bin/fio'
          - ansible_facts.gpuqual_software.tools.nvcc.path == '/opt/gpuqual/cuda/bin/nvcc'
