"""The results that need a reader's attention, with repeats folded: the same finding on 200 hosts is one."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from .._checks.results import Status
from .model import Check, Report, Result

_ORDER = (Status.FAIL, Status.UNKNOWN, Status.NOT_RUN, Status.WARN, Status.WAIVED)


@dataclass
class Finding:
    """`results[0]` speaks for the rest. Several `checks` share a finding when one cause left them all unjudged."""

    status: Status
    checks: list[Check] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)
    places: list[str] = field(default_factory=list)

    @property
    def blocks(self) -> bool:
        """Whether this stands between the fleet and an accept, unlike a mere gap."""
        return self.status in (Status.UNKNOWN, Status.NOT_RUN) and any(check.required for check in self.checks)

    @property
    def advice(self) -> str:
        result, check = self.results[0], self.checks[0]
        if self.status is Status.FAIL:
            return f"{check.impact} {result.action or check.action}"
        return result.action or (check.action if self.status is Status.WARN else "")


def findings(report: Report) -> list[Finding]:
    """Worst first. `fleet.fit` is left out: the verdict's own line says it."""
    grouped: dict[tuple[str, ...], Finding] = {}
    for check in report.checks:
        for result in check.results:
            left_out = result.status is Status.NOT_RUN and not check.required
            if result.status in _ORDER and not left_out and (check.id != "fleet.fit"):
                finding = grouped.setdefault(_key(check, result), Finding(result.status))
                finding.results.append(result)
                if not finding.checks or finding.checks[-1] is not check:
                    finding.checks.append(check)
    sizes = {host.name: len(host.gpus) for host in report.hosts}
    for finding in grouped.values():
        finding.results.sort(key=_shortfall, reverse=True)
        finding.places = _places([result.where for result in finding.results], sizes)
    return sorted(grouped.values(), key=lambda finding: (_ORDER.index(finding.status), not finding.blocks))


def _key(check: Check, result: Result) -> tuple[str, ...]:
    if result.status in (Status.UNKNOWN, Status.NOT_RUN):
        without_address = re.sub(r"host \S+ port \d+", "", result.message)
        return result.status, without_address.replace(result.where.partition("/")[0], "")
    if result.value is None:
        return result.status, check.id, re.sub(r"pid \d+|[\d,]+ MiB", "", result.message)
    return result.status, check.id, re.sub(r"[\d.,]+", "", result.message.partition(";")[0]), result.source


def _shortfall(result: Result) -> float:
    return abs(result.value - result.target) if result.value is not None and result.target is not None else 0


def _places(wheres: list[str], gpus_by_host: dict[str, int]) -> list[str]:
    """In the order given, with all the GPUs of a host folded into its name."""
    parts: dict[str, list[str]] = {}
    for where in dict.fromkeys(wheres):
        gpu = re.fullmatch(r"(.*)/gpu\d+", where)
        parts.setdefault(gpu[1] if gpu and gpu[1] in gpus_by_host else where, []).append(where)
    return [
        place
        for host, names in parts.items()
        for place in ([host] if host in names or len(names) == gpus_by_host[host] > 1 else names)
    ]
