"""What does a standard run cost the controller, counted in `ping` tasks; and do the hosts' loads overlap?

Simulated hosts sit behind a real sshd on loopback, each with its own connection. Forks are Ansible's default.
The cost is the CPU time of ansible-playbook and its children, which leaves the hosts' side out.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import resource
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from ansible_collections.gpuqual.cluster.plugins.plugin_utils._evidence.run import Run
from ansible_collections.gpuqual.cluster.plugins.plugin_utils._simulator.fleet import Spec
from ansible_collections.gpuqual.cluster.plugins.plugin_utils._simulator.inventory import host_variables

from .fleets import sla_for

_MORE_PINGS = 3


@contextlib.contextmanager
def sshd(folder: Path) -> Iterator[dict[str, object]]:
    """Gives the inventory variables that reach it."""
    key = folder / "key"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with contextlib.suppress(PermissionError):  # only root's sshd needs it
        Path("/run/sshd").mkdir(exist_ok=True)
    (folder / "known_hosts").write_text(f"[127.0.0.1]:{port} {key.with_suffix('.pub').read_text()}")
    (folder / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {key}\nAuthorizedKeysFile {key}.pub\n"
        "StrictModes no\nPidFile none\nPasswordAuthentication no\nMaxStartups 200\n"
    )
    with subprocess.Popen(["/usr/sbin/sshd", "-D", "-f", folder / "sshd_config"]) as server:
        try:
            time.sleep(1)
            yield {
                "ansible_connection": "ssh",
                "ansible_pipelining": True,
                "ansible_port": port,
                "ansible_ssh_private_key_file": str(key),
                "ansible_ssh_common_args": f"-o HostName=127.0.0.1 -o UserKnownHostsFile={folder}/known_hosts",
                "gpuqual_provision": True,
            }
        finally:
            server.terminate()


def cpu_seconds(playbook: str, folder: Path) -> float:
    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = used()
    argv = [sys.executable, "-m", "ansible", "playbook", playbook, "-i", "hosts.json", "-e", "gpuqual_sla=sla.json"]
    done = subprocess.run(argv, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(done.stdout[-3000:] + done.stderr[-3000:])
    return used() - before


def pings(count: int, folder: Path) -> float:
    play = {"hosts": "all", "gather_facts": False, "tasks": [{"ansible.builtin.ping": None}] * count}
    (folder / "ping.yml").write_text(json.dumps([play]))
    return cpu_seconds("ping.yml", folder)


def spare_seconds(run: Run) -> dict[str, float]:
    """For each round with a common start, how long before it the last host had been given its job."""
    spare: dict[str, list[float]] = {}
    starts: dict[str, set[float]] = {}
    for step in (step for host in run.hosts for step in host.steps.values()):
        if step.record.start and step.record.told:
            spare.setdefault(step.name, []).append(step.record.start - step.record.told)
            starts.setdefault(step.name, set()).add(step.record.start)
    return {name: min(seconds) for name, seconds in spare.items() if len(starts[name]) == 1 < len(seconds)}


def measure(hosts: int, folder: Path) -> None:
    spec = Spec(nodes=hosts)
    (folder / "state").mkdir()
    (folder / "sla.json").write_text(sla_for(spec))
    with sshd(folder) as reach:
        members = {name: variables | reach for name, variables in host_variables(spec, folder / "state").items()}
        (folder / "hosts.json").write_text(json.dumps({"all": {"hosts": members}}))
        pings(1, folder)  # opens the connections
        first = pings(1, folder)
        further = (pings(1 + _MORE_PINGS, folder) - first) / _MORE_PINGS
        run = cpu_seconds("gpuqual.cluster.qualify", folder)
    print(f"{hosts} hosts: the run took {run:.1f} s of CPU")
    print(f"  {run / first:.0f} times a playbook of one ping ({first:.2f} s)")
    print(f"  {run / further:.0f} times each further ping ({further:.2f} s)")
    for name, seconds in spare_seconds(Run(folder / "runs/latest")).items():
        print(f"  {name}: every host had its job {seconds:.1f} s before the common start", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hosts", type=int, nargs="*", default=[16, 128])
    for hosts in parser.parse_args().hosts:
        with tempfile.TemporaryDirectory(prefix="gpuqual-benchmark-") as folder:
            measure(hosts, Path(folder))


if __name__ == "__main__":
    main()
