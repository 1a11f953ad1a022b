"""A second core changes nothing but the time."""

import os
import signal

import pytest
from ansible_collections.gpuqual.cluster.plugins.plugin_utils import _meanwhile
from ansible_collections.gpuqual.cluster.plugins.plugin_utils._cli.main import main
from ansible_collections.gpuqual.cluster.plugins.plugin_utils._meanwhile import meanwhile

from tests.support.fleets import Spec
from tests.support.runs import PRICED, published

pytestmark = pytest.mark.filterwarnings("ignore:.*is multi-threaded")  # pytest-xdist's workers are


@pytest.fixture(autouse=True)
def _two_cores(monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 2)


def test_a_large_fleets_work_is_done_by_a_child_which_is_then_gone():
    with meanwhile(os.getpid, hosts=256) as answer:
        child = answer()
    assert child != os.getpid()
    with pytest.raises(ProcessLookupError):
        os.kill(child, 0)


def test_if_the_child_is_killed_the_parent_does_the_work():
    parent = os.getpid()
    with meanwhile(lambda: os.getpid() == parent or os.kill(os.getpid(), signal.SIGKILL), hosts=256) as answer:
        assert answer() is True


def test_an_error_is_raised_in_the_parent(tmp_path):
    with meanwhile((tmp_path / "absent").read_text, hosts=256) as answer, pytest.raises(FileNotFoundError):
        answer()


def test_every_output_is_the_same_byte_for_byte(tmp_path, monkeypatch):
    spec = Spec(nodes=4, faults=["slow-port:node3/mlx5_2", "slow-host-copy:node2/gpu3"])
    run = published(spec, tmp_path / "runs", sla=PRICED)
    monkeypatch.setattr(_meanwhile, "FEWEST_HOSTS", 1)

    assert main(["judge", str(run), "--output", str(tmp_path / "copy")]) == 1
    assert (tmp_path / "copy/manifest.json").read_text() == (run / "manifest.json").read_text()
    assert main(["verify", str(tmp_path / "copy")]) == 0
