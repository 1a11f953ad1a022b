"""What can be wrong with a fabric, and the rates that follow from each."""

from __future__ import annotations

from collections.abc import Sequence

from ..model import Fault, Fleet, Host, Port
from . import gpu_faults

_HOSTS_PER_LEAF = 16
#: Of a port's rate: what perftest reads on real 400 Gb/s links, and what NCCL's maintainers expect.
_WRITE_SHARE, _RING_SHARE = 0.97, 0.925
_PCIE_RING_GB_S, _SOCKET_GB_S = 22, 2.0


def switch(port: Port) -> tuple[str, str]:
    """The name and the GUID of the leaf that a port is cabled to. Each rail has leaves of its own."""
    leaf = (port.host.number - 1) // _HOSTS_PER_LEAF
    return f"leaf{leaf}-rail{port.rail}", f"0200{leaf:08x}{port.rail:04x}"


SLOW_PORT = Fault("slow-port", "port", "rdma.bandwidth", "the port carries under half of its rate")
DEAD_PORT = Fault("dead-port", "port", "rdma.bandwidth", "the link is up, and drops everything")
LATE_PORT = Fault("late-port", "port", "rdma.latency", "small writes take 14 µs", status="warn")
MUTE_PORT = Fault("mute-port", "port", "rdma.latency", "small writes are never answered")
SLOW_GPUDIRECT = Fault("slow-gpudirect", "port", "rdma.gpudirect", "writes from GPU memory detour through the CPU")
FLAPPING_PORT = Fault(
    "flapping-port",
    "port",
    "rdma.errors",
    "load makes the link go down and come back",
    apply=lambda port: port.figures.update({"rise:link_downed": 1}),
)
NOISY_PORT = Fault(
    "noisy-port",
    "port",
    "rdma.errors",
    "load brings out symbol errors",
    status="warn",
    apply=lambda port: port.figures.update({"rise:symbol_error": 37}),
)
SLOW_SWITCH = Fault(
    "slow-switch",
    "fleet",
    "rdma.bandwidth",
    "the first leaf of the last rail halves every rate",
    blames="switch:leaf0-rail7-0200000000000007",
)
OVERSUBSCRIBED = Fault("oversubscribed", "fleet", "rdma.bisection", "the spine is 3:1", needs_order=True)
CONGESTED = Fault("congested-fleet", "fleet", "nccl.inter_node", "all-reduce halves beyond two hosts")
SLOW_NODE = Fault("slow-node", "host", "nccl.inter_node", "all-reduce with other hosts is slow, on sound ports")
SOCKET_FALLBACK = Fault("socket-fallback", "host", "nccl.transport", "NCCL finds no RDMA device, and takes TCP")
NO_GPUDIRECT = Fault("no-gpudirect", "host", "nccl.transport", "NCCL copies through host memory", status="warn")
NO_VERBS = Fault(
    "no-verbs",
    "host",
    "nccl.transport",
    "libibverbs is not installed",
    status="unknown",
    apply=lambda host: host.lacks.update(("verbs", "perftest")),
)
FIREWALL = Fault("firewall", "host", "nccl.inter_node", "TCP from other hosts is dropped", status="unknown")
SLOW_COLLECTIVE = Fault("slow-all-reduce", "host", "nccl.intra_node", "its own all-reduce runs at 60% of its speed")
HUNG_COLLECTIVE = Fault("hung-all-reduce", "host", "nccl.intra_node", "its own all-reduce hangs at large sizes")
SLOW_GATHER = Fault("slow-all-gather", "host", "nccl.all_gather", "its all-gather runs at half speed", status="warn")
WRONG_SUMS = Fault("wrong-sums", "host", "nccl.correctness", "every all-reduce that it is in gives wrong values")
WRONG_ON_WIRE = Fault("wrong-on-wire", "host", "nccl.correctness", "what it sends to other hosts arrives wrong")


def at_address(fleet: Fleet, address: str) -> Host:
    return next(host for host in fleet.hosts.values() if host.ip() == address)


def write_gbit_s(port: Port, *, from_gpu: bool = False) -> float:
    """What perftest reads between this port and a sound one."""
    slow_switch = port.host.fleet.has(SLOW_SWITCH) and switch(port)[0] == "leaf0-rail7"
    share = 0.467 if port.has(SLOW_PORT) else 0.5 if slow_switch else 1
    if from_gpu:
        share = min(share, 0.3 if port.has(SLOW_GPUDIRECT) else 1, _link_share(port))
    return port.figures.get("write", port.rate * _WRITE_SHARE) * share


def on_sockets(host: Host) -> bool:
    return host.has(SOCKET_FALLBACK) or "verbs" in host.lacks or not rails(host)


def rails(host: Host) -> list[Port]:
    """The ports that NCCL is given: those that are up, and as fast as any."""
    active = [port for port in host.ports if port.active]
    return [port for port in active if port.rate == max(other.rate for other in active)]


def bus_gb_s(hosts: Sequence[Host], *, ring: bool = True) -> float:
    """The bus bandwidth of a large all-reduce over all the GPUs of these hosts."""
    if len(hosts) == 1:
        return _in_host(hosts[0], ring=ring)
    slowest = min(min(_in_host(host, ring=True), _wire(host)) for host in hosts)
    if len(hosts) > 2:
        return slowest * (0.45 if hosts[0].fleet.has(CONGESTED) else 0.97)
    return slowest * (1 if ring else 1.2)  # between two hosts NCCL picks a tree, which can beat the wire


def _in_host(host: Host, *, ring: bool) -> float:
    gpus = host.gpus
    if len(gpus) == 1:
        return float("inf")
    card, links = gpus[0].card, min(map(gpu_faults.links_up, gpus))
    speed = card.ring if ring or len(gpus) < 8 else card.all_reduce
    if card.links:
        speed = speed * links / card.links if links else _PCIE_RING_GB_S
    halved = any(gpu.has(gpu_faults.SLOW_PEER) for gpu in gpus)
    return speed * (0.5 if halved else 1) * (0.6 if host.has(SLOW_COLLECTIVE) else 1)


def _wire(host: Host) -> float:
    if on_sockets(host):
        return min(_SOCKET_GB_S, 0.92 * host.ethernet_gbit_s / 8)
    slowest = min(write_gbit_s(port, from_gpu=True) for port in rails(host)) / _WRITE_SHARE
    share = 0.4 if host.has(SLOW_NODE) else 0.75 if host.has(NO_GPUDIRECT) else 1
    return len(rails(host)) * slowest / 8 * _RING_SHARE * share


def _link_share(port: Port) -> float:
    """How much of its design the PCIe link of the port's GPU carries."""
    gpu = next((gpu for gpu in port.host.gpus if gpu.slot == port.rail), None)
    return gpu_faults.lanes(gpu) / 16 / 2 ** (gpu.card.pcie - gpu_faults.generation(gpu)) if gpu else 1
