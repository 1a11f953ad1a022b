"""Mishaps in mid-run. Each ends in a verdict or a plain refusal, with the evidence whole and nothing running."""

import subprocess
import time

import pytest

from tests.lab.runs import finish, start, step, wait_for
from tests.support import stand_ins
from tests.support.commands import Done, gpuqual

pytestmark = pytest.mark.lab

#: Two CPUs that other work shares are no peers of each other, gloo keeps no NCCL log, and our disk is no reference.
ORDERS = {
    "compute": "waivers: [{check: gpu.stragglers}]",
    "fabric": "{targets: {nccl.inter_node: 1 MB/s}, waivers: [{check: nccl.transport}]}",
    "storage": "{order: {storage: {path: /mnt}}, targets: {storage.write: 1 kB/s}}",
    "training": "waivers: [{check: training.stragglers}]",
}
#: What shows on a host while it is in each stage.
UNDER_WAY = {
    "inspect": "dmesg",
    "provision": "apt",
    "transfer": "_workloads.transfer",
    "compute": "_workloads.compute",
    "fabric": "_workloads.collective",
    "storage": "--rw=",
    "training": "_workloads.training",
}


def rental(lab, packages=("fio",), **options):
    hosts = lab.hosts(2, packages=packages, python=True, **options)
    for number, host in enumerate(hosts):
        stand_ins.one_gpu(host.path("/usr/local/bin"), number)
        stand_ins.tools(host.path("/usr/local/bin"), dmesg="sleep 1; echo '[    0.000000] Linux'")
    return hosts


def begin(lab, stage, *, cuda="", **variables):
    short = {"burn_seconds": 5, "training_seconds": 2, "storage_seconds": 1, "storage_gib": 1, "reconnect_seconds": 8}
    env = {"LD_LIBRARY_PATH": "/usr/local/bin", "CUDA_STAND_IN": cuda}
    return start(lab, ORDERS.get(stage, ""), forks=5, **{"stages": stage, "env": env, **short, **variables})


def reach(host, stage):
    wait_for(lambda: any(UNDER_WAY[stage] in process for process in host.processes()))


def ends_cleanly(done, hosts, verdict):
    assert (done.report["verdict"], done.status == 0) == (verdict, verdict == "accept")
    assert gpuqual("verify", done.folder, cwd=done.cwd).status == 0
    assert [host.processes() for host in hosts] == [[]] * len(hosts)


