"""A ticket's script on a real card. The fault is a second process, so no setting of the card is changed."""

import subprocess
import sys

import pytest

from tests.gpu.test_quick import TENANT
from tests.support import commands
from tests.support.exports import unpacked

pytestmark = pytest.mark.gpu


def test_the_script_fails_while_a_second_process_holds_the_gpu_and_passes_once_it_has_gone(qualify, cards, tmp_path):
    with subprocess.Popen([sys.executable, "-c", TENANT], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as tenant:
        assert tenant.stdout.readline() == b"holding\n"
        done = qualify(stages="inspect", provision=False, sla=cards.sla)
        top = unpacked(done.folder, tmp_path / "export", "--host=localhost")
        held = commands.run(["sh", top / "tickets/localhost.sh"], cwd=tmp_path)
    freed = commands.run(["sh", top / "tickets/localhost.sh"], cwd=tmp_path)
    print((top / "tickets/localhost.md").read_text(), held.output, freed.output, sep="\n")
    assert (held.status, "MiB, and it should be at most" in held.output, freed.status) == (1, True, 0)


def test_retest_judges_one_gpu_by_the_address_that_a_ticket_gives(tmp_path):
    query = ["nvidia-smi", "--query-gpu=pci.bus_id", "--format=csv,noheader"]
    address = subprocess.check_output(query, text=True).split()[0]
    done = commands.gpuqual("retest", "gpu.memory_bandwidth", f"--gpu={address}", "--target=100", cwd=tmp_path)
    print(done.output)
    assert (done.status, done.output.startswith("PASS  localhost/gpu0: ")) == (0, True)


def test_a_diagnosis_says_what_became_of_each_of_the_vendors_tools(qualify, cards):
    done = qualify(stages="inspect", provision=False, diagnose=1, sla=f"order: {{gpus_per_node: {cards.count + 1}}}")
    [said] = [line for line in done.output.splitlines() if "nvidia-bug-report" in line]
    assert (done.report["verdict"], "localhost" in said, "dcgm" in said) == ("reject", True, True)
