"""Hold a figure against the SLA's target, or else against the reference."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from .._gpus.catalogue import Healthy
from .._measurements.case import Case
from .._sla.model import Scale
from .._wording import figure
from .results import Place, Result, Status, at


@dataclass(frozen=True)
class Reference:
    """Where a figure warns and where it fails; either may be None. A `%` in the SLA is a share of `base`."""

    source: str
    warn: float | None = None
    fail: float | None = None
    base: float | None = None

    @classmethod
    def share_of(cls, base: float, source: str, *, warn: float | None = 0.90, fail: float | None = 0.75) -> Reference:
        return cls(source, warn and warn * base, fail and fail * base, base)

    def describe(self, limit: float) -> str:
        return f"{limit / self.base:.0%} of {self.source}" if self.base and limit != self.base else self.source


def best_reference(
    unit: str, *, healthy: Healthy | None, datasheet: float | None = None, peers: float | None = None
) -> Reference | None:
    """The model's healthy figure; or else a loose share of its datasheet; or else its peers in the fleet."""
    if healthy:
        return Reference.share_of(healthy.value, f"a healthy {figure(healthy.value, unit)}, {healthy.source}")
    if datasheet:
        return Reference.share_of(datasheet, f"the datasheet's {figure(datasheet, unit)}", warn=None, fail=0.45)
    return Reference.share_of(peers, f"its peers' {figure(peers, unit)}") if peers else None


class Judge:
    """What a check's function is given: the case, and the SLA's target for that check."""

    def __init__(self, case: Case, check_id: str, scale: Scale | None) -> None:
        self.case = case
        self.order = case.order
        self.target = case.sla.targets.get(check_id)
        self._scale = scale

    @property
    def has_figure(self) -> bool:
        """Whether the SLA gives this check a figure, and does not merely require it."""
        return self.target is not None and (self.target.value is not None or self.target.share is not None)

    def without_target(self) -> Judge:
        """A judge of what the hardware should deliver, whatever the contract says."""
        return Judge(self.case, "", self._scale)

    def grade(
        self,
        place: Place,
        readings: Sequence[float],
        reference: Reference | None,
        evidence: Iterable[str],
        *,
        what: str = "",
        peers: float | None = None,
        note: str = "",
    ) -> Result:
        """The best reading decides, so a retest can clear a figure. `what` follows the figure: `to the GPU`."""
        assert self._scale is not None, "a check that grades figures must declare its scale"
        unit = self._scale.unit
        best = max(readings) if self._scale.bound == "floor" else min(readings)
        status, limit, source = self._decide(best, reference)
        value = readings[0] if status is Status.FAIL else best
        words = [f"{figure(value, unit)} {what}".rstrip() + _retests(value, readings)]
        near_peers = 0.9 if self._scale.bound == "floor" else 1.1
        if peers and status is not Status.PASS and self._misses(best, peers * near_peers):
            words.append(f"its peers reach {figure(peers)}")
        words.append(source if limit is None else f"{self._scale.bound} {figure(limit)}, {source}")
        message = "; ".join(filter(None, [*words, note]))
        action = "Give this check a target in the SLA." if reference is None and limit is None else ""
        return Result(at(place), status, message, tuple(evidence), action, value, unit, tuple(readings), limit, source)

    def _decide(self, value: float, reference: Reference | None) -> tuple[Status, float | None, str]:
        if self.has_figure:
            return self._by_contract(value, reference)
        if reference is None:
            return Status.WARN, None, "there is no reference to hold it against"
        for status, limit in ((Status.FAIL, reference.fail), (Status.WARN, reference.warn)):
            if limit is not None and self._misses(value, limit):
                return status, limit, reference.describe(limit)
        limit = reference.warn if reference.fail is None else reference.fail
        return Status.PASS, limit, reference.source if limit is None else reference.describe(limit)

    def _by_contract(self, value: float, reference: Reference | None) -> tuple[Status, float | None, str]:
        assert self.target is not None
        limit, source = self.target.value, "from the SLA"
        if limit is None:
            if reference is None or reference.base is None:
                return Status.UNKNOWN, None, "the SLA's percentage has nothing to be a share of here; give a figure"
            limit = reference.base * (self.target.share or 0) / 100
            source = f"the SLA's {self.target.share:g}% of {reference.source}"
        if self._misses(value, limit):
            return Status.FAIL, limit, source
        if reference and reference.fail is not None and self._misses(value, reference.fail):
            return Status.WARN, limit, f"{source}, is met, but this is far from {reference.source}"
        return Status.PASS, limit, source

    def _misses(self, value: float, limit: float) -> bool:
        """Written so that NaN misses."""
        assert self._scale is not None
        return not (value >= limit - 1e-9 if self._scale.bound == "floor" else value <= limit + 1e-9)


def _retests(shown: float, readings: Sequence[float]) -> str:
    if len(readings) < 2:
        return ""
    if shown != readings[0]:
        return f" on retest ({figure(readings[0])} at first)"
    return f" ({', '.join(map(figure, readings[1:]))} on retest)"
