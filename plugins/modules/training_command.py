"""Module gpuqual.cluster.training_command."""

from __future__ import annotations

DOCUMENTATION = r"""
module: training_command
short_description: Run your own training command as a probe
description:
  - Runs the command with C(sh) in the user's home folder, under a deadline, and fails unless it exits with status 0.
  - "Reads a figure from the last line such as C(gpuqual figure: 1234.5 tokens/s) that the command prints."
  - Sets C(MASTER_ADDR), C(MASTER_PORT), C(NODE_RANK) and C(NNODES), and the same with C(PET_) in front for torchrun.
author: The gpuqual authors
extends_documentation_fragment: [gpuqual.cluster.probe, gpuqual.cluster.probe.load]
options:
  command:
    description: A shell command. It becomes part of the captures, so pass secrets in O(env).
    type: str
    required: true
  python:
    description: An interpreter whose folder goes first on PATH, so that C(python) and C(torchrun) are its own.
    type: path
  timeout:
    description: Seconds after which the command is ended.
    type: float
    default: 600
  address:
    description: The address of the first host of the job.
    type: str
    default: 127.0.0.1
  port:
    description: The port on which that host waits for the others.
    type: int
    default: 29500
  node_rank:
    description: This host's place in the job, from 0.
    type: int
    default: 0
  nodes:
    description: The number of hosts in the job.
    type: int
    default: 1
"""

EXAMPLES = r"""
- name: Train for a hundred steps
  gpuqual.cluster.training_command:
    command: cd project && torchrun --nproc-per-node=gpu train.py --steps=100
    python: /opt/venv/bin/python
"""

RETURN = r"""
ansible_facts:
  description: Facts under the one key C(gpuqual_training_command).
  returned: success, without O(job)
  type: dict
  contains:
    gpuqual_training_command:
      description:
        - The command's C(seconds), and the C(figure) and C(unit) that it printed, or null.
      type: dict
captures:
  description: As M(gpuqual.cluster.inspect_facts) returns them.
  returned: always
  type: list
  elements: dict
"""

from ..module_utils import _module
from ..module_utils._probes import training_command
from ..module_utils._service import Service

SERVICE = Service(
    fact="gpuqual_training_command",
    options={
        "command": {"type": "str", "required": True},
        "python": {"type": "path"},
        "timeout": {"type": "float", "default": 600},
        "address": {"type": "str", "default": "127.0.0.1"},
        "port": {"type": "int", "default": 29500},
        "node_rank": {"type": "int", "default": 0},
        "nodes": {"type": "int", "default": 1},
    },
    probe=training_command.probe,
    facts=training_command.facts,
    loads=True,
)

if __name__ == "__main__":
    _module.run(SERVICE)
