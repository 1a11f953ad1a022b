"""What a run leaves on the hosts, and what it takes from them."""

import json
import tarfile

import pytest

from tests.lab.roots import USER
from tests.lab.runs import finish, start, wait_for
from tests.support import stand_ins
from tests.support.commands import gpuqual

pytestmark = pytest.mark.lab

SHARED = "{order: {storage: {path: /mnt/data}}, targets: {storage.write: 1 kB/s}}"


def files(host):
    return host.run("find /tmp /var/tmp /dev/shm /opt /mnt /root /home -xdev; find /mnt/data").stdout.split()


def writing(lab, **options):
    """Two hosts that share a folder, what they held before, and a run that is writing to it from both."""
    hosts = lab.hosts(2, packages=["fio"], shared=["/mnt/data"], **options)
    before = files(hosts[0])
    playbook = start(lab, SHARED, forks=2, stages="storage", storage_seconds=1, storage_gib=1, reconnect_seconds=0)
    wait_for(lambda: list(hosts[1].path("/mnt/data").glob(".gpuqual-*-1/data.0")))
    return hosts, before, playbook


@pytest.mark.slow
def test_a_run_removes_a_dead_hosts_test_files_and_its_own(lab):
    (survivor, victim), before, playbook = writing(lab)
    victim.kill()
    assert finish(lab, playbook).report["verdict"] == "inconclusive"
    assert files(survivor) == before


@pytest.mark.slow
@pytest.mark.parametrize("user", ["root", USER])
def test_nothing_outlives_cleanup_when_a_host_and_the_controller_died(lab, user):
    (survivor, victim), before, playbook = writing(lab, user=user)
    victim.kill()
    playbook.terminate()
    finish(lab, playbook)
    assert files(survivor) != before

    cleanup = lab.playbook("gpuqual.cluster.cleanup", gpuqual_sla="sla.yml")
    assert (cleanup.returncode, "node2" in cleanup.stdout.partition("UNREACHABLE")[0]) == (4, True), cleanup.stdout
    assert files(survivor) == before
    assert survivor.processes() == []


@pytest.mark.slow
def test_no_secret_reaches_the_export_and_the_command_gets_them_all(lab):
    host = lab.host(python=True)
    stand_ins.one_gpu(host.path("/usr/local/bin"))
    stand_ins.tools(host.path("/usr/local/bin"), dmesg='echo "cannot reach $https_proxy" >&2; env; exit 1')
    host.path("/root/.bashrc").write_text("export NCCL_LICENCE=hunter2-login NCCL_IB_HCA=mlx5_3\n")
    host.path("/etc/nccl.conf").write_text("NCCL_SITE_KEY=hunter2-conf\nNCCL_IB_TC=41\n")
    env = {
        "PYTHONPATH": "/opt/site",
        "https_proxy": "http://me:hunter2-proxy@proxy.example",
        "GITHUB_PAT": "hunter2-pat",
    }
    command = "echo --key hunter2-job $GITHUB_PAT $NCCL_LICENCE | tee got; env; exit 1"
    private = {"env": env, "training_command": command, "mpi_arguments": "-x HF=hunter2-mpi"}
    waivers = "waivers: [{check: training.mfu}]"
    done = finish(lab, start(lab, waivers, stages="fabric,training", training_seconds=1, **private))

    assert host.path("/root/got").read_text() == "--key hunter2-job hunter2-pat hunter2-login\n"
    assert gpuqual("export", done.folder, "--output", "out.tar.gz", cwd=lab.folder).status == 0
    with tarfile.open(lab.folder / "out.tar.gz") as archive:
        assert [entry.name for entry in archive if b"hunter2" in archive.extractfile(entry).read()] == []
    assert "hunter2" not in done.output
    assert json.loads((done.folder / "evidence/node1/inspect/nccl-settings.json").read_text()) == {
        "NCCL_IB_HCA": "mlx5_3",
        "NCCL_IB_TC": "41",
        "NCCL_LICENCE": "[hidden]",
        "NCCL_SITE_KEY": "[hidden]",
    }
