"""Build a fleet from a few words, and plant faults in it."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .._errors import BadInput, nearest
from .cards import CARDS
from .model import Fault, Fleet, Gpu, Host, Part, Port
from .registry import Replay, every

FABRICS = ("infiniband", "roce", "efa", "none")
MOST_NODES = 4095
_EXAMPLES = {"fleet": "fleet", "host": "node1", "gpu": "node1/gpu3", "port": "node1/mlx5_2"}


@dataclass(frozen=True)
class Spec:
    """Each fault is `NAME:WHERE`. `case` names a published case, whose own shape then applies."""

    nodes: int = 4
    gpus: int = 8
    gpu: str = "h100"
    fabric: str = "infiniband"
    port_rate: float = 400
    container: bool = False
    seed: int = 1
    faults: Sequence[str] = ()
    case: str | None = None


def faults() -> dict[str, Fault]:
    return {fault.name: fault for fault in sorted(every(Fault), key=lambda fault: fault.name)}


def replays() -> dict[str, Replay]:
    return {replay.name: replay for replay in sorted(every(Replay), key=lambda replay: replay.name)}


def build(spec: Spec) -> Fleet:
    if spec.case:
        spec = dataclasses.replace(spec, **replays()[_choice("case", spec.case, list(replays()))].shape)
    _choice("gpu", spec.gpu, list(CARDS))
    _choice("fabric", spec.fabric, FABRICS)
    if not (1 <= spec.nodes <= MOST_NODES and 1 <= spec.gpus <= 8):
        raise BadInput(f"a simulated fleet has 1 to {MOST_NODES} nodes of 1 to 8 GPUs")
    fleet = Fleet(where="fleet", seed=spec.seed)
    fleet.hosts = {f"node{number}": _host(fleet, number, spec) for number in range(1, spec.nodes + 1)}
    if spec.case:
        replays()[spec.case].pin(fleet)
    for fault, part in [found for planted in spec.faults for found in _locate(fleet, planted)]:
        part.plant(fault)
        fleet.variables.update(fault.variables)
    return fleet


def parts(fleet: Fleet, kind: str) -> Iterator[Part]:
    if kind == "fleet":
        yield fleet
    for host in fleet.hosts.values():
        by_kind: dict[str, Sequence[Part]] = {"host": [host], "gpu": host.gpus, "port": host.ports}
        yield from by_kind.get(kind, [])


def example(fault: Fault) -> str:
    return f"{fault.name}:{_EXAMPLES[fault.on]}"


def _choice(what: str, given: str, choices: Sequence[str]) -> str:
    if given not in choices:
        raise BadInput(f"the simulator has no {what} {given}; {nearest(given, choices)}")
    return given


def _host(fleet: Fleet, number: int, spec: Spec) -> Host:
    name = f"node{number}"
    host = Host(where=name, fleet=fleet, number=number, serial=f"{spec.seed}/{name}", container=spec.container)
    host.gpus = [
        Gpu(where=f"{name}/gpu{slot}", host=host, slot=slot, card=CARDS[spec.gpu]) for slot in range(spec.gpus)
    ]
    for rail in range(0 if spec.fabric == "none" else spec.gpus):
        device = f"rdmap{rail}s0" if spec.fabric == "efa" else f"mlx5_{rail}"
        port = Port(where=f"{name}/{device}", host=host, rail=rail, name=device, kind=spec.fabric, rate=spec.port_rate)
        host.ports.append(port)
    return host


def _locate(fleet: Fleet, planted: str) -> list[tuple[Fault, Part]]:
    """With no place, or `fleet`, a fault of a host goes on every host."""
    name, _, where = planted.partition(":")
    fault = faults()[_choice("fault", name, list(faults()))]
    everywhere = where in ("", "fleet") and fault.on in ("fleet", "host")
    if found := [(fault, part) for part in parts(fleet, fault.on) if everywhere or part.where == where]:
        return found
    raise BadInput(f"{planted}: this fault goes on a {fault.on} that the fleet has, as in {example(fault)}")
