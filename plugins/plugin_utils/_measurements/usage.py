"""What the run itself took: the time for which probes held each host, and the energy that its GPUs drew."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import NamedTuple

from .._evidence.run import Host
from .._evidence.step import Record
from .case import measured

#: Across a longer gap between samples, the power drawn is not known.
_LONGEST_GAP_SECONDS = 10


class Energy(NamedTuple):
    joules: float
    seconds: float


@measured
def held_seconds(host: Host) -> float:
    """From the hosts' own times for each command. Waiting for a job's start or for a partner is left out."""
    return sum(_busy(step.record) for step in host.steps.values() if step.record.start)


def energy(watts: Iterable[tuple[float, float | None]]) -> Energy:
    """Of one GPU, from its samples as (time, watts)."""
    known = [(time, power) for time, power in watts if power is not None and power >= 0]
    spans = [
        (end - start, (before + after) / 2)
        for (start, before), (end, after) in itertools.pairwise(known)
        if 0 < end - start <= _LONGEST_GAP_SECONDS
    ]
    return Energy(sum(seconds * power for seconds, power in spans), sum(seconds for seconds, _ in spans))


def _busy(record: Record) -> float:
    """Commands overlap, so this is the length of their union; and never more than the job was allowed."""
    total, reached = 0.0, float("-inf")
    for started, ended in sorted((entry.started, entry.ended) for entry in record.captures.values()):
        if ended > max(started, reached):
            total, reached = total + ended - max(started, reached), ended
    return min(record.allowed or 0.0, total)
