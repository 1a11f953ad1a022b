"""`nvidia-smi nvlink -s` (link rates) and `-e` (error counters). A card without NVLink may print nothing."""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass, field
from typing import Any

from .text import ParseError

_GPU = re.compile(r"GPU (\d{1,4}): ")
_RATE = re.compile(r"Link \d+: (\d{1,6}(?:\.\d+)?) GB/s")
_INACTIVE = re.compile(r"Link \d+: <inactive>", re.IGNORECASE)
_COUNTER = re.compile(r"Link \d+: ([^:]+): (\d{1,20})$")
# Blackwell lists traffic and the bit errors that its error correction absorbs by design among the counters.
_ERROR = re.compile(r"error|discard|recovery|overrun|malformed", re.IGNORECASE)
_ROUTINE = re.compile(r"FEC|BER|raw", re.IGNORECASE)


@dataclass
class Links:
    """One GPU's links. Counters are summed over them."""

    rates_gb_s: list[float] = field(default_factory=list)
    inactive: int = 0
    all_inactive: bool = False
    errors: dict[str, int] = field(default_factory=dict)


def parse(text: str) -> dict[int, Links]:
    """Links by GPU index."""
    gpus: dict[int, Links] = {}
    links = None
    for line in map(str.strip, text.splitlines()):
        gpu = _GPU.match(line) if line.startswith("GPU") else None
        if gpu:
            links = gpus.setdefault(int(gpu.group(1)), Links())
        elif links is not None and line:
            _read(line, links)
    if not gpus and text.strip() and "nvlink" not in text.lower():
        raise ParseError("this is not the output of nvidia-smi nvlink")
    return gpus


def _read(line: str, links: Links) -> None:
    counter = _error_counter(line)
    if counter:
        links.errors[counter[0]] = links.errors.get(counter[0], 0) + counter[1]
    elif rate := _RATE.match(line):
        links.rates_gb_s.append(float(rate.group(1)))
    elif _INACTIVE.match(line):
        links.inactive += 1
    elif "all links are inactive" in line.lower():
        links.all_inactive = True


@functools.lru_cache(maxsize=1024)  # every sound GPU prints the same lines
def _error_counter(line: str) -> tuple[str, int] | None:
    counter = _COUNTER.match(line)
    if counter and _ERROR.search(counter.group(1)) and not _ROUTINE.search(counter.group(1)):
        return counter.group(1), int(counter.group(2))
    return None


def summary(text: str) -> dict[str, Any]:
    gpus = parse(text).values()
    if any(links.errors for links in gpus):
        return {"gpus": len(gpus), "errors_total": sum(sum(links.errors.values()) for links in gpus)}
    return {
        "gpus": len(gpus),
        "active_links": sum(len(links.rates_gb_s) for links in gpus),
        "inactive_links": sum(links.inactive for links in gpus),
        "gpus_all_inactive": sum(links.all_inactive or (links.inactive > 0 and not links.rates_gb_s) for links in gpus),
    }
