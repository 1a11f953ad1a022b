---
- name: Find the hosts' software
  gpuqual.cluster._needs:
    run: "{{ _gpuqual.folder }}"
    prefix: "{{ gpuqual_prefix | default('') }}"
    tools: "{{ gpuqual_tools | default({}) }}"
    env: "{{ gpuqual_env | default({}) }}"
