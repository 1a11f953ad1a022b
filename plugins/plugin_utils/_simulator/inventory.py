"""The variables that point Ansible at a simulated fleet."""

from __future__ import annotations

import dataclasses
import json
import shlex
import sys
from pathlib import Path
from typing import Any

from .. import _collection
from . import interpreter
from .fleet import Spec, build
from .standins.system import UNREACHABLE


def host_variables(spec: Spec, state: Path) -> dict[str, dict[str, Any]]:
    """Set the fleet up in the empty folder `state`."""
    fleet, script = build(spec), state / "python"
    (state / interpreter.SPEC).write_text(json.dumps(dataclasses.asdict(spec)))
    command = shlex.join([sys.executable, "-m", interpreter.__name__, str(state)])
    script.write_text(f'PYTHONPATH={shlex.quote(str(_collection.SEARCH_PATH))}:"$PYTHONPATH" exec {command} "$@"\n')
    alive = {"ansible_connection": "local"}
    dead = {"ansible_connection": "ssh", "ansible_ssh_common_args": "-o ProxyCommand=false"}  # contacts nothing
    return {
        name: {
            **(dead if host.has(UNREACHABLE) else alive),
            "ansible_host": host.ip(),
            "ansible_python_interpreter": f"/bin/sh {shlex.quote(str(script))} {name}",
            "ansible_become": False,
            "gpuqual_simulated": True,
        }
        for name, host in fleet.hosts.items()
    }
