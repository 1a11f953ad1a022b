---
- name: Get the headers that perftest needs
  ansible.builtin.include_role:
    name: gpuqual.cluster.common
    tasks_from: packages
  vars:
    _common_packages: "{{ _perftest_cuda.packages }}"

- name: Get CUDA
  ansible.builtin.include_role:
    name: gpuqual.cluster.cuda

- name: Plan the build
  gpuqual.cluster._recipe:
    recipe: perftest_cuda_build
    options: "{{ _perftest_source }}"
  register: _perftest_build

- name: Build perftest
  ansible.builtin.include_role:
    name: gpuqual.cluster.common
    tasks_from: parts
  vars:
    _common_plan: "{{ _perftest_build }}"

- name: Confirm that perftest can use GPU memory
  gpuqual.cluster._recipe:
    recipe: perftest_cuda
    options: "{{ _perftest_options }}"
    confirm: true
