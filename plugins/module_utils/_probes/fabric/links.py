"""perftest between this host's RDMA ports and their partners."""

from __future__ import annotations

import functools
import ipaddress
import posixpath
from typing import NamedTuple

from ..._capture import Capture
from ..._door import Door
from . import meeting
from .schedule import Link, Tool, Visit


class Test(NamedTuple):
    """The client writes to the server, so the client's figure is the one that counts."""

    program: str
    leader_writes: bool
    from_gpu: bool = False


TESTS = {
    "out": Test("ib_write_bw", leader_writes=True),
    "back": Test("ib_write_bw", leader_writes=False),
    "latency": Test("ib_write_lat", leader_writes=True),
    "gpu-out": Test("ib_write_bw", leader_writes=True, from_gpu=True),
    "gpu-back": Test("ib_write_bw", leader_writes=False, from_gpu=True),
}
# Timed runs take as long on a bad link as on a good one. One queue pair does not fill a 400 Gb/s port.
# 8 MiB in flight is 170 µs of such a port; with the default, 64 MiB, a very slow link takes so long that it seems hung.
_ARGUMENTS = {
    "ib_write_bw": ["--duration=4", "--size=65536", "--qp=8", "--tx-depth=16", "--report_gbits"],
    "ib_write_lat": ["--duration=2", "--size=8"],
}
#: A rail that drops everything hangs both ends in silence. Starting CUDA in eight processes at once is slow.
SECONDS, GPU_SECONDS = 30.0, 60.0
_NOT_LISTENING = "Couldn't connect to"


def visit(door: Door, plan: Visit, perftest: Tool) -> None:
    if meeting.arrive(door, plan.meeting):
        sides = [True, False] if plan.meeting.hosts == 1 else [plan.meeting.leads]
        ends = [_End(door, link, perftest, leads=leads) for link in plan.links for leads in sides]
        door.machine.together([end.test for end in ends])


def capture_name(link: str, test: str, *, client: bool) -> str:
    return f"{link}.{test}.{'client' if client else 'server'}.txt"


def sysfs_folder(port: str) -> str:
    device, _, number = port.partition(":")
    return f"/sys/class/infiniband/{device}/ports/{number or 1}"


def best_gid(door: Door, port: str) -> str | None:
    """A RoCE port's GID index: version 2 can be routed, and an IPv4 or global address is the one that was meant."""
    folder = sysfs_folder(port)
    if b"Ethernet" not in door.peek(f"{folder}/link_layer"):
        return None
    ranked = []
    for path in door.machine.glob(f"{folder}/gids/*"):
        index = posixpath.basename(path)
        try:
            gid = ipaddress.IPv6Address(door.peek(path).decode(errors="replace").strip())
        except ValueError:
            continue
        if int(gid) & (1 << 64) - 1:
            version_1 = b"v2" not in door.peek(f"{folder}/gid_attrs/types/{index}")
            link_local = (gid.ipv4_mapped or gid).is_link_local
            ranked.append((version_1, link_local, gid.ipv4_mapped is None, int(index)))
    return str(min(ranked)[-1]) if ranked else None


class _End:
    def __init__(self, door: Door, link: Link, perftest: Tool, *, leads: bool) -> None:
        self._door, self._link, self._perftest, self._leads = door, link, perftest, leads
        self._device, _, number = link.port.partition(":")
        gid = best_gid(door, link.port)
        # perftest takes the port's active MTU by itself, and the lower of the two ends'.
        self._options = [f"--ib-dev={self._device}", f"--ib-port={number or 1}", "--CPU-freq"]
        self._options += [f"--port={link.tcp_port}", *([f"--gid-index={gid}"] if gid else [])]
        self._pin = self._pinning()

    def test(self) -> None:
        """Both ends see a test fail, and both stop there: the next one would only wait out its own deadline."""
        for name in self._link.tests:
            if not self._run(name, TESTS[name]).ok:
                return

    def _run(self, name: str, test: Test) -> Capture:
        door, link, client = self._door, self._link, test.leader_writes == self._leads
        argv = [*self._pin, posixpath.join(self._perftest.path, test.program), *self._options]
        argv += _ARGUMENTS[test.program] + (self._gpu_options() if test.from_gpu else [])
        env = {**self._perftest.env, "GPUQUAL_PARTNER": link.partner}
        env.update({"CUDA_VISIBLE_DEVICES": link.gpu or "0"} if test.from_gpu else {})
        run = functools.partial(door.run, capture_name(link.name, name, client=client), env=env)
        seconds = GPU_SECONDS if test.from_gpu else SECONDS
        if not client:
            return run(argv, seconds=seconds)
        give_up = door.machine.now() + seconds / 2
        while True:
            door.machine.sleep(0.25)
            capture = run([*argv, link.peer], seconds=seconds)
            if _NOT_LISTENING not in capture.stderr + capture.stdout or door.machine.now() > give_up:
                return capture

    def _pinning(self) -> list[str]:
        """Memory is taken from the node that touches it first. A container may not be allowed those CPUs."""
        cpus = self._door.peek(f"/sys/class/infiniband/{self._device}/device/local_cpulist").decode().strip()
        pin = ["taskset", "--cpu-list", cpus]
        return pin if cpus and self._door.run(f"{self._link.name}.pin.txt", [*pin, "true"], seconds=10).ok else []

    def _gpu_options(self) -> list[str]:
        """GPUDirect works through a peer-memory module or, without one, through DMA-BUF."""
        modules = ("/sys/module/nvidia_peermem", "/sys/module/nv_peer_mem")
        return ["--use_cuda=0", *([] if any(map(self._door.machine.exists, modules)) else ["--use_cuda_dmabuf"])]
