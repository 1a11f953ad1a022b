"""A job that ends as soon as it starts. In the lab, whether it is ever seen running is left to chance."""

import secrets
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from ansible_collections.gpuqual.cluster.plugins.plugin_utils._errors import BadInput
from ansible_collections.gpuqual.cluster.plugins.plugin_utils._schedulers.slurm import listings
from ansible_collections.gpuqual.cluster.plugins.plugin_utils._schedulers.slurm.allocation import Slurm, SlurmOptions
from ansible_collections.gpuqual.cluster.plugins.plugin_utils._schedulers.slurm.login import Login
from ansible_collections.gpuqual.cluster.plugins.plugin_utils._schedulers.slurm.steps import Steps


def test_the_step_fails_on_a_node_without_python_so_that_the_job_stays_to_be_asked_why(tmp_path):
    for tool in ("sh", "mkdir", "rm"):
        (tmp_path / tool).symlink_to(shutil.which(tool))
    claim = f"gpuqual-{secrets.token_hex(4)}"
    words = shlex.split(Steps(Login("", ""), "", claim).holders())
    done = subprocess.run(words[words.index("sh") :], env={"PATH": str(tmp_path)}, capture_output=True, check=False)
    assert done.returncode == 127  # POSIX's status for a command that is not found
    assert not Path("/tmp", claim).exists()


def test_a_job_that_ended_before_its_nodes_were_read_is_not_said_to_be_queued(monkeypatch):
    slurm = Slurm(SlurmOptions(nodes=1, partition="gpu"), "gpuqual-0123abcd")
    slurm._seconds = 60  # as after submitting
    monkeypatch.setattr(listings, "jobs", lambda _: [listings.Job("7", slurm.claim, "FAILED", [], "NonZeroExitCode")])
    with pytest.raises(BadInput, match="job 7 is FAILED, and gave no node; Slurm's reason: NonZeroExitCode"):
        slurm.nodes()
