"""nvidia-smi's `--query-gpu` and `--query-compute-apps`, as CSV with a header, sampled in a loop with TZ=UTC."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import datetime, timezone

from .text import ParseError, integer, number

# The software power cap (0x4) is not among these: a healthy GPU is at its cap whenever it is busy.
_SLOWDOWNS = {
    0x8: "hardware slowdown",
    0x20: "thermal slowdown",
    0x40: "hardware thermal slowdown",
    0x80: "power brake",
}


@dataclass(frozen=True)
class Sample:
    """What the GPU did not report is None. `busy` is the percentage of the time in which a kernel ran."""

    time: float
    uuid: str
    celsius: float | None
    memory_celsius: float | None
    watts: float | None
    megahertz: float | None
    used_mib: float | None
    slowdowns: tuple[str, ...] | None
    busy: float | None = None


@dataclass(frozen=True)
class Process:
    time: float
    uuid: str
    pid: int | None
    name: str


def parse(text: str) -> list[Sample]:
    return [
        Sample(
            time=time,
            uuid=row.get("uuid", ""),
            celsius=number(row.get("temperature.gpu")),
            memory_celsius=number(row.get("temperature.memory")),
            watts=number(row.get("power.draw")),
            megahertz=number(row.get("clocks.current.sm")),
            used_mib=number(row.get("memory.used")),
            slowdowns=_slowdowns(row.get("clocks_event_reasons.active") or row.get("clocks_throttle_reasons.active")),
            busy=number(row.get("utilization.gpu")),
        )
        for time, row in _rows(text)
    ]


def processes(text: str) -> list[Process]:
    return [
        Process(time, row.get("gpu_uuid", ""), integer(row.get("pid")), row.get("process_name", ""))
        for time, row in _rows(text)
    ]


def _rows(text: str) -> list[tuple[float, dict[str, str]]]:
    """The text after the last newline is left out: the sampler is ended in mid-line as often as not."""
    header = re.search(r"^timestamp,.*", text, re.MULTILINE)
    if not header:
        raise ParseError("no header from nvidia-smi's query")
    columns = [title.partition("[")[0].strip() for title in header.group().split(",")]
    rows = []
    for line in text[header.end() :].split("\n")[:-1]:
        cells = [cell.strip() for cell in line.split(",", len(columns) - 1)]
        time = _time(cells[0])
        if time is not None and len(cells) == len(columns):
            rows.append((time, dict(zip(columns, cells))))
    return rows


def _time(cell: str) -> float | None:
    try:
        return datetime.fromisoformat(cell.replace("/", "-")).replace(tzinfo=timezone.utc).timestamp()
    except ValueError:
        return None


def _slowdowns(cell: str | None) -> tuple[str, ...] | None:
    if not cell or not re.fullmatch(r"0x[0-9A-Fa-f]{1,16}", cell):
        return None
    return tuple(name for bit, name in _SLOWDOWNS.items() if int(cell, 16) & bit)
