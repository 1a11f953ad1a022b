"""A stand-in for a host's Python: it runs Ansible's payload with the Machine replaced. Usage: STATE HOST [PAYLOAD]"""

from __future__ import annotations

import importlib
import json
import re
import sys
from pathlib import Path

from ...module_utils import _machine
from .fleet import Spec, build
from .machine import SimulatedMachine

SPEC = "fleet.json"
# The private modules, which begin with an underscore, install things and do not go through the Machine.
_HARMLESS = r"ansible_collections\.gpuqual\.cluster\.plugins\.modules\.[a-z]|ansible\.modules\.ping\b"


def main(state: str, host: str, script: str | None = None) -> None:
    payload = Path(script).read_text() if script else sys.stdin.read()
    if not re.search(_HARMLESS, payload):
        print(
            json.dumps(
                {"failed": True, "msg": "a simulated host runs gpuqual's own modules only, and installs nothing"}
            )
        )
        return
    fleet = build(Spec(**json.loads((Path(state) / SPEC).read_text())))
    machine = SimulatedMachine(fleet.hosts[host], Path(state))
    vars(_machine)["Machine"] = lambda: machine
    importlib.import_module("ansible.module_utils")  # the installed copy is compiled already, unlike the payload's
    del sys.argv[1:]
    exec(compile(payload, "<payload>", "exec"), {"__name__": "__main__"})


if __name__ == "__main__":
    main(*sys.argv[1:4])
