"""A host's RDMA ports, and the settings that are known to slow it."""

from __future__ import annotations

from collections.abc import Iterator

from ...module_utils._parsers.rdma_sysfs import Port
from ...module_utils._probes import inspect
from .._evidence.run import Host
from .._measurements import inspection, ports
from .._measurements.case import Case, available, commonest, measured, optional
from .._wording import count, figure
from .check import Check
from .grading import Judge
from .results import Result, device, failed, not_applicable, passed, unknown, warned

KINDS = {"infiniband": "InfiniBand", "roce": "RoCE", "efa": "EFA"}
_SMALL_SHARED_MEMORY = 1 << 30
_SMALL_MEMLOCK = 1 << 30
_ROCE_MTU = 4200
#: Machine check, bad page, oops, soft lockup. NVIDIA's own module taints every host as out-of-tree.
_BAD_TAINTS = {4: "a machine check", 5: "a bad page", 7: "an oops", 14: "a soft lockup"}


@Check(
    "rdma.ports",
    "inspect",
    meaning="Each host has as many active ports of the ordered kind and rate as were ordered.",
    reference="The order. Where it does not say how many, fewer than its peers have warns, and none fails.",
    impact="Traffic between hosts shares the ports that are left, or falls back to Ethernet.",
    action="Ask the provider to bring the ports up, or for the fabric that was ordered.",
    ordered_by=("fabric", "ports_per_node", "port_rate"),
).each_host
def rdma_ports(judge: Judge, host: Host) -> Iterator[Result]:
    order, evidence = judge.order, inspection.baseline(host).cite(inspect.RDMA, inspect.SYSTEM_FILES)
    sound = ports.compute_ports(judge.case, host)
    ordered = order.fabric in ports.RDMA_KINDS or (not order.fabric and (order.ports_per_node or order.port_rate))
    if order.fabric == "ethernet":
        yield _ethernet(judge, host, evidence)
    elif not ordered and not sound:
        yield not_applicable(host, f"no RDMA ports were ordered or found; {_what_there_is(host)}")
    elif not sound:
        yield _none_usable(judge, host, evidence)
    else:
        promised = order.ports_per_node if ordered else None
        wanted = promised or _usual_count(judge.case)
        report = failed if promised else warned
        expected = f"the {wanted} ordered" if promised else f"the {wanted} of its peers"
        ailing = ports.ailing_ports(judge.case, host)[: max(wanted - len(sound), 0)]
        for port in ailing:
            message = f"{_ailment(judge, host, port)}, which leaves {count(len(sound), 'port')} of {expected}"
            yield report(device(host, port.name), message, evidence)
        if len(sound) + len(ailing) < wanted:
            yield report(host, f"{_described(sound)}, not {expected}", evidence)
        elif not ailing:
            yield passed(host, _described(sound), evidence)


def _none_usable(judge: Judge, host: Host, evidence: tuple[str, ...]) -> Result:
    kind, rate = ports.wanted(judge.case, host)
    wanted = f"{KINDS.get(kind or '', 'RDMA')} port" + (f" at {figure(rate, 'Gb/s')}" if rate else "")
    present = [port for port in ports.all_ports(host) if port.active and kind in (None, port.kind)]
    if any((port.rate_gbit_s or 0) >= rate for port in present):
        cure = "Load ib_uverbs, give this user or container /dev/infiniband, and check gpuqual_ports."
        return unknown(host, f"this user can open no {wanted}, though the host has some", evidence, cure)
    if not ports.all_ports(host) and inspection.system(host).rdma_cards:
        cure = "Install the RDMA drivers, or let the standard profile install them."
        return unknown(host, "the host has RDMA cards, but no driver is loaded for them", evidence, cure)
    return failed(host, f"no active {wanted}; {_what_there_is(host)}", evidence)


