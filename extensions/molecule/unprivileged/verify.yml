---
- name: See that the tools work
  hosts: all
  gather_facts: false
  tasks:
    - name: Run the tools
      ansible.builtin.import_tasks: ../common/tasks/tools_run.yml

    - name: See that all of them are under the prefix
      ansible.builtin.assert:
        that: item.value.path.startswith('/home/tenant/.local/share/gpuqual/')
        quiet: true
      loop: "{{ ansible_facts.gpuqual_software.tools | dict2items }}"
      loop_control:
        label: "{{ item.key }}"
