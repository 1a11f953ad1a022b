"""Hardware events in a kernel log, whichever of dmesg, the journal, syslog or /dev/kmsg wrote its prefixes."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any, Iterator

from .text import pci_address

_ADDRESS = r"[0-9a-fA-F]{4,8}:[0-9a-fA-F]{2}:[0-9a-fA-F]{2}(?:\.[0-7])?"
_XID = re.compile(rf"(NVRM: Xid|SXid) \((?:PCI:)?({_ADDRESS})[^)]{{0,40}}\): (\d{{1,6}}),")
_AER = re.compile(r"severity=(Uncorrect|Correct)")
_EDAC = re.compile(r"EDAC [^:]{1,40}: (\d{1,9}) (CE|UE) ")
_UPTIME = re.compile(r"\[ *(\d{1,12}\.\d{3,6})\]|^\d{1,3},\d{1,12},(\d{1,18}),")
_OFF_BUS = "fallen off the bus"
_MARKS = ("Xid (", "severity=", "EDAC ", _OFF_BUS)


@dataclass(frozen=True)
class Event:
    """`kind` is xid, sxid, off_bus, pcie_corrected, pcie_uncorrected, memory_corrected or memory_uncorrected."""

    kind: str
    line: str
    uptime: float | None
    address: str | None = None
    code: int | None = None
    count: int = 1


@dataclass(frozen=True)
class Log:
    """`first` and `last` are in seconds since boot, where the log's stamps tell."""

    events: list[Event]
    lines: int
    first: float | None
    last: float | None


def parse(text: str) -> Log:
    events = (_event(text, start, end) for start, end in sorted(set(_marked_lines(text))))
    body = text.strip()
    return Log(
        events=[event for event in events if event],
        lines=body.count("\n") + bool(body),
        first=_uptime(body[:200]),
        last=_uptime(body[body.rfind("\n") + 1 :]),
    )


def summary(text: str) -> dict[str, Any]:
    events = parse(text).events
    return {
        "xids": sorted({event.code or 0 for event in events if event.kind == "xid"}),
        "sxids": sorted({event.code or 0 for event in events if event.kind == "sxid"}),
        "aer_corrected": sum(event.kind == "pcie_corrected" for event in events),
        "aer_uncorrected": sum(event.kind == "pcie_uncorrected" for event in events),
    }


def _marked_lines(text: str) -> Iterator[tuple[int, int]]:
    """The spans of the few lines worth a closer look. Plain searches keep a large fleet's logs quick to read."""
    for mark in _MARKS:
        at = text.find(mark)
        while at >= 0:
            end = text.find("\n", at)
            end = len(text) if end < 0 else end
            yield text.rfind("\n", 0, at) + 1, end
            at = text.find(mark, end)


def _event(text: str, start: int, end: int) -> Event | None:
    line = text[start:end].strip()[:500]
    xid, aer, edac, uptime = _XID.search(line), _AER.search(line), _EDAC.search(line), _uptime(line)
    if xid:
        kind = "sxid" if xid.group(1) == "SXid" else "xid"
        return Event(kind, line, uptime, pci_address(xid.group(2)), int(xid.group(3)))
    if aer:
        kind = "pcie_corrected" if aer.group(1) == "Correct" else "pcie_uncorrected"
        return Event(kind, line, uptime, _last_address(line[: aer.start()]))
    if edac and int(edac.group(1)):
        kind = "memory_corrected" if edac.group(2) == "CE" else "memory_uncorrected"
        return Event(kind, line, uptime, count=int(edac.group(1)))
    if _OFF_BUS in line:  # the driver may name the GPU up to two lines earlier
        earlier = text[max(start - 600, 0) : start].splitlines()[-2:]
        message = " ".join([*(part for part in earlier if "NVRM" in part), line])
        return Event("off_bus", line, uptime, _last_address(message))
    return None


def _last_address(text: str) -> str | None:
    addresses = re.findall(_ADDRESS, text)
    return pci_address(addresses[-1]) if addresses else None


def _uptime(line: str) -> float | None:
    stamp = _UPTIME.search(line[:120])
    if not stamp:
        return None
    return float(stamp.group(1)) if stamp.group(1) else int(stamp.group(2)) / 1e6
