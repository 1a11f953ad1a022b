---
_openmpi_options:
  headers: "{{ openmpi_headers | bool }}"
