---
- name: Inspect the hosts
  gpuqual.cluster.record:
    run: "{{ _gpuqual.folder }}"
    step: "{{ _gpuqual_step | default('inspect') }}"
    module: inspect_facts
    options: {timeout: "{{ _gpuqual.inspect_seconds }}"}
    seconds: "{{ 6 * _gpuqual.inspect_seconds }}"
    env: "{{ gpuqual_env | default({}) }}"
