"""The command's exit statuses."""

from __future__ import annotations

import enum


class Exit(enum.IntEnum):
    FINE = 0
    FAILED = 1
    BAD_INPUT = 2
    INCONCLUSIVE = 3
    INTERRUPTED = 130

    @classmethod
    def of(cls, verdict: str) -> Exit:
        return {"accept": cls.FINE, "reject": cls.FAILED}.get(verdict, cls.INCONCLUSIVE)
