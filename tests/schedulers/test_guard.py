"""The process that releases a claim once the controller has gone."""

import os
import subprocess
import sys

import pytest
from ansible_collections.gpuqual.cluster.plugins.plugin_utils._schedulers import guard


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_killed_controller_has_gone_even_if_nothing_reaps_it():
    """So it is in a container that has no init."""
    with subprocess.Popen(["sleep", "600"]) as controller:
        before = guard._is_running(controller.pid)
        controller.kill()
        os.waitid(os.P_PID, controller.pid, os.WEXITED | os.WNOWAIT)
        as_zombie = guard._is_running(controller.pid)
    assert (before, as_zombie, guard._is_running(controller.pid)) == (True, False, False)
