---
- name: Inspect the hosts
  gpuqual.cluster._inspect:
    run: "{{ _gpuqual.folder }}"
    step: "{{ _gpuqual_step | default('inspect') }}"
    env: "{{ gpuqual_env | default({}) }}"
