---
_common_lock_timeout: "{{ 1 if _common_waited is defined else gpuqual_lock_timeout | default(600) }}"
