---
_perftest_options:
  build: "{{ perftest_cuda }}"
_perftest_source:
  source: "{{ perftest_source }}"
  sha256: "{{ perftest_sha256 }}"
