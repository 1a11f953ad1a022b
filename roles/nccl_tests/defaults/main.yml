---
nccl_tests_source: https://github.com/NVIDIA/nccl-tests/archive/refs/tags/v2.16.9.tar.gz
nccl_tests_sha256: ""
nccl_tests_architectures: []
