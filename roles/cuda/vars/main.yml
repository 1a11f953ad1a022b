---
_cuda_options:
  index_url: "{{ cuda_index_url }}"
  archive_url: "{{ cuda_archive_url }}"
