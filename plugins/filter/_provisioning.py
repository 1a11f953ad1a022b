"""Filters for the collection's roles and playbooks alone."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ..module_utils._install.trouble import explain


def explain_failure(result: Mapping[str, Any], earlier: Mapping[str, Any] | None = None) -> str:
    """The cause and the cure of a task's failure. A package may be unknown because an `earlier` refresh failed."""
    output = _output(result)
    return str(explain(f"{output}\n{_output(earlier)}" if earlier and "No package matching" in output else output))


def list_failures(failures: Mapping[str, str]) -> str:
    return "\n".join(f"{role}: {message}" for role, message in failures.items())


def storage_path(sla: str) -> str:
    """The folder that this SLA has the storage test write to, or '' for the home folder."""
    from ..plugin_utils._verdict.judgement import read_sla  # needs pydantic, which the roles do without

    storage = read_sla(Path(sla).expanduser())[1].order.storage
    return (storage and storage.path) or ""


def _output(result: Mapping[str, Any]) -> str:
    failed_items = [item for item in result.get("results", []) if isinstance(item, Mapping) and item.get("failed")]
    failure = failed_items[0] if failed_items else result
    return "\n".join(str(failure.get(key) or "") for key in ("msg", "failures", "stderr"))


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"_explain": explain_failure, "_list_failures": list_failures, "_storage_path": storage_path}
