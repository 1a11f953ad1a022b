---
_nccl_tests_options:
  architectures: "{{ nccl_tests_architectures }}"
_nccl_tests_source:
  source: "{{ nccl_tests_source }}"
  sha256: "{{ nccl_tests_sha256 }}"
