"""Work on a second core. A forked child sees all that was measured so far, and only its answer is copied back."""

from __future__ import annotations

import contextlib
import os
import pickle
import signal
from collections.abc import Callable, Iterator
from typing import TypeVar

T = TypeVar("T")
#: With fewer, a child repeats more work than it saves.
FEWEST_HOSTS = 32


@contextlib.contextmanager
def meanwhile(work: Callable[[], T], *, hosts: int) -> Iterator[Callable[[], T]]:
    """Gives a function that waits for the answer.

    If no child answers, for any reason, that function does the work itself: so an error is raised where it belongs.
    """
    if hosts < FEWEST_HOSTS or (os.cpu_count() or 1) < 2 or not (started := _start(work)):
        yield work
        return
    child, descriptor = started

    def answer() -> T:
        try:
            found: T = pickle.load(pipe)
        except (EOFError, pickle.UnpicklingError):
            return work()
        return found

    try:
        with open(descriptor, "rb") as pipe:
            yield answer
    finally:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)


def _start(work: Callable[[], object]) -> tuple[int, int] | None:
    """The child's pid, and the pipe that its answer comes through."""
    reading, writing = os.pipe()
    with open(writing, "wb") as pipe:
        try:
            child = os.fork()
        except OSError:
            os.close(reading)
            return None
        if child:
            return child, reading
        try:
            os.close(reading)
            pipe.write(pickle.dumps(work()))
            pipe.flush()
        finally:
            os._exit(0)
