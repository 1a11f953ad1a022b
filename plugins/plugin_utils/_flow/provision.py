"""Look at a host's software within a run, before provisioning and after each role, and keep the evidence."""

from __future__ import annotations

import time
from collections.abc import Mapping
from typing import Any

from ...module_utils._software.model import Software
from .._evidence.run import Host
from .._evidence.settings import Settings
from .._evidence.step import Record, store
from .._measurements import software
from .._measurements.case import optional
from .exchange import Exchange

#: Enough for a driver that hangs and for an import of PyTorch from a cold network disk.
_LOOK_SECONDS = 600


def look(exchange: Exchange, options: Mapping[str, Any], *, after: str = "") -> Software | None:
    """None if the host does not say what it has. The step then holds the reason."""
    step = f"{software.FIRST}-{after}" if after else software.FIRST
    if not exchange.worth_asking(step):
        return None
    exchange.record(step, "software_facts", options, seconds=_LOOK_SECONDS)
    return optional(software.found, exchange.host)


def look_options(settings: Settings) -> dict[str, Any] | None:
    """None if the run has no use for the answer."""
    stages = set(settings.stages)
    if not settings.installs and stages <= {"inspect", "transfer"}:
        return None
    # The fabric stage falls back on PyTorch.
    return {"torch": bool(stages & {"compute", "training", "fabric"}), "timeout": settings.inspect_seconds}


def record_attempt(host: Host, role: str, *, began: float, failure: str) -> None:
    record = Record(module=role, state="failed" if failure else "ok", reason=failure, began=began, ended=time.time())
    store(host.folder / f"{software.INSTALL}{role}", record)
    vars(host).pop("steps", None)
