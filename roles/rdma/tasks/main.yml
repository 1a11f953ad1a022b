---
- name: Look at the RDMA stack
  gpuqual.cluster._recipe:
    recipe: rdma
  register: _rdma_plan

- name: Add what the RDMA stack lacks
  when: _rdma_plan.install
  ansible.builtin.include_tasks: install.yml
