---
- name: Mark the time before any role has run
  hosts: all
  gather_facts: false
  tasks:
    - name: Leave a file to compare with
      ansible.builtin.copy:
        dest: /tmp/before-check-mode
        content: ""
        mode: "0600"
