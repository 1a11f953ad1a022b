---
- name: Qualify a rented GPU cluster
  ansible.builtin.import_playbook: gpuqual.cluster.qualify
