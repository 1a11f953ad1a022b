"""The load stages over real SSH, with real PyTorch on the CPU and real fio."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time

import pytest

from tests.lab.runs import finish, start, step, wait_for
from tests.load import cpu_as_gpu, sabotage
from tests.support.commands import gpuqual

pytestmark = pytest.mark.lab

CLUSTER = "order: {fabric: ethernet}"
OWN_JOB = """
import torch, torch.distributed as dist
dist.init_process_group("gloo")
total = torch.tensor([1000.0 * (dist.get_rank() + 1)])
dist.all_reduce(total)
if dist.get_rank() == 0:
    print(f"gpuqual figure: {total.item():.0f} tokens/s")
"""


def with_gpus(hosts, *faults):
    for number, host in enumerate(hosts):
        cpu_as_gpu.install(host.path("/usr/local/bin"), seed=number)
        sabotage.environment(host.path("/opt/site"), *faults)
    return hosts


def workload(done, host, name):
    return next(entry for file, entry in step(done, host, name)["captures"].items() if file.endswith(".jsonl"))


def test_the_reference_step_and_the_teams_own_job_run_across_two_hosts(network_lab):
    for host in with_gpus(network_lab.hosts(2, python=True)):
        host.add_interface("docker0", "172.17.0.1/16")
        host.path("/root/train.py").write_text(OWN_JOB)
    command = f"GLOO_SOCKET_IFNAME=eth0 '{sys.executable}' -m torch.distributed.run train.py"
    # Two CPUs that other work shares are no peers of each other.
    sla = f"{CLUSTER}\nwaivers: [{{check: training.mfu}}, {{check: training.stragglers}}]"
    done = finish(network_lab, start(network_lab, sla, stages="training", training_seconds=1, training_command=command))

    (across,) = (result for result in done.results("training.exposed_comm") if result["where"] == "fleet")
    assert (across["status"], 0 < across["value"] < 100) == ("pass", True)
    assert "2 ranks on node1, node2" in across["message"]
    assert [(each["status"], each["value"]) for each in done.results("training.command")] == [("pass", 3000)]


@pytest.mark.slow
def test_a_killed_rank_ends_the_probe_promptly_and_its_host_is_named(network_lab):
    hosts = with_gpus(network_lab.hosts(2, python=True), sabotage.killed_at("all_reduce", rank=1))
    done = finish(network_lab, start(network_lab, CLUSTER, stages="training", training_seconds=1))

    assert done.status != 0
    assert "node2/gpu0" in done.output
    assert "killed by signal 9 while training with the other ranks" in done.results("training.mfu")[1]["message"]
    assert done.results("training.exposed_comm")[-1]["message"] == "the rank on node2/gpu0 dropped out"
    survivor, victim = (workload(done, host.name, "training") for host in hosts)
    print(f"The other rank ended {survivor['ended'] - victim['ended']:.2f} s later.")
    assert survivor["ended"] - victim["ended"] < step(done, "node1", "training")["options"]["timeout"] / 2
    assert [host.processes() for host in hosts] == [[], []]


def by_hand(host, rw):
    options = f"--rw={rw} --bs=4M --numjobs=8 --iodepth=4 --size=128M --refill_buffers --end_fsync=1"
    common = "--name=hand --directory=/srv --direct=1 --ioengine=libaio --time_based --runtime=2 --group_reporting"
    return json.loads(host.run(f"fio {common} {options} --output-format=json").stdout)["jobs"][0][rw]["bw_bytes"] / 1e9


@pytest.mark.slow
def test_fio_agrees_with_fio_run_by_hand(lab):
    host = lab.host(packages=["fio"])
    before = {rw: by_hand(host, rw) for rw in ("write", "read")}
    sla = "order: {storage: {path: /mnt}}\ntargets: {storage.write: 1 MB/s}"
    done = finish(lab, start(lab, sla, stages="storage", storage_seconds=2, storage_gib=1))
    for rw, first in before.items():
        ours, hand = done.results(f"storage.{rw}")[0]["value"], [first, by_hand(host, rw)]
        print(f"{rw}: {ours:.2f} GB/s; by hand {hand[0]:.2f} before and {hand[1]:.2f} after")
        assert min(hand) / 3 < ours < 3 * max(hand)  # the disk is shared with whatever else runs here
    assert host.run("ls -A /mnt").stdout == ""


@pytest.mark.slow
def test_a_path_that_cannot_be_used_is_explained_and_separate_disks_are_not_shared(lab):
    separate = lab.hosts(2, packages=["fio"], disks={"/mnt/data": "400m"})
    lab.host(packages=["fio"], disks={"/mnt/data": "8m"})
    lab.host(packages=["fio"], disks={"/mnt/data": "400m"}).run("mount -o remount,ro /mnt/data")
    lab.host(packages=["fio"])
    sla = "order: {storage: {path: /mnt/data, shared: true}}\ntargets: {storage.write: 1 MB/s}"
    done = finish(lab, start(lab, sla, stages="storage", storage_seconds=1))

    assert done.failed == {"storage.shared"}
    assert done.report["verdict"] == "reject"
    write = {result["where"]: result for result in done.results("storage.write")}
    assert "is in memory (tmpfs)" in write["node1"]["message"]
    for host, cause in {"node3": "is full", "node4": "is mounted read-only", "node5": "does not exist"}.items():
        assert write[host]["status"] == "unknown"
        assert f"/mnt/data {cause}" in write[host]["message"]
        assert write[host]["action"]
    assert [host.run("ls -A /mnt/data").stdout for host in separate] == ["", ""]


@pytest.mark.slow
def test_hosts_that_mount_one_folder_are_shared(lab):
    hosts = lab.hosts(2, packages=["fio"], shared=["/mnt/data"])
    sla = "order: {storage: {path: /mnt/data, shared: true}}\ntargets: {storage.write: 1 MB/s}"
    done = finish(lab, start(lab, sla, stages="storage", storage_seconds=1, storage_gib=1))
    assert [result["status"] for result in done.results("storage.shared")] == ["pass"]
    assert "with 2 hosts at once" in done.results("storage.write")[0]["message"]
    assert hosts[0].run("ls -A /mnt/data").stdout == ""


def burning(lab, count, seconds):
    hosts = with_gpus(lab.hosts(count, python=True), sabotage.announces('"second": 1,', "/tmp/burning"))
    sla = "waivers: [{check: gpu.matmul}, {check: gpu.stragglers}]"
    playbook = start(lab, sla, stages="compute", burn_seconds=seconds)
    wait_for(lambda: all(host.path("/tmp/burning").exists() for host in hosts))
    return hosts, playbook


def test_hosts_burn_together_with_one_fork_and_dropping_ssh_loses_nothing(lab):
    hosts, playbook = burning(lab, 2, seconds=8)
    for _ in range(2):
        for host in hosts:
            host.drop_ssh()
        time.sleep(2)
    done = finish(lab, playbook)

    assert (done.status, done.report["verdict"]) == (0, "accept")
    assert all("for 8 s" in result["message"] for result in done.results("gpu.burn"))
    first, second = (workload(done, host.name, "compute") for host in hosts)
    assert max(first["started"], second["started"]) < min(first["ended"], second["ended"]) - 4
    assert [host.processes() for host in hosts] == [[], []]


@pytest.mark.parametrize("ending", [signal.SIGINT, pytest.param(signal.SIGKILL, marks=pytest.mark.slow)])
def test_after_the_controller_ends_the_job_does_too_and_the_run_can_be_judged(lab, ending):
    (host,), playbook = burning(lab, 1, seconds=5)
    # Ansible's workers have sessions of their own. Left alive, one would go on to collect the job.
    workers = subprocess.run(["pgrep", "--parent", str(playbook.pid)], capture_output=True, check=False).stdout.split()
    for process in (playbook.pid, *map(int, workers if ending == signal.SIGKILL else ())):
        with contextlib.suppress(ProcessLookupError):
            os.kill(process, ending)
    done = finish(lab, playbook)
    assert done.status != 0

    record = step(done, host.name, "compute")
    wait_for(lambda: not host.processes(), seconds=record["start"] + record["allowed"] - time.time())
    judged = gpuqual("judge", done.folder, "--json", cwd=lab.folder)
    checks = {check["id"]: check["results"][0] for check in json.loads(judged.output)["checks"]}
    assert (judged.status, checks["gpu.count"]["status"]) == (3, "pass")
    assert checks["gpu.burn"]["message"] == "the run was interrupted during compute"


@pytest.mark.slow
def test_a_hung_job_that_nobody_collects_ends_at_its_deadline(lab):
    deaf = "import signal, time; signal.signal(signal.SIGTERM, signal.SIG_IGN); open('/tmp/hung', 'w'); time.sleep(999)"
    (host,) = with_gpus(lab.hosts(1, python=True), deaf)
    job = {"name": "orphan", "start": time.time(), "deadline": time.time() + 12}
    options = {"gpus": ["cpu"], "python": sys.executable, "env": {"PYTHONPATH": "/opt/site"}, "job": job}
    lab.run(["ansible", "all", "-i", lab.inventory(), "-m", "gpuqual.cluster.compute", "-a", json.dumps(options)])
    wait_for(host.path("/tmp/hung").exists, seconds=12)
    wait_for(lambda: not host.processes(), seconds=job["deadline"] + 10 - time.time())
    assert time.time() >= job["deadline"]
