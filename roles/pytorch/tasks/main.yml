---
- name: Look for a PyTorch that suits the GPUs
  gpuqual.cluster._recipe:
    recipe: pytorch
    options: "{{ _pytorch_options }}"
  register: _pytorch_plan

- name: Add PyTorch
  when: _pytorch_plan.install
  ansible.builtin.include_tasks: install.yml
