---
- name: Get the distribution's perftest
  ansible.builtin.include_role:
    name: gpuqual.cluster.common
    tasks_from: packages
  vars:
    _common_packages: "{{ _perftest_plan.packages }}"

- name: Confirm that perftest runs
  gpuqual.cluster._recipe:
    recipe: perftest
    confirm: true
