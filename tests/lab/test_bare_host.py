"""All that a bare host with GPUs needs, at once: the large downloads and a build run in the background."""

import pytest

from tests.lab.bare_host import bare_host, every_role_succeeded
from tests.lab.provisioning import FAST, STAND_INS, changes
from tests.support.mirror import Mirror
from tests.support.wheels import wheel

pytestmark = [pytest.mark.lab, pytest.mark.slow]
TORCH = {"torch/__init__.py": "_C = None", "torch/version.py": "__version__ = '2.11.0'\ncuda = '13.0'"}


def test_a_bare_host_gets_everything_once(lab):
    host = bare_host(lab)
    name, content, _ = wheel("torch", files=TORCH)
    with Mirror() as mirror:
        mirror.files[f"/{name}"] = content
        options = {"pytorch_requirements": [f"{mirror.url}/{name}"], "perftest_cuda": "always", **FAST}
        for role, source in {"nccl_tests": "nccl-tests", "perftest": "perftest"}.items():
            options[f"{role}_source"], options[f"{role}_sha256"] = mirror.offer(f"/{role}.tar.gz", STAND_INS / source)
        options["gpuqual_download_cache"] = "/var/tmp"

        run = lab.playbook("gpuqual.cluster.provision", **options)

    assert every_role_succeeded(host, run.stdout), run.stdout[-5000:]
    assert host.run("ls /opt/gpuqual").stdout.split() == ["cuda", "nccl", "nccl_tests", "perftest_cuda", "pytorch"]
    assert mirror.requests.count("/nccl_tests.tar.gz") == 1
    assert host.run("cat /etc/modules-load.d/gpuqual.conf").stdout == "ib_uverbs\nnvidia-peermem\n"

    assert changes(lab.playbook("gpuqual.cluster.cleanup", hosts=[host], **options)) == 1
    assert host.run("ls -A /opt /var/tmp").stdout.split() == ["/opt:", "/var/tmp:"]