def _ethernet(judge: Judge, host: Host, evidence: tuple[str, ...]) -> Result:
    rate, wanted = judge.order.port_rate, judge.order.ports_per_node or 1
    cards = [card for card in inspection.system(host).interfaces if card.up and card.physical]
    if not rate and wanted == 1:
        return passed(host, _what_there_is(host), evidence)
    if sum((card.speed_gbit_s or 0) >= (rate or 0) for card in cards) >= wanted:
        return passed(host, _what_there_is(host), evidence)
    if not cards or any(card.speed_gbit_s is None for card in cards):
        return unknown(host, "the speed of its Ethernet links is not visible from here", evidence)
    speed = f" at {figure(rate, 'Gb/s')}" if rate else ""
    return failed(host, f"not the {count(wanted, 'Ethernet link')}{speed} ordered; {_what_there_is(host)}", evidence)


def _what_there_is(host: Host) -> str:
    active = [port for port in ports.all_ports(host) if port.active and port.kind in KINDS]
    cards = [card for card in inspection.system(host).interfaces if card.up and card.speed_gbit_s and card.physical]
    links = [f"{card.name} at {card.speed_gbit_s:g} Gb/s with {count(card.errors, 'error')}" for card in cards[:4]]
    found = ([_described(active)] if active else []) + ([f"Ethernet: {', '.join(links)}"] if links else [])
    return f"it has {' and '.join(found)}" if found else "no network card shows its speed"


def _described(found: list[Port]) -> str:
    kinds = [(port.kind, port.rate_gbit_s or 0) for port in found]
    return ", ".join(
        f"{count(kinds.count((kind, rate)), f'active {KINDS[kind]} port')} at {rate:g} Gb/s"
        for kind, rate in dict.fromkeys(kinds)
    )


def _ailment(judge: Judge, host: Host, port: Port) -> str:
    if not port.active:
        return f"the port is not active ({port.state})"
    return f"the port runs at {port.rate_gbit_s or 0:g} Gb/s, not {ports.wanted(judge.case, host)[1]:g}"


@measured
def _usual_count(case: Case) -> int:
    return (
        commonest(len(found) for _, found in available(lambda host: ports.compute_ports(case, host), case.hosts)) or 0
    )


@Check(
    "host.config",
    "inspect",
    meaning="The host has none of the settings that are known to slow or break collectives.",
    reference="Warns only: ACS or a translating IOMMU on bare metal, memlock, /dev/shm, RoCE MTU, governor, taint.",
    impact="Jobs may run slower than the hardware allows, or fail to start.",
    action="Change the setting, or ask the provider to.",
).each_host
def config(judge: Judge, host: Host) -> list[Result]:
    evidence = inspection.system_evidence(host)
    found = [warned(host, message, evidence, action) for message, action in _harmful_settings(judge.case, host)]
    return found or [passed(host, "no harmful setting was seen", evidence)]


def _harmful_settings(case: Case, host: Host) -> Iterator[tuple[str, str]]:
    facts, rails = inspection.system(host), optional(ports.compute_ports, case, host) or []
    if facts.acs_bridges and not facts.virtual:
        yield f"ACS is on in {count(len(facts.acs_bridges), 'PCIe switch port')}", "Ask the provider to switch it off."
    if not facts.virtual and any((card.iommu or "").startswith("DMA") for card in facts.accelerators):
        yield "the IOMMU translates the GPUs' traffic", "Ask the provider to boot with iommu=pt."
    if rails and facts.memlock_bytes is not None and facts.memlock_bytes < _SMALL_MEMLOCK:
        yield f"locked memory is limited to {facts.memlock_bytes >> 10:,} KiB", "Set memlock to unlimited."
    if facts.shared_memory_bytes < _SMALL_SHARED_MEMORY:
        yield f"/dev/shm has {facts.shared_memory_bytes >> 20} MiB free", "Give it 1 GiB or more (--shm-size)."
    roce = {gid.interface for port in rails if port.kind == "roce" for gid in port.gids}
    if small := [card.mtu for card in facts.interfaces if card.name in roce and card.mtu and card.mtu < _ROCE_MTU]:
        yield f"RoCE runs with an MTU of {min(small)}", f"Raise it to {_ROCE_MTU} or more, on the switches too."
    if facts.governor not in (None, "performance"):
        yield f"the CPU governor is {facts.governor}", "Set it to performance."
    if taints := [cause for bit, cause in _BAD_TAINTS.items() if facts.taint >> bit & 1]:
        yield (
            f"the kernel is tainted by {' and '.join(taints)}",
            "Ask the provider to look into it and restart the host.",
        )
