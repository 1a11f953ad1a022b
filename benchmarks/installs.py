"""How long does each step take, when the provision playbook fills a host that has only the driver?

The host is one of the lab's, so this needs root and `make lab`. apt, CUDA, NCCL, PyTorch and perftest's source are
real, and come at the speed of this machine's link. The controller and the host share this machine's CPUs.
"""

from __future__ import annotations

import argparse
import itertools
import json
import re
import shutil
import statistics
import sys
import time
from collections import defaultdict
from pathlib import Path

from tests.lab import Host, Lab
from tests.lab.bare_host import add_libcuda_and_perftest_source, bare_host, every_role_succeeded
from tests.lab.provisioning import STAND_INS

#: The task that begins each step. The step lasts until the next one begins.
_STEPS = {
    "Find the hosts' software": "starting",
    "Get fio": "fio",
    "Get the RDMA stack": "rdma",
    "Get Open MPI": "openmpi",
    "Start nccl-tests' build, to run beside perftest's": "build tools",
    "Get perftest": "perftest",
    "Get nccl-tests": "nccl_tests",
    "Get PyTorch": "pytorch",
}
#: Whichever role comes first pays for this, so it is counted apart.
_PACKAGE_LISTS = "Refresh the package lists"
#: The task that starts each folder of the prefix in the background.
_BACKGROUND = {
    "cuda": "Start on NVIDIA's builds",
    "nccl": "Start on NVIDIA's builds",
    "pytorch": "Start on a virtual environment",
    "nccl_tests": "Build nccl-tests",
}


def measure(nccl_tests: Path) -> dict[str, float]:
    """Provision a new host, and return each step's seconds."""
    with Lab() as lab:
        host = bare_host(lab)
        fleet = list(lab.all)
        variables = add_libcuda_and_perftest_source(lab, host) | {"nccl_tests_source": "/srv/nccl-tests"}
        shutil.copytree(nccl_tests, host.path("/srv/nccl-tests"))
        host.run("sync")
        playbook = ["ansible-playbook", "gpuqual.cluster.provision", "-i", lab.inventory(fleet)]
        with lab.start([*playbook, "-e", json.dumps(variables)], cwd=lab.folder, env={"PYTHONUNBUFFERED": "1"}) as run:
            lines = [(time.time(), line) for line in run.stdout]
        output = "".join(line for _, line in lines)
        if not every_role_succeeded(host, output):
            raise SystemExit(output)
        tasks = [(began, task[1]) for began, line in lines if (task := re.match(r"TASK \[(?:\S+ : )?(.*)\]", line))]
        return _waits(tasks) | _background(tasks, host)


def _waits(tasks: list[tuple[float, str]]) -> dict[str, float]:
    """Return how long the playbook waited at each step, and at all of them."""
    waits: dict[str, float] = defaultdict(float)
    step = None
    for (began, task), (ended, _) in itertools.pairwise(tasks):
        step = _STEPS.get(task, step)
        if step:
            waits["package lists" if task == _PACKAGE_LISTS else step] += ended - began
    return waits | {"in all": sum(waits.values())}


def _background(tasks: list[tuple[float, str]], host: Host) -> dict[str, float]:
    """Return how long each folder took to fill. The last change to a folder is the removal of its scratch space."""
    first_began = {task: began for began, task in reversed(tasks)}
    return {
        f"{folder}, in the background": host.path(f"/opt/gpuqual/{folder}").stat().st_mtime - first_began[task]
        for folder, task in _BACKGROUND.items()
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--nccl-tests", type=Path, help="a folder with its source; without it, a stand-in is built")
    asked = parser.parse_args()
    if asked.nccl_tests and not (asked.nccl_tests / "src/Makefile").is_file():
        parser.error(f"{asked.nccl_tests} is not nccl-tests' source: it has no src/Makefile")
    if asked.runs < 1:
        parser.error("--runs takes 1 or more")
    runs = [measure(asked.nccl_tests or STAND_INS / "nccl-tests") for _ in range(asked.runs)]
    print(f"{'seconds':32}{'median':>8}{'least':>8}{'most':>8}")
    for step in runs[0]:
        seconds = [run[step] for run in runs]
        print(f"{step:32}{statistics.median(seconds):8.1f}{min(seconds):8.1f}{max(seconds):8.1f}")
    if not asked.nccl_tests:
        print("nccl-tests was a stand-in, so its build's time says nothing of the real one's.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
