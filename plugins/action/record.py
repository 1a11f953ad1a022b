"""Run one of this collection's modules, and store its captures in the run folder and not in hostvars.

A host that cannot be reached, or on which the module fails, is evidence too: it is recorded, and never failed.
"""

from __future__ import annotations

from typing import Any

from ..plugin_utils._flow.actions import HostAction


class ActionModule(HostAction):
    """Takes `run`, `step`, `module`, `options`, `env`, `seconds`, and `facts`: whether to return the module's."""

    def act(self, variables: dict[str, Any], **arguments: Any) -> dict[str, Any]:
        exchange = self.exchange(arguments["run"], arguments.get("env", {}))
        if not exchange.worth_asking(arguments["step"]):
            return {"state": "skipped", "facts": {}}
        seconds = float(arguments.get("seconds", 300))
        record = exchange.record(arguments["step"], arguments["module"], arguments.get("options", {}), seconds=seconds)
        return {"state": record.state, "reason": record.reason, "facts": self.facts if arguments.get("facts") else {}}
