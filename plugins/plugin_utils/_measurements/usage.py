"""What the run itself took: the time for which probes held each host, and the energy that its GPUs drew."""

from __future__ import annotations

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
    joules = seconds = before = 0.0
    start = float("-inf")
    for time, power in watts:
        if power is not None and power >= 0:
            if 0 < (span := time - start) <= _LONGEST_GAP_SECONDS:
                joules, seconds = joules + span * (before + power) / 2, seconds + span
            start, before = time, power
    return Energy(joules, seconds)


def _busy(record: Record) -> float:
    """Commands overlap, so this is the length of their union; and never more than the job was allowed."""
    total, reached = 0.0, float("-inf")
    for started, ended in sorted((entry.started, entry.ended) for entry in record.captures.values()):
        if ended > max(started, reached):
            total, reached = total + ended - max(started, reached), ended
    return min(record.allowed or 0.0, total)
