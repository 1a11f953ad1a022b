"""Judge the run and write its reports. Fails unless the verdict is accept, which gives the playbook its exit status.

A watch has no verdict. It fails on a new fault, or if a host could not be watched.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ..plugin_utils._evidence.run import Run
from ..plugin_utils._flow.actions import Action
from ..plugin_utils._reports import terminal
from ..plugin_utils._reports.publish import publish, publish_watch
from ..plugin_utils._verdict.rules import Verdict


class ActionModule(Action):
    def act(self, variables: dict[str, Any], **arguments: Any) -> dict[str, Any]:
        folder, key = Path(arguments["run"]), Path(arguments["key"]) if arguments.get("key") else None
        if Run(folder).scope.watching:
            seen = publish_watch(folder, key=key)
            return {
                "failed": not seen.quiet,
                "msg": seen.summary,
                "gpuqual_verdict": {"verdict": None, "folder": str(folder)},
            }
        report = publish(folder, key=key)
        return {
            "failed": report.verdict is not Verdict.ACCEPT,
            "msg": f"{report.verdict.upper()}: {terminal.headline(report)}",
            "gpuqual_verdict": {"verdict": str(report.verdict), "folder": str(folder)},
        }
