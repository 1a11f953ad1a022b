---
- name: Look for GPUs that have no driver
  gpuqual.cluster._recipe:
    recipe: nvidia_driver
    options: "{{ _nvidia_driver_options }}"
  register: _nvidia_driver_plan

- name: Add the NVIDIA driver
  when: _nvidia_driver_plan.install
  ansible.builtin.include_tasks: install.yml
