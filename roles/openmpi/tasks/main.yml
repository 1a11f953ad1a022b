---
- name: Look for Open MPI
  gpuqual.cluster._recipe:
    recipe: openmpi
    options: "{{ _openmpi_options }}"
  register: _openmpi_plan

- name: Add Open MPI
  when: _openmpi_plan.install
  ansible.builtin.include_tasks: install.yml
