"""The outputs that programs read: a table of measurements, and inventories."""

from __future__ import annotations

import functools
import json
import re

from .._verdict.rules import Fitness
from .._wording import printable
from .model import Account, Report

_FORMULA = re.compile(r"([;,])(?= *[=+\-@])")


def measurements(report: Account) -> str:
    """A row for each result. The csv module takes over twice as long, on the hashes, which need no quoting."""
    rows = (
        f"{check.id},{_cell(it.where)},{it.status},{_number(it.value)},{_cell(it.unit)},{_number(it.target)},"
        f"{_cell(it.source)},{_cell(it.message)},{' '.join(it.evidence)}\n"
        for check in report.checks
        for it in check.results
    )
    return f"check,where,status,value,unit,target,source,message,evidence\n{''.join(rows)}"


def inventory(report: Report, *, passed: bool) -> str:
    """A host has passed if all its GPUs are fit. Ansible would evaluate `{{ }}` in a string that is not `!unsafe`."""
    about = "whose GPUs are all fit" if passed else "with a GPU that failed or could not be judged"
    lines = ["---", f"# Hosts {about}. The verdict on the fleet as a whole: {report.verdict}."]
    hosts = [host for host in report.hosts if (host.fitness is Fitness.FIT) == passed]
    lines += [f"gpuqual_{'passed' if passed else 'not_passed'}:", "  hosts:" if hosts else "  hosts: {}"]
    for host in hosts:
        lines.append(f"    {_unsafe(host.name)}:")
        lines += [f"      ansible_host: {_unsafe(host.address)}"] if host.address else []
        lines += [f"      ansible_port: {host.ssh_port}"] if host.ssh_port else []
    return "\n".join(lines) + "\n"


@functools.lru_cache(maxsize=4096)
def _cell(text: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, and some start a new cell at any `;`."""
    cell = f";{printable(text)}"
    cell = (_FORMULA.sub(r"\1'", cell) if _FORMULA.search(cell) else cell)[1:]
    return '"{}"'.format(cell.replace('"', '""')) if '"' in cell or "," in cell else cell


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:.6g}"


def _unsafe(text: str) -> str:
    quoted = json.dumps(text, ensure_ascii=not text.isprintable())
    return f"!unsafe {quoted}" if "{" in text else quoted
