"""Look at a host's software. For the collection's playbooks alone."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ..plugin_utils._evidence.run import Run
from ..plugin_utils._flow import provision
from ..plugin_utils._flow.actions import HostAction


class ActionModule(HostAction):
    def act(self, variables: dict[str, Any], **arguments: Any) -> dict[str, Any]:
        exchange = self.exchange(arguments["run"], arguments["env"])
        if options := provision.look_options(Run(Path(arguments["run"])).settings):
            provision.look(exchange, {**options, "prefix": arguments["prefix"], "paths": arguments["tools"]})
        return {}
