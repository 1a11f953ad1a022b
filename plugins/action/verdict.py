"""Judge the run and write its reports. Fails unless the verdict is accept, which gives the playbook its exit status."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ..plugin_utils._flow.actions import Action
from ..plugin_utils._reports import terminal
from ..plugin_utils._reports.publish import publish
from ..plugin_utils._verdict.rules import Verdict


class ActionModule(Action):
    def act(self, variables: dict[str, Any], **arguments: Any) -> dict[str, Any]:
        folder = Path(arguments["run"])
        report = publish(folder)
        return {
            "failed": report.verdict is not Verdict.ACCEPT,
            "msg": f"{report.verdict.upper()}: {terminal.headline(report)}",
            "gpuqual_verdict": {"verdict": str(report.verdict), "folder": str(folder)},
        }
