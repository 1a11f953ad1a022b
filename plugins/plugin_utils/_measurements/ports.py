"""A host's RDMA ports: which of them are meant for compute, and which GPUs depend on each."""

from __future__ import annotations

from collections import Counter

from ...module_utils._parsers import rdma_sysfs
from ...module_utils._parsers.rdma_sysfs import Port
from ...module_utils._probes import inspect
from .._evidence.run import Host
from .._evidence.step import Step
from . import inspection
from .case import Case, measured, optional

RDMA_KINDS = ("infiniband", "roce", "efa")
_NEAREST_FIRST = ("PIX", "PXB", "PHB", "NODE", "SYS")


@measured
def all_ports(host: Host, step: Step | None = None) -> list[Port]:
    """At the baseline inspection, or at `step`."""
    return (step or inspection.baseline(host)).parse(inspect.RDMA, rdma_sysfs.parse)


@measured
def candidates(host: Host) -> list[Port]:
    """The ports that this user can open and that do not manage NVSwitches; or those that `gpuqual_ports` names."""
    if host.member.ports is not None:
        return [port for port in all_ports(host) if {port.name, port.device} & set(host.member.ports)]
    facts = inspection.system(host)
    usable = set(facts.rdma_openable) - set(facts.rdma_management)
    return [port for port in all_ports(host) if port.device in usable and port.kind in RDMA_KINDS]


@measured
def wanted(case: Case, host: Host) -> tuple[str | None, float]:
    """The kind and the rate, in Gb/s, of a compute port: as ordered, or else the host's commonest fastest."""
    kind = case.order.fabric if case.order.fabric in RDMA_KINDS else None
    active = Counter((port.kind, port.rate_gbit_s or 0) for port in candidates(host) if port.active)
    of_kind = [key for key in active if kind in (None, key[0])]
    best = max(of_kind, key=lambda key: (key[1] * active[key], key[1], key[0]), default=(kind, 0))
    return best[0], case.order.port_rate or best[1]


@measured
def compute_ports(case: Case, host: Host) -> list[Port]:
    """Active ports only. None at all where the order says `ethernet` or `none`."""
    if case.order.fabric in ("ethernet", "none"):
        return []
    active = [port for port in candidates(host) if port.active]
    if host.member.ports is not None:
        return active
    kind, rate = wanted(case, host)
    return [port for port in active if port.kind == kind and (port.rate_gbit_s or 0) >= rate]


@measured
def ailing_ports(case: Case, host: Host) -> list[Port]:
    """Ports that look meant for compute, but are down or slow: those of the right kind, nearest to a GPU first."""
    kind, _ = wanted(case, host)
    sound = compute_ports(case, host)
    others = [port for port in candidates(host) if port.kind == kind and port not in sound]
    found = optional(inspection.gpus, host) or []
    return sorted(others, key=lambda port: min((_distance(gpu, port) for gpu in found), default=0))


def nearest_ports(host: Host, ports: list[Port]) -> dict[int, Port]:
    """For each GPU's index, its nearest of these ports. Equally near ports are shared out evenly, in order."""
    load: Counter[str] = Counter()
    nearest = {}
    for gpu in (optional(inspection.gpus, host) or []) if ports else []:
        port = nearest[gpu.index] = min(ports, key=lambda port: (_distance(gpu, port), load[port.name]))
        load[port.name] += 1
    return nearest


def gpus_behind(case: Case, host: Host, name: str) -> list[int]:
    """The GPUs that suffer when this port fails. Never none, while the host has any: a bad port must count."""
    found = optional(inspection.gpus, host) or []
    port = next((port for port in optional(all_ports, host) or [] if port.name == name), None)
    if port is None or not found:
        return [gpu.index for gpu in found]
    rails = frozenset(other.name for other in (*compute_ports(case, host), port))
    behind = [index for index, nearest in _nearest_of(host, rails).items() if nearest is port]
    return behind or [min(found, key=lambda gpu: _distance(gpu, port)).index]


def share_a_switch(gpu: inspection.Gpu, port: Port) -> bool:
    """Whether traffic between the two stays among PCIe switches, as GPUDirect needs for its full speed."""
    return _distance(gpu, port) <= _NEAREST_FIRST.index("PXB")


@measured
def _nearest_of(host: Host, names: frozenset[str]) -> dict[int, Port]:
    return nearest_ports(host, [port for port in all_ports(host) if port.name in names])


def _distance(gpu: inspection.Gpu, port: Port) -> int:
    return _steps_to(gpu, port.device)


@measured
def _steps_to(gpu: inspection.Gpu, device: str) -> int:
    matrix = optional(inspection.topology, gpu.host)
    if matrix is None or matrix.nics.count(device) != 1:
        return len(_NEAREST_FIRST)
    path = matrix.to_nic[gpu.index][matrix.nics.index(device)]
    return _NEAREST_FIRST.index(path) if path in _NEAREST_FIRST else len(_NEAREST_FIRST)
