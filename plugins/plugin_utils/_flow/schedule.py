"""Turn a stage's next round into each host's orders."""

from __future__ import annotations

import math
import statistics
import time
from pathlib import Path

from .._evidence.step import Record
from .._measurements.case import Case
from .._planning import compute, fabric, storage, training, transfer, watch
from .._planning.rounds import Round
from .._verdict.judgement import open_case

_PLANNERS = {
    module.__name__.rpartition(".")[2]: module for module in (transfer, compute, fabric, storage, training, watch)
}
_LOOK_BEFORE_LOAD_SECONDS = 2.0


def schedule(folder: Path, stage: str, *, forks: int) -> tuple[Round, float] | None:
    """The round, now on record as `planned` steps, and how many seconds from now it starts."""
    case = open_case(folder)
    wanted = stage in (["watch"] if case.run.scope.watching else case.settings.stages)
    chosen = _PLANNERS[stage].plan(case) if wanted else None
    if chosen is None or not chosen.options:
        return None
    if any(chosen.step in host.steps for host in chosen.options):
        raise RuntimeError(f"the {stage} planner asked for {chosen.step} twice")
    lead, now = _lead(case, len(chosen.options), forks) if chosen.together else 0.0, time.time()
    times = {"start": now + lead if chosen.together else None, "allowed": chosen.allowed}
    for host, options in chosen.options.items():
        record = Record(module=chosen.module, options=dict(options), state="planned", began=now)
        host.keep(chosen.step, record.model_copy(update=times))
    return chosen, lead


def _lead(case: Case, hosts: int, forks: int) -> float:
    """Ansible tells `forks` hosts at a time. Allow twice what that has taken so far, and a pause between hosts."""
    if hosts == 1:
        return 0.0
    latencies = [step.record.latency for host in case.hosts for step in host.steps.values() if step.record.latency]
    each = statistics.median(latencies) if latencies else 1.0
    return _LOOK_BEFORE_LOAD_SECONDS + 2 * each * math.ceil(hosts / forks) + 0.05 * len(case.hosts)
