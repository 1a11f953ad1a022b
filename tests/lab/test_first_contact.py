import pytest

from tests.lab.roots import USER
from tests.support.commands import gpuqual

pytestmark = pytest.mark.lab


def test_a_user_without_root_or_gpu_gets_captures_and_an_inconclusive_verdict(lab, tmp_path):
    host = lab.host(user=USER)
    ssh = {"ANSIBLE_SSH_COMMON_ARGS": f"-o UserKnownHostsFile={tmp_path}/known_hosts"}
    target = f"{USER}@127.0.0.1:{host.port}"
    done = gpuqual("run", target, "--private-key", lab.key, "--profile", "quick", cwd=tmp_path, env=ssh)
    assert (done.status, done.report["verdict"], done.report["simulated"]) == (3, "inconclusive", False), done.output
    assert "nvidia-smi was not found" in done.output
    assert f"answered as {USER} on Debian" in done.results("host.reachable")[0]["message"]
    assert "MemTotal" in (done.folder / "evidence/127.0.0.1/inspect/system.txt").read_text()
    assert host.processes() == []


def test_an_unknown_host_key_is_explained(lab):
    lab.host()
    (lab.folder / "known_hosts").unlink()
    done = lab.playbook("gpuqual.cluster.qualify", gpuqual_profile="quick")
    assert done.returncode != 0
    assert "StrictHostKeyChecking=accept-new" in done.stdout
