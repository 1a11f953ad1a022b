---
- name: Install what the chosen stages need
  hosts: "{{ gpuqual_hosts | default('all:!bastion' if 'bastion' in groups.all + groups | list else 'all') }}"
  gather_facts: false
  vars:
    _gpuqual_settings:
      profile: "{{ gpuqual_profile | default('standard') }}"
      stages: "{{ gpuqual_stages | default(omit) }}"
  roles: [connection]
  tasks:
    - name: Provision
      ansible.builtin.import_tasks: stages/provision.yml

    - name: Say what could not be installed
      ansible.builtin.fail:
        msg: "{{ _gpuqual_needs.failures | gpuqual.cluster._list_failures }}"
      when: _gpuqual_needs.failures | length > 0
