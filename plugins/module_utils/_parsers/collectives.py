"""The events of the `collectives` workload, as the table that nccl-tests would have printed."""

from __future__ import annotations

from .nccl_tests import Row, Table
from .text import ParseError, events, finite


def parse(text: str) -> Table:
    found = events(text)
    ready = next((event for event in found if event["event"] == "joined"), None)
    if not found:
        raise ParseError("the collectives workload reported nothing")
    rows = tuple(
        Row(
            size=int(finite(event.get("size"))),
            dtype=str(event.get("dtype"))[:20],
            microseconds=finite(event.get("microseconds")),
            busbw=finite(event.get("busbw")),
            wrong=int(finite(event.get("wrong"))),
        )
        for event in found
        if event["event"] == "row"
    )
    done = any(event["event"] == "done" for event in found)
    return Table(
        rows=rows,
        ranks=int(finite(ready.get("ranks"))) if ready else None,
        hosts=int(finite(ready.get("hosts"))) if ready else None,
        runs=1,
        out_of_bounds=sum(bool(row.wrong) for row in rows) if done else None,
    )
