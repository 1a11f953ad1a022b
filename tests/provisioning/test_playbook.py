"""Provisioning within the qualify playbook, on a simulated fleet, which refuses every installation."""

import json
import re

from tests.support.commands import playbook

FLEET = {"plugin": "gpuqual.cluster.simulated", "nodes": 2, "gpus": 1, "faults": ["no-pytorch:node2"]}


def test_a_failure_is_a_gap_on_that_host_alone_and_a_ready_host_costs_at_most_five_tasks(tmp_path):
    (tmp_path / "fleet.yml").write_text(json.dumps(FLEET))

    done = playbook("-i", "fleet.yml", "-v", cwd=tmp_path, stages="compute", provision=True)

    results = {result["where"].partition("/")[0]: result for result in done.results("gpu.matmul")}
    assert (done.report["verdict"], results["node1"]["status"]) == ("inconclusive", "pass")
    assert results["node2"]["status"] == "unknown"
    assert results["node2"]["message"].startswith("PyTorch could not be installed: ")
    provisioning = done.output.partition("TASK [Find the hosts' software]")[2].partition("TASK [Plan")[0]
    assert 0 < len(re.findall(r"^\w+: \[node1\]", provisioning, re.MULTILINE)) <= 5
