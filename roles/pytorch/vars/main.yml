---
_pytorch_options:
  requirements: "{{ pytorch_requirements }}"
  index_url: "{{ pytorch_index_url }}"
