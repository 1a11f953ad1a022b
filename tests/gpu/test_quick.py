import shutil
import subprocess
import sys

import pytest

from tests.support import stand_ins

pytestmark = pytest.mark.gpu

TENANT = """
import sys
from ansible_collections.gpuqual.cluster.plugins.module_utils._workloads.cuda_driver import Driver
with Driver().devices()[0].buffer(1 << 30):
    print("holding", flush=True)
    sys.stdin.read()
"""


def test_the_gpus_that_were_ordered_are_accepted(qualify, cards):
    done = qualify(profile="quick", sla=cards.sla)
    assert (done.status, done.report["verdict"], done.report["simulated"]) == (0, "accept", False)
    for check in ("gpu.memory_bandwidth", "gpu.host_transfer", "gpu.memory_capacity", "gpu.pcie_speed"):
        print(check, done.results(check)[0]["message"])
    warned = {check["id"] for check in done.report["checks"] if check["status"] == "warn"}
    assert not {check for check in warned if check.startswith("gpu.")}
    print(done.report["trees"])
    assert [tree["host"] for tree in done.report["trees"]] == ["localhost"]
    if cards.name == "H100 SXM":
        assert done.results("gpu.memory_bandwidth")[0]["value"] == pytest.approx(3020, rel=0.03)


def test_another_model_and_too_few_gpus_are_rejected(qualify, cards):
    other = "H100 SXM" if "H200" in cards.name else "H200"
    done = qualify(stages="inspect", provision=False, sla=f"order: {{gpu: {other}, gpus_per_node: {cards.count + 7}}}")
    assert done.status != 0
    assert done.failed == {"gpu.model", "gpu.count", "fleet.fit"}
    assert f"is not the {other} that was ordered" in done.output
    assert f"not the {cards.count + 7} ordered" in done.output


@pytest.mark.parametrize("short_query", ["works", "fails"])
def test_a_second_process_is_rejected_and_left_in_peace(qualify, cards, tmp_path, short_query):
    refusing = f'test "$1" = --query-gpu=memory.used && exit 2; exec {shutil.which("nvidia-smi")} "$@"'
    env = {"PATH": stand_ins.tools(tmp_path / "bin", nvidia_smi=refusing)} if short_query == "fails" else None
    with subprocess.Popen([sys.executable, "-c", TENANT], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as tenant:
        assert tenant.stdout.readline() == b"holding\n"
        done = qualify(profile="quick", sla=cards.sla, env=env)
    assert done.status != 0
    assert done.failed == {"gpu.dedicated", "fleet.fit"}
    assert "another process" in done.output
    assert "no load was run" in done.output
