---
# A stage that loads the hosts is a series of rounds, each planned from the evidence of those before it.
- name: Plan the next round
  gpuqual.cluster._plan:
    run: "{{ _gpuqual.folder }}"
    stage: "{{ _gpuqual_stage }}"
  run_once: true  # noqa: run-once[task]
  register: _gpuqual_planned

- name: Run it
  ansible.builtin.include_tasks:
    file: round.yml
    apply: {tags: [always]}
  when: _gpuqual_planned.gpuqual_round is defined
