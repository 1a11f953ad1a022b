---
- name: Get the distribution's Open MPI
  ansible.builtin.include_role:
    name: gpuqual.cluster.common
    tasks_from: packages
  vars:
    _common_packages: "{{ _openmpi_plan.packages }}"

- name: Confirm that mpirun runs
  gpuqual.cluster._recipe:
    recipe: openmpi
    options: "{{ _openmpi_options }}"
    confirm: true
