"""nvidia-smi's `--query-gpu` and `--query-compute-apps`, as CSV with a header, sampled in a loop with TZ=UTC."""

from __future__ import annotations

import functools
import re
from datetime import datetime
from itertools import repeat
from typing import Iterator, NamedTuple, Sequence

from .text import ParseError, integer, number

# The software power cap (0x4) is not among these: a healthy GPU is at its cap whenever it is busy.
_SLOWDOWNS = {
    0x8: "hardware slowdown",
    0x20: "thermal slowdown",
    0x40: "hardware thermal slowdown",
    0x80: "power brake",
}


class Sample(NamedTuple):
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


class Process(NamedTuple):
    uuid: str
    pid: int | None
    name: str


def parse(text: str) -> list[Sample]:
    table = _columns(text)
    absent = [""] * len(table["timestamp"])

    def numbers(title: str) -> Iterator[float | None]:
        return map(number, table.get(title, absent))

    reasons = table.get("clocks_event_reasons.active") or table.get("clocks_throttle_reasons.active", absent)
    rows = zip(
        map(_time, table["timestamp"]),
        map(str.strip, table.get("uuid", absent)),
        *map(numbers, ("temperature.gpu", "temperature.memory", "power.draw", "clocks.current.sm", "memory.used")),
        map(_slowdowns, reasons),
        numbers("utilization.gpu"),
    )
    return [Sample._make(row) for row in rows if row[0] is not None]


def processes(text: str) -> list[Process]:
    """Each one once, in the order in which they were first seen."""
    table = _columns("\n".join({line.partition(",")[2]: line for line in text.split("\n")[:-1]}.values()) + "\n")
    rows = zip(table["timestamp"], *(table.get(title, repeat("")) for title in ("gpu_uuid", "pid", "process_name")))
    return [Process(uuid.strip(), integer(pid), name.strip()) for at, uuid, pid, name in rows if _time(at) is not None]


def _columns(text: str) -> dict[str, Sequence[str]]:
    """By column, since this is most of what judging reads.

    The text after the last newline is left out: the sampler is ended in mid-line as often as not.
    """
    header = re.search(r"^timestamp,.*", text, re.MULTILINE)
    if not header:
        raise ParseError("no header from nvidia-smi's query")
    titles = [title.partition("[")[0].strip() for title in header.group().split(",")]
    rows = (line.split(",", len(titles) - 1) for line in text[header.end() :].split("\n")[:-1])
    return {"timestamp": (), **dict(zip(titles, zip(*(row for row in rows if len(row) == len(titles)))))}


def _time(cell: str) -> float | None:
    try:
        return datetime.fromisoformat(f"{cell.strip().replace('/', '-')}+00:00").timestamp()
    except ValueError:
        return None


@functools.lru_cache(maxsize=64)
def _slowdowns(cell: str) -> tuple[str, ...] | None:
    if not re.fullmatch(r"\s*0x[0-9A-Fa-f]{1,16}\s*", cell):
        return None
    return tuple(name for bit, name in _SLOWDOWNS.items() if int(cell, 16) & bit)
