---
- name: See that check mode changed nothing
  hosts: all
  gather_facts: false
  tasks:
    - name: Look for anything newer than the mark
      ansible.builtin.command:
        cmd: find /etc /home /opt /root /usr /var/cache /var/lib -newer /tmp/before-check-mode -not -path '*/.ansible*'
      register: newer
      changed_when: false
      failed_when: newer.stdout != ''
