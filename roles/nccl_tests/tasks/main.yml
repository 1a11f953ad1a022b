---
- name: Look for nccl-tests with MPI
  gpuqual.cluster._recipe:
    recipe: nccl_tests
    options: "{{ _nccl_tests_options }}"
  register: _nccl_tests_plan

- name: Add nccl-tests
  when: _nccl_tests_plan.install
  ansible.builtin.include_tasks: install.yml
