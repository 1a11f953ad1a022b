"""These tests qualify the machine that they run on, which needs idle NVIDIA GPUs. Only they may use them."""

import subprocess
import time
from dataclasses import dataclass

import pytest

from tests.support import commands


@dataclass(frozen=True)
class Cards:
    name: str
    count: int

    @property
    def sla(self):
        return f"order: {{nodes: 1, gpus_per_node: {self.count}, gpu: {self.name}}}"


@pytest.fixture(scope="session")
def cards():
    names = subprocess.check_output(["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"], text=True).splitlines()
    return Cards(names[0].replace("NVIDIA H100 80GB HBM3", "H100 SXM"), len(names))


@pytest.fixture
def qualify(tmp_path):
    """Run the playbook here, and show what it printed and how long it took."""

    def run(*arguments, **variables):
        began = time.monotonic()
        done = commands.playbook(*commands.LOCAL, *arguments, cwd=tmp_path, **variables)
        print(f"\n{done.output}\nThe whole playbook took {time.monotonic() - began:.1f} s.")
        return done

    return run
