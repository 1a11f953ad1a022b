---
perftest_cuda: auto
perftest_source: >-
  https://github.com/linux-rdma/perftest/releases/download/25.10.0-0.128/perftest-25.10.0-0.128.gd01b183.tar.gz
perftest_sha256: 750bc48b1d9362996de1d2bbe36d3b25f067b5077177d39c2faeb472bd5a7194
