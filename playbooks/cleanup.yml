---
- name: Remove what gpuqual left on the hosts
  hosts: "{{ gpuqual_hosts | default('all:!bastion' if 'bastion' in groups.all + groups | list else 'all') }}"
  gather_facts: false
  roles: [connection]
  tasks:
    - name: End the jobs, and remove their files and keys
      gpuqual.cluster.job:
        state: absent
        env: "{{ gpuqual_env | default({}) }}"

    - name: Remove the storage test's files, and what was installed under the prefix
      gpuqual.cluster._uninstall:
        prefix: "{{ gpuqual_prefix | default(omit) }}"
        storage: "{{ gpuqual_sla | gpuqual.cluster._storage_path if gpuqual_sla is defined else omit }}"
