"""One round, in which every host is sampled and none is loaded."""

from __future__ import annotations

from .._measurements import activity, inspection
from .._measurements.case import Case, available
from .rounds import Round, has_run


def plan(case: Case) -> Round | None:
    if has_run(case, activity.STEP):
        return None
    seconds = case.settings.watch_seconds
    options = {"seconds": seconds, "interval": activity.interval(seconds)}
    hosts = {host: options for host, gpus in available(inspection.gpus, case.hosts) if host.answering and gpus}
    return Round(activity.STEP, "sampling, with no load", "watch", hosts, seconds, allowed=seconds + 60, together=False)
