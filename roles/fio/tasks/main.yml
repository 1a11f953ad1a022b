---
- name: Look for fio
  gpuqual.cluster._recipe:
    recipe: fio
  register: _fio_plan

- name: Add fio
  when: _fio_plan.install
  ansible.builtin.include_tasks: install.yml
