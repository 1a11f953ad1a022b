---
- name: Start the jobs
  gpuqual.cluster._jobs:
    run: "{{ _gpuqual.folder }}"
    step: "{{ _gpuqual_planned.gpuqual_round.step }}"
    state: started
    exclusive: "{{ gpuqual_exclusive | default(false) | bool }}"
    env: "{{ gpuqual_env | default({}) }}"

- name: Collect them
  gpuqual.cluster._jobs:
    run: "{{ _gpuqual.folder }}"
    step: "{{ _gpuqual_planned.gpuqual_round.step }}"
    state: finished
    env: "{{ gpuqual_env | default({}) }}"

- name: Go on with the stage
  ansible.builtin.import_tasks: load.yml
