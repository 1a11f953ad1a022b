---
- name: Get the distribution's fio
  ansible.builtin.include_role:
    name: gpuqual.cluster.common
    tasks_from: packages
  vars:
    _common_packages: "{{ _fio_plan.packages }}"

- name: Confirm that fio runs
  gpuqual.cluster._recipe:
    recipe: fio
    confirm: true
