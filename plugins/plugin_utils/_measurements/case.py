"""The matter to be judged: one run, and the contract to hold it against."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, Protocol, TypeVar

from ...module_utils._parsers.text import ParseError
from .._errors import Broken, Missing
from .._evidence.run import Run
from .._sla.model import Sla


class _Remembers(Protocol):
    @property
    def memo(self) -> dict[Any, Any]: ...


T = TypeVar("T")
Item = TypeVar("Item")
Function = TypeVar("Function", bound=Callable[..., Any])


class Case:
    def __init__(self, run: Run, sla: Sla | None) -> None:
        self.run = run
        self.hosts = run.hosts
        self.named = {host.name: host for host in run.hosts}
        self.settings = run.settings
        self.has_sla = sla is not None
        self.sla = sla or Sla.model_construct()
        self.order = self.sla.order
        self.memo: dict[Any, Any] = {}


def measured(function: Function) -> Function:
    """Work a measurement out once for its first argument, a Gpu, a Host or a Case, however many checks ask."""

    @functools.wraps(function)
    def remembered(subject: _Remembers, *arguments: Hashable) -> Any:
        key = (function, *arguments)
        if key not in subject.memo:
            try:
                subject.memo[key] = function(subject, *arguments)
            except (Missing, Broken) as gap:
                subject.memo[key] = gap
            except ParseError as error:
                subject.memo[key] = Missing(str(error))
        answer = subject.memo[key]
        if isinstance(answer, Exception):
            raise answer.with_traceback(None)
        return answer

    return remembered  # type: ignore[return-value]


def optional(measure: Callable[..., T], *arguments: Any) -> T | None:
    """For a measurement that adds to a judgement but is not its ground."""
    try:
        return measure(*arguments)
    except (Missing, Broken):
        return None


def available(measure: Callable[[Item], T], items: Iterable[Item]) -> Iterator[tuple[Item, T]]:
    """Each host or GPU that has this measurement, with it."""
    for item in items:
        try:
            yield item, measure(item)
        except (Missing, Broken):
            continue


def at_least_one(measure: Callable[[Item], T], items: Iterable[Item]) -> list[T]:
    """The readings that were had. With none, raises why: a fault before a gap, and the first of either."""
    found: list[T] = []
    problems: list[Missing | Broken] = []
    for item in items:
        try:
            found.append(measure(item))
        except (Missing, Broken) as problem:
            problems.append(problem)
    if not found:
        raise min(problems, key=lambda it: isinstance(it, Missing), default=Missing("it was not measured"))
    return found


def commonest(values: Iterable[int]) -> int | None:
    """In a tie, the larger: of two hosts with seven GPUs and eight, the seven is the odd one."""
    counts = Counter(values)
    return max(counts, key=lambda value: (counts[value], value), default=None)
