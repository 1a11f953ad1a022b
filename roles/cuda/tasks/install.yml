---
- name: Get the distribution's C++ compiler
  when: _cuda_compiler.install
  ansible.builtin.include_role:
    name: gpuqual.cluster.common
    tasks_from: packages
  vars:
    _common_packages: "{{ _cuda_compiler.packages }}"

- name: Get NVIDIA's builds
  when: _cuda_plan.install
  ansible.builtin.include_role:
    name: gpuqual.cluster.common
    tasks_from: parts
  vars:
    _common_plan: "{{ _cuda_plan }}"

- name: Confirm that g++ runs
  gpuqual.cluster._recipe:
    recipe: compiler
    confirm: true

- name: Confirm that nvcc runs
  gpuqual.cluster._recipe:
    recipe: cuda
    options: "{{ _cuda_options }}"
    confirm: true
