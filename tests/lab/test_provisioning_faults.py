"""What stops an installation gives a clear message, and a later run recovers."""

import subprocess

import pytest

from tests.lab import USER
from tests.lab.provisioning import changes, failure, run_roles, succeeded, tasks

pytestmark = pytest.mark.lab
HOLD_THE_LOCK = """exec python3 -uc '
import fcntl, sys
fcntl.lockf(lock := open("/var/lib/dpkg/lock-frontend", "w"), fcntl.LOCK_EX)
print("held")
sys.stdin.read()'"""
# Mounted for this host alone, so the machine's own /sys is not touched.
ADD_AN_ADAPTER = "mount -t tmpfs tmpfs /sys/class; mkdir -p /sys/class/{infiniband/mlx5_0,infiniband_verbs/uverbs0}"


@pytest.mark.slow
def test_a_held_package_lock(lab):
    host = lab.host(user=USER, sudo=True)
    with subprocess.Popen(host.command(HOLD_THE_LOCK), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"held\n"
        message = failure(run_roles(lab, "perftest", gpuqual_lock_timeout=1))
    assert message.startswith("another program holds the package manager's lock")

    assert changes(run_roles(lab, "perftest")) == 1

    ready = run_roles(lab, "perftest")
    assert changes(ready) == 0
    assert tasks(ready) <= 5


@pytest.mark.slow
def test_a_failed_download_and_a_full_disk(lab):
    host = lab.host(user=USER, disks={"/mnt/small": "8m"})

    host.run("""echo 'Acquire::http::Proxy "http://127.0.0.1:1"; Acquire::Retries::Delay false;' >/etc/apt/apt.conf""")
    assert failure(run_roles(lab, "perftest")).startswith("a download failed: ")
    host.run("rm /etc/apt/apt.conf")

    message = failure(run_roles(lab, "perftest", gpuqual_prefix="/mnt/small/tools"))
    assert message.startswith("the disk is too full: /mnt/small/tools has 8 MiB free")

    host.run("mount -o remount,size=1g,nr_inodes=12 /mnt/small")  # room at first sight, and none half way
    assert failure(run_roles(lab, "perftest", gpuqual_prefix="/mnt/small/tools")).startswith("the disk is full: ")

    host.run("mount -o remount,nr_inodes=1m /mnt/small")
    assert changes(run_roles(lab, "perftest", gpuqual_prefix="/mnt/small/tools")) == 1

    succeeded(lab.playbook("gpuqual.cluster.cleanup", gpuqual_prefix="/mnt/small/tools"))
    assert host.run("ls -A /mnt/small/tools").stdout == ""


def test_a_step_that_needs_root(lab):
    host = lab.host(user=USER, machine=True)
    host.run(ADD_AN_ADAPTER)

    message = failure(run_roles(lab, "rdma"))
    assert message.startswith("setting up RDMA (the verbs libraries, unlimited locked memory) needs root")

    host.run(f"echo '{USER} ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/{USER}")
    assert changes(run_roles(lab, "rdma")) == 2
    assert host.run("ls /usr/lib/*/libibverbs/libmlx5*").stdout
    assert changes(run_roles(lab, "rdma")) == 0