@pytest.mark.parametrize("mishap", ["kill", pytest.param("reboot", marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    "stage", [pytest.param(stage, marks=[] if stage == "transfer" else pytest.mark.slow) for stage in UNDER_WAY]
)
def test_a_host_dies_or_reboots(request, stage, mishap):
    if stage == "provision":  # only hosts on loopback can reach a package mirror
        lab = request.getfixturevalue("lab")
        survivor, victim = rental(lab, packages=())
        playbook = begin(lab, "storage", provision=True)
    else:
        lab = request.getfixturevalue("network_lab")
        survivor, victim = rental(lab)
        playbook = begin(lab, stage, cuda="slow")
    reach(victim, stage)
    getattr(victim, mishap)()
    done = finish(lab, playbook)

    ends_cleanly(done, [survivor] if mishap == "kill" else [survivor, victim], "inconclusive")
    assert done.failed == set()
    assert "node2" in done.output.partition("INCONCLUSIVE")[2]
    assert done.results("gpu.count")[0]["status"] == "pass"
    if mishap == "reboot":
        assert victim.run("ls -A /mnt").stdout == ""


@pytest.mark.slow
@pytest.mark.parametrize("stage", [stage for stage in UNDER_WAY if stage not in ("inspect", "provision")])
def test_ssh_drops(network_lab, stage):
    hosts, playbook = rental(network_lab), begin(network_lab, stage, cuda="slow")
    reach(hosts[1], stage)
    for _ in range(2):
        time.sleep(1)
        for host in hosts:
            host.drop_ssh()
    ends_cleanly(finish(network_lab, playbook), hosts, "accept")


@pytest.mark.slow
def test_the_cable_is_pulled_and_put_back(network_lab):
    hosts, playbook = rental(network_lab), begin(network_lab, "compute", reconnect_seconds=60)
    reach(hosts[1], "compute")
    hosts[1].cable(plugged=False)
    time.sleep(35)
    hosts[1].cable(plugged=True)
    ends_cleanly(finish(network_lab, playbook), hosts, "accept")


@pytest.mark.slow
def test_a_copy_hangs_and_its_gpu_fails(network_lab):
    hosts = rental(network_lab)
    done = finish(network_lab, begin(network_lab, "transfer", cuda="hang"))
    ends_cleanly(done, hosts, "reject")
    assert done.failed == {"gpu.memory_bandwidth", "fleet.fit"}
    assert [it["where"] for it in done.results("gpu.memory_bandwidth") if it["status"] == "fail"] == ["node2/gpu0"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "reason"),
    [("trap '' TERM; sleep 999 & sleep 999", "did not finish in time"), ("yes", "more than the limit")],
)
def test_a_tool_hangs_or_floods(network_lab, script, reason):
    hosts = rental(network_lab)
    stand_ins.tools(hosts[1].path("/usr/local/bin"), nvidia_smi=script)
    done = finish(network_lab, begin(network_lab, "transfer", inspect_seconds=3))
    ends_cleanly(done, hosts, "inconclusive")
    assert reason in done.output


@pytest.mark.slow
@pytest.mark.parametrize("when", ["before", "during"])
def test_a_hosts_disk_fills(network_lab, when):
    hosts = rental(network_lab, disks={"/tmp": "16m"})
    playbook = begin(network_lab, "transfer", cuda="slow")
    if when == "during":
        reach(hosts[1], "transfer")
    hosts[1].run("cat /dev/zero > /tmp/full", check=False)
    done = finish(network_lab, playbook)
    ends_cleanly(done, hosts, "inconclusive")
    assert "No space left" in done.output or "is full" in done.output


@pytest.mark.parametrize("stage", ["inspect", pytest.param("transfer", marks=pytest.mark.slow)])
def test_the_controllers_disk_fills(network_lab, stage):
    hosts, runs = rental(network_lab), network_lab.folder / "runs"
    runs.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", runs], check=True)
    try:
        playbook = begin(network_lab, "transfer", cuda="slow")
        reach(hosts[1], stage)
        subprocess.run(["dd", "if=/dev/zero", f"of={runs}/full"], capture_output=True, check=False)
        done = finish(network_lab, playbook)
        assert done.status != 0
        assert "No verdict: cannot write the run folder" in done.output
        assert gpuqual("judge", done.folder, cwd=done.cwd).status == 3
    finally:
        subprocess.run(["umount", runs], check=True)
    wait_for(lambda: not any(host.processes() for host in hosts), seconds=30)


@pytest.mark.slow
def test_clocks_differ_by_minutes(network_lab):
    hosts = rental(network_lab, packages=("faketime", "fio"))
    library = hosts[0].run("ls /usr/lib/*/faketime/libfaketimeMT.so.1").stdout.strip()
    faked = {"LD_PRELOAD": library, "FAKETIME_DONT_FAKE_MONOTONIC": "0"}
    exports = " ".join(f"{name}={value}" for name, value in faked.items())
    for host, offset in zip(hosts, ("+7m", "-11m"), strict=True):  # in logins only: sshd's sandbox cannot bear it
        host.run(f"echo '{offset}' > /etc/faketimerc; echo export {exports} > .bashrc")
    done = finish(network_lab, begin(network_lab, "compute", env=faked))
    ends_cleanly(done, hosts, "accept")

    steps = [step(done, host.name, "compute") for host in hosts]
    assert [round(each["clock_offset"] / 60) for each in steps] == [7, -11]
    first, second = (each["captures"]["telemetry.csv"]["started"] - each["clock_offset"] for each in steps)
    assert first == pytest.approx(second, abs=3)


@pytest.mark.slow
def test_a_second_run_starts_on_the_same_hosts(network_lab):
    hosts = rental(network_lab)
    first = begin(network_lab, "compute", burn_seconds=15)
    reach(hosts[1], "compute")
    second = finish(network_lab, begin(network_lab, "compute", output="second/runs"))
    ends_cleanly(finish(network_lab, first), hosts, "accept")
    ends_cleanly(Done(second.status, second.output, network_lab.folder / "second"), hosts, "inconclusive")
    assert "another gpuqual run is loading this host" in second.output
