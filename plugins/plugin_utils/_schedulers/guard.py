"""A detached process that releases a claim as soon as the controller's process has gone.

No task of a playbook runs after Ctrl-C, after `kill -9`, or once every host has failed.
"""

from __future__ import annotations

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .. import _collection
from .._errors import BadInput
from .registry import scheduler_for

_POLL_SECONDS = 0.25
_RENEW_SECONDS = 60
_RELEASE_ATTEMPTS = 5
_RETRY_SECONDS = 15


def start(source: Mapping[str, Any], claim: str, *, controller: int) -> int:
    """Guard the claim for as long as the process `controller` lives, and return the guard's own process id."""
    search_path = os.pathsep.join(filter(None, [str(_collection.SEARCH_PATH), os.environ.get("PYTHONPATH")]))
    with tempfile.TemporaryFile() as options:
        options.write(json.dumps(source).encode())
        options.seek(0)
        guard = subprocess.Popen(
            [sys.executable, "-m", __name__, claim, str(controller)],
            env={**os.environ, "PYTHONPATH": search_path},
            stdin=options,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
    return guard.pid


def dismiss(guard: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(guard, signal.SIGTERM)


def _watch(claim: str, controller: int) -> None:
    scheduler = scheduler_for(json.load(sys.stdin), claim)
    renewed = time.monotonic()
    while _is_running(controller):
        time.sleep(_POLL_SECONDS)
        if time.monotonic() - renewed > _RENEW_SECONDS:
            with contextlib.suppress(BadInput):
                scheduler.renew()
            renewed = time.monotonic()
    for _ in range(_RELEASE_ATTEMPTS):
        with contextlib.suppress(BadInput):
            scheduler.release()
            return
        time.sleep(_RETRY_SECONDS)


def _is_running(process: int) -> bool:
    try:
        os.kill(process, 0)
    except (ProcessLookupError, PermissionError):  # the second means that another user's process has the id now
        return False
    return not _is_zombie(process)


def _is_zombie(process: int) -> bool:
    """Return whether it has ended but is not reaped, which lasts for ever in a container that has no init."""
    try:
        return b"\nState:\tZ" in Path(f"/proc/{process}/status").read_bytes()
    except OSError:  # macOS has no /proc
        return False


if __name__ == "__main__":
    _watch(sys.argv[1], int(sys.argv[2]))
