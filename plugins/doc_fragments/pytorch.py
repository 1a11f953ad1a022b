"""Options that the modules which run PyTorch share."""

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  gpus:
    description:
      - UUIDs of the GPUs to test. All of them by default.
      - V(cpu) in place of a UUID runs a small version on the CPU, to try the module out.
    type: list
    elements: str
  python:
    description: An interpreter that has PyTorch. By default, C(python3) on PATH.
    type: path
"""
