"""Fit an exponential decay to a GPU's temperature after its load has ended."""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

# From 1 s to about 5 minutes, each 3% above the last.
_TIME_CONSTANTS = [1.03**step for step in range(194)]
# The sensor reads whole degrees, so a smaller fall is a step or two and not a curve.
_LEAST_FALL = 3


@dataclass(frozen=True)
class Decay:
    """`fit` is r²: the share of the readings' variance that the curve explains."""

    seconds: float
    fit: float


def decay(times: Sequence[float], celsius: Sequence[float]) -> Decay | None:
    """None if the temperature hardly fell.

    For a given time constant, the final temperature and the height above it are a straight-line fit.
    """
    if celsius[0] - min(celsius) < _LEAST_FALL or times[-1] - times[0] < 1:
        return None

    def fit(constant: float) -> float:
        curve = [math.exp(-(time - times[0]) / constant) for time in times]
        return max(statistics.correlation(curve, celsius), 0) ** 2

    best = max(_TIME_CONSTANTS[::8], key=fit)
    best = max((constant for constant in _TIME_CONSTANTS if 0.79 < constant / best < 1.27), key=fit)
    return Decay(best, fit(best))
