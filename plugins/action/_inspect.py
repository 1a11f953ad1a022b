"""Inspect a host, and store its captures in the run folder and not in hostvars.

A host that cannot be reached, or on which the module fails, is evidence too: it is recorded, and never failed.
"""

from __future__ import annotations

from typing import Any

from ..plugin_utils._flow.actions import HostAction


class ActionModule(HostAction):
    def act(self, variables: dict[str, Any], **arguments: Any) -> dict[str, Any]:
        self.exchange(arguments["run"], arguments["env"]).inspect(arguments["step"])
        return {}
