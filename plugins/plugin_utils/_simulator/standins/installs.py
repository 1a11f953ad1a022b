"""How long the playbook waits for each role on a bare host, for the simulator's clock.

Each time is the slowest of five runs of `benchmarks.installs`, rounded up. Only nccl-tests' build is an estimate.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple


class Cost(NamedTuple):
    """Megabytes to download, and seconds of work after that."""

    megabytes: float
    seconds: float


#: The tools that each role brings, as `Host.lacks` names them.
PROVIDES = {
    "fio": {"fio"},
    "rdma": {"verbs"},
    "openmpi": {"mpirun"},
    "perftest": {"perftest"},
    "nccl_tests": {"nccl_tests", "nvcc", "nccl", "compiler"},
    "pytorch": {"torch"},
}
#: What the playbook waits for: Ansible's tasks, the package manager and perftest's build. In the roles' order.
_FOREGROUND = {
    "fio": Cost(31, 11),
    "rdma": Cost(3, 9),
    "openmpi": Cost(18, 8),
    "perftest": Cost(6, 19),
    "nccl_tests": Cost(0, 4),
    "pytorch": Cost(0, 7),  # mostly two imports
}
#: Open MPI's headers and g++.
_BUILD_TOOLS = Cost(70, 19)
_PACKAGE_LISTS = Cost(10, 5)
#: These two start first, and run in the background.
_CUDA = Cost(301, 16)
_PYTORCH = Cost(2720, 54)
_START_SECONDS = 2
#: An estimate: its real source has never been timed.
NCCL_TESTS_BUILD_SECONDS = 40


def seconds(roles: Sequence[str], *, gbit_s: float = 1) -> dict[str, float]:
    """Return how long the playbook waits at each of these roles, in order. The driver's role is left out.

    Every download is timed as if all the others shared the link with it, which errs on the slow side.
    """
    builds_nccl_tests = "nccl_tests" in roles
    background = [cost for role, cost in (("nccl_tests", _CUDA), ("pytorch", _PYTORCH)) if role in roles]
    downloads = [*background, _PACKAGE_LISTS, _BUILD_TOOLS, *(_FOREGROUND.get(role, Cost(0, 0)) for role in roles)]

    def duration(cost: Cost) -> float:
        megabytes = sum(min(cost.megabytes, other.megabytes) for other in downloads)
        return megabytes * 8 / 1000 / gbit_s + cost.seconds

    now: float = _START_SECONDS * len(background)
    cuda_ready = now + duration(_CUDA)
    pytorch_ready = now + duration(_PYTORCH)
    nccl_tests_ready = None
    if set(roles) - {"pytorch"}:
        now += duration(_PACKAGE_LISTS)
    waits: dict[str, float] = {}
    in_order = [role for role in _FOREGROUND if role in roles]
    for role in in_order:
        if role in ("perftest", "nccl_tests") and builds_nccl_tests and nccl_tests_ready is None:
            now = max(now + duration(_BUILD_TOOLS), cuda_ready)
            nccl_tests_ready = now + NCCL_TESTS_BUILD_SECONDS
        ready = {"nccl_tests": nccl_tests_ready, "pytorch": pytorch_ready}
        now = max(now, ready.get(role) or now) + duration(_FOREGROUND[role])
        waits[role] = now - sum(waits.values())
    return waits
