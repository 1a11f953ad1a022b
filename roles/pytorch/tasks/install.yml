---
- name: Make a virtual environment
  ansible.builtin.include_role:
    name: gpuqual.cluster.common
    tasks_from: parts
  vars:
    _common_plan: "{{ _pytorch_plan }}"

- name: Confirm that PyTorch loads
  gpuqual.cluster._recipe:
    recipe: pytorch
    options: "{{ _pytorch_options }}"
    confirm: true
