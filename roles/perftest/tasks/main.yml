---
- name: Look for perftest
  gpuqual.cluster._recipe:
    recipe: perftest
  register: _perftest_plan

- name: Add perftest
  when: _perftest_plan.install
  ansible.builtin.include_tasks: package.yml

- name: See whether GPUDirect calls for a build with CUDA
  gpuqual.cluster._recipe:
    recipe: perftest_cuda
    options: "{{ _perftest_options }}"
  register: _perftest_cuda

- name: Add perftest with CUDA
  when: _perftest_cuda.install
  ansible.builtin.include_tasks: build.yml
