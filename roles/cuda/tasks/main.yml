---
- name: Look for a CUDA compiler and NCCL
  gpuqual.cluster._recipe:
    recipe: cuda
    options: "{{ _cuda_options }}"
  register: _cuda_plan

- name: Look for the C++ compiler that nvcc needs
  gpuqual.cluster._recipe:
    recipe: compiler
  register: _cuda_compiler

- name: Add what is lacking
  when: _cuda_plan.install or _cuda_compiler.install
  ansible.builtin.include_tasks: install.yml
