"""The verdict as it is printed."""

from __future__ import annotations

import os
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from .._checks.results import Status
from .._wording import count, duration, printable, some
from .findings import Finding, findings
from .model import Report

_MOST_FINDINGS = 25
_LABELS = {Status.FAIL: "fail", Status.WARN: "warn", Status.WAIVED: "waived"}
_STYLES = {"accept": "1;32", "reject": "1;31", "inconclusive": "1;33", "fail": "31", "open": "33", "warn": "33"}


def wants_colour() -> bool:
    plain = any(os.environ.get(name) for name in ("NO_COLOR", "ANSIBLE_NOCOLOR")) or os.environ.get("TERM") == "dumb"
    return not plain and sys.stdout.isatty()


def headline(report: Report) -> str:
    statuses = Counter(check.status for check in report.checks)
    tally = [f"{count(statuses[Status.PASS] + statuses[Status.WARN], 'check')} met"]
    for status, words in ((Status.FAIL, "not met"), (Status.WAIVED, "waived"), (Status.UNKNOWN, "could not be judged")):
        if statuses[status]:
            tally.append(f"{statuses[status]} {words}")
    return " · ".join([report.summary, ", ".join(tally), duration(report.seconds)])


def render(report: Report, *, colour: bool, location: Path | None = None) -> str:
    def styled(word: str, text: str) -> str:
        return f"\x1b[{_STYLES.get(word, '2')}m{text}\x1b[0m" if colour else text

    lines = [f"{styled(report.verdict, report.verdict.upper())}  {headline(report)}"]
    lines += [styled("note", note) for note in _notes(report)]
    found = findings(report)
    lines += [""] if found else []
    for finding in found[:_MOST_FINDINGS]:
        label = _LABELS.get(finding.status, "open" if finding.blocks else "gap")
        lines.append(f"{styled(label, label.ljust(4))}  {printable(_describe(finding))}")
        lines += [styled("advice", f"      {printable(finding.advice)}")] if finding.advice else []
    if len(found) > _MOST_FINDINGS:
        lines.append(f"      and {count(len(found) - _MOST_FINDINGS, 'more finding')} in the report")
    return "\n".join([*lines, "", f"Report: {shortest(location)}"] if location else lines)


def shortest(path: Path) -> str:
    """From the working directory, where that is shorter."""
    return printable(str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path))


def _notes(report: Report) -> Iterator[str]:
    if report.simulated:
        yield "Simulated: no hardware was measured."
    if report.sla is None:
        yield "No SLA was given, so reference targets decided."


def _describe(finding: Finding) -> str:
    checks = sorted(finding.checks, key=lambda check: not check.required)
    ids = checks[0].id if len(checks) == 1 else f"{checks[0].id} and {count(len(checks) - 1, 'more check')}"
    first = finding.results[0]
    varied = any(result.message != first.message for result in finding.results)
    example = f"{'at worst' if first.value is not None else 'for one'}, {first.where}: " if varied else ""
    return f"{some(finding.places)}  {ids}  {example}{first.message}"
