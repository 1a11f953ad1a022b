---
- name: Inspect again, for errors that load brought out
  gpuqual.cluster.record:
    run: "{{ _gpuqual.folder }}"
    step: inspect-after
    module: inspect_facts
    options: {timeout: "{{ _gpuqual.inspect_seconds }}"}
    seconds: "{{ 6 * _gpuqual.inspect_seconds }}"
    env: "{{ gpuqual_env | default({}) }}"

- name: Remove the jobs' files
  gpuqual.cluster.jobs:
    run: "{{ _gpuqual.folder }}"
    state: absent
    env: "{{ gpuqual_env | default({}) }}"

- name: Judge
  gpuqual.cluster.verdict:
    run: "{{ _gpuqual.folder }}"
    key: "{{ _gpuqual.key }}"
  run_once: true  # noqa: run-once[task]
