---
- name: Find the tools
  gpuqual.cluster.software_facts:

- name: Run each tool
  vars:
    tools: "{{ ansible_facts.gpuqual_software.tools }}"
  block:
    - name: Write a megabyte with fio
      ansible.builtin.command:
        cmd: "{{ tools.fio.path }} --name=try --filename=/tmp/fio --size=1m --rw=write --ioengine=libaio"
      register: fio
      changed_when: false
      failed_when: "'io=1024KiB' not in fio.stdout"

    - name: See perftest get as far as looking for an adapter
      ansible.builtin.command: "{{ tools.perftest.path }}/ib_write_bw"
      register: perftest
      changed_when: false
      failed_when: (perftest.stdout ~ perftest.stderr) is not search('(?i)IB device|detect devices')

    - name: Start two ranks of the program that nvcc built against MPI and NCCL
      ansible.builtin.command:
        cmd: "{{ tools.mpirun.path }} --allow-run-as-root --oversubscribe -n 2 {{ tools.nccl_tests.path }}/all_reduce_perf"
      register: ranks
      changed_when: false
      failed_when: ranks.stdout != '2 ranks, CUDA 13000, NCCL 22809, built for sm_90'
