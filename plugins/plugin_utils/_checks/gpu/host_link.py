"""The path between each GPU and its host: the width and generation of its links, and what it carries."""

from __future__ import annotations

import dataclasses
import math
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from ..._errors import Missing
from ..._grading.check import Check
from ..._grading.references import Judge, Peers, Reference
from ..._grading.results import Result, Status, failed, not_applicable, passed, warned
from ..._grading.tags import KeyFigure, Tag
from ..._grading.topics import Topic
from ..._measurements import inspection, pcie, transfers
from ..._measurements.case import Case, commonest, measured, optional
from ..._measurements.inspection import Gpu
from ..._measurements.pcie import Speed
from ..._measurements.transfers import Readings
from ..._reproducers import native, own
from ..._sla.targets import Scale
from ..._wording import figure


class _Direction(NamedTuple):
    """One way that a copy can go, and the shares of its path and of its peers' figure at which it warns and fails."""

    name: str
    words: str
    path_warn: float
    path_fail: float
    peers_warn: float
    peers_fail: float

    def describe(self) -> str:
        return (
            f"A copy {self.words} warns under {self.path_warn:.0%} of the narrowest link on its path, and fails under "
            f"{self.path_fail:.0%}; of the upper quartile of like GPUs, under {self.peers_warn:.0%} and "
            f"{self.peers_fail:.0%}."
        )


#: Over PCIe 5 x16, healthy cards copy to the GPU at 35.7 to 55.5 GB/s. Half that link cannot carry 31.5.
_TO_GPU = _Direction("to_gpu", "to the GPU", path_warn=0.53, path_fail=0.50, peers_warn=0.62, peers_fail=0.60)
#: The other way they vary more, from 29.6 to 55.3 GB/s. Cards that were faulty this way alone have read 19.
_FROM_GPU = _Direction("from_gpu", "from the GPU", path_warn=0.42, path_fail=0.38, peers_warn=0.50, peers_fail=0.45)
_DIRECTIONS = (_TO_GPU, _FROM_GPU)
_FASTEST_HOST_GENERATION = 5
#: The least that a healthy NVLink-C2C is published to carry: a GH200's, to the memory of the other socket.
_C2C_GB_S = 133
_NOT_PCIE = "it reaches its host over NVLink-C2C"
_BY_DESIGN = "This is how the server is built. If data loading matters to you, ask the provider for a faster path."


@Check(
    "gpu.pcie_width",
    "inspect",
    topic=Topic.HOST_LINK,
    meaning="Every PCIe link between the GPU and the CPU has all its lanes.",
    reference="A link with fewer lanes than both its ends have fails, as does an SXM or OAM module under x16 or one "
    "unlike its peers. A narrow slot warns.",
    impact="Data loading and checkpoints will wait on this GPU.",
    action="Ask the provider to reseat it or replace the host.",
    scale=Scale("floor", "lanes", share_of="the card's maximum"),
    tags=Tag.SLOWS_GPU | Tag.WATCHED,
    reproduce=native.lanes,
).each_gpu
def pcie_width(judge: Judge, gpu: Gpu) -> Result:
    if _coherent(gpu):
        return not_applicable(gpu, _NOT_PCIE)
    for link in _degraded_uplinks(judge.case, gpu):
        if link.trained.lanes < link.capable.lanes:
            return _of_uplink(gpu, link)
    width = _width(gpu)
    most = gpu.before.link.max_width or 0
    most = max(most, gpu.model.pcie_lanes) if gpu.model else most  # the driver's maximum is also the slot's
    if not most:
        raise Missing("the driver does not report the link's width", "", gpu.evidence)
    path = _path(gpu)
    usual = _usual(judge.case, _width)[gpu.kind]
    is_fault = width < (path.own.capable.lanes if path.whole and path.own else usual)
    is_module = gpu.model is not None and gpu.model.form in ("SXM", "OAM")
    reference = Reference("the card's maximum", warn=most, fail=most if is_fault or is_module else None, base=most)
    return judge.grade(gpu, [width], reference, gpu.evidence, peers=Peers(usual, warn=None, fail=None))


@Check(
    "gpu.pcie_speed",
    "transfer",
    topic=Topic.HOST_LINK,
    meaning="Every PCIe link between the GPU and the CPU runs at full speed while it copies. Idle links slow down.",
    reference="A link that trained below what both its ends can do fails, as does one slower than its peers'. "
    "Slots that are all one generation behind the card pass, and slower ones warn.",
    impact="Each generation lost halves the speed of data loading and checkpoints.",
    action="Ask the provider to reseat it or replace the host.",
    tags=Tag.SLOWS_GPU,
    reproduce=own.gpu_alone('"generation"'),
).each_gpu
def pcie_speed(judge: Judge, gpu: Gpu) -> Result:
    if _coherent(gpu):
        return not_applicable(gpu, _NOT_PCIE)
    generation = _generation(gpu)
    evidence = transfers.link_generation(gpu).evidence
    for link in _degraded_uplinks(judge.case, gpu):
        if link.trained.generation < link.capable.generation:
            return _of_uplink(gpu, link)
    most = gpu.before.link.card_generation or gpu.before.link.shared_generation
    if not most:
        raise Missing("the driver does not report the card's PCIe generation", "", gpu.evidence)
    path = _path(gpu)
    usual = _usual(judge.case, _generation)[gpu.kind]
    found = f"PCIe {generation} under load"
    if path.whole and path.own and generation < min(path.own.capable.generation, most):
        message = f"{found}, where both ends can do PCIe {path.own.capable.generation}"
        return failed(gpu, message, evidence + pcie.evidence(gpu.host))
    if generation < usual and not path.whole:
        return failed(gpu, f"{found}, where its peers do PCIe {usual}", evidence)
    if generation >= most:
        return passed(gpu, found, evidence)
    found += f", on a card that does PCIe {most}"
    slot = path.own.capable.generation if path.whole and path.own else gpu.before.link.shared_generation or most
    if generation == most - 1 and generation >= max(usual, min(slot, _FASTEST_HOST_GENERATION)):
        return passed(gpu, found, evidence)
    return warned(gpu, found, evidence, _BY_DESIGN)


@Check(
    "gpu.host_transfer",
    "transfer",
    topic=Topic.HOST_LINK,
    meaning="Pinned copies to and from the GPU run at the speed of its path. Each GPU is alone, on its own NUMA node.",
    reference=f"{_TO_GPU.describe()} {_FROM_GPU.describe()} "
    "Where a VM hides the path and like GPUs read alike, it only warns. "
    "A failure is confirmed with nvbandwidth or PyTorch, where there is one.",
    impact="Data loading and checkpoints will wait on this GPU.",
    action="Ask the provider to reseat it or replace the host.",
    required=True,
    scale=Scale("floor", "GB/s", share_of="the link's rate"),
    tags=Tag.SLOWS_GPU | Tag.NEEDS_WHOLE_GPU,
    key_figure=KeyFigure("Host copy"),
    reproduce=own.gpu_alone('"(to|from)_gpu"'),
).each_gpu
def host_transfer(judge: Judge, gpu: Gpu) -> Result:
    by_direction = [_one_direction(judge, gpu, direction) for direction in _DIRECTIONS]
    return min(by_direction, key=lambda result: (list(Status).index(result.status), max(result.readings)))


def reach_gb_s(gpu: Gpu) -> float:
    """Return the most that a network port can get out of this GPU over its link, as designed, or else infinity."""
    link = pcie.speed(gpu.before.link.shared_generation, gpu.before.link.max_width)
    return math.inf if link is None or _coherent(gpu) else pcie.PAYLOAD_SHARE * link.gb_s


def _one_direction(judge: Judge, gpu: Gpu, direction: _Direction) -> Result:
    readings = _every_reading(gpu, direction.name)
    best = max(readings.values)
    like = _upper_quartiles(judge.case, direction.name).get(_place_in_tree(gpu))
    reference = _path_reference(judge.case, gpu, direction, max(best, like or 0))
    notes = _notes(gpu, direction)
    is_hidden = not _path(gpu).whole and not _coherent(gpu)
    # Its peers show what the hidden path allows. If they fall short too, it is how the server is built.
    is_design = bool(reference and is_hidden and (like or best) < (reference.warn or 0))
    if reference and is_design:
        reference = dataclasses.replace(reference, fail=None)
        notes.insert(0, _hidden_path(gpu, reference, like or best))
    peers = Peers(like, warn=direction.peers_warn, fail=direction.peers_fail) if like else None
    evidence = readings.evidence + pcie.evidence(gpu.host)
    note = ", ".join(notes)
    result = judge.grade(gpu, readings.values, reference, evidence, what=direction.words, peers=peers, note=note)
    return dataclasses.replace(result, action=_BY_DESIGN) if is_design and result.status is Status.WARN else result


def _hidden_path(gpu: Gpu, visible: Reference, usual_gb_s: float) -> str:
    """Name the slower link that would explain the figure, unless a copy in either direction has outrun it."""
    carried_gb_s = max(usual_gb_s, *(max(_every_reading(gpu, each.name).values) for each in _DIRECTIONS))
    link = pcie.looks_like(carried_gb_s)
    if link.gb_s < (visible.base or 0):
        return f"the path is hidden, and looks like {pcie.with_equals(link)}"
    return "the path is hidden"


def _notes(gpu: Gpu, direction: _Direction) -> list[str]:
    notes = [
        f"{figure(max(_every_reading(gpu, other.name).values))} {other.words}"
        for other in _DIRECTIONS
        if other != direction
    ]
    if together := optional(transfers.copy_gb_s, gpu, f"{direction.name}_together"):
        notes.append(f"{figure(together.values[0])} with all GPUs copying")
    if second := transfers.second_opinion(gpu, direction.name):
        notes.append(f"the last retest by {second[0]}")
    return notes


def _every_reading(gpu: Gpu, direction: str) -> Readings:
    ours = transfers.copy_gb_s(gpu, direction)
    second = transfers.second_opinion(gpu, direction)
    return Readings(ours.values + second[1].values, ours.evidence + second[1].evidence) if second else ours


def _best_copy(gpu: Gpu, direction: str) -> float:
    return max(transfers.copy_gb_s(gpu, direction).values)


def _path_reference(case: Case, gpu: Gpu, direction: _Direction, carried_gb_s: float) -> Reference | None:
    if _coherent(gpu):
        source = f"the least that NVLink-C2C is published to carry, {_C2C_GB_S} GB/s"
        return Reference.share_of(_C2C_GB_S, source, warn=direction.path_warn, fail=direction.path_fail)
    path = _path(gpu)
    generation = gpu.before.link.shared_generation or 0
    if not path.whole:  # in a VM, the driver may not know what the slot can do
        generation = min(generation, _usual(case, _generation).get(gpu.kind, generation))
    # A PCIe 6 card talks to a switch; the CPU behind that switch is what limits a copy to the host.
    own = pcie.speed(min(generation, _FASTEST_HOST_GENERATION), optional(_width, gpu))
    if own is None:
        return None
    links = {own: str(own)}
    for link in path.real_uplinks(carried_gb_s):
        links.setdefault(link.trained, f"its {link.trained} uplink")
    narrowest = min(links, key=lambda speed: speed.gb_s)
    return Reference.share_of(narrowest.gb_s, links[narrowest], warn=direction.path_warn, fail=direction.path_fail)


def _place_in_tree(gpu: Gpu) -> tuple[str, int | None, tuple[Speed, ...]]:
    """Return what like GPUs have in common: the model, the lanes, and the links above them."""
    path = _path(gpu)
    slot = (path.own.capable,) if path.own and path.whole else ()
    return gpu.kind, optional(_width, gpu), (*slot, *(link.trained for link in path.uplinks))


@measured
def _upper_quartiles(case: Case, direction: str) -> dict[object, float]:
    """Return the upper quartile of each place in the tree. A median would hide a fault of half the GPUs."""
    figures = defaultdict(list)
    for gpu, gb_s in inspection.of_peers(case, lambda gpu: _best_copy(gpu, direction)):
        figures[_place_in_tree(gpu)].append(gb_s)
    return {place: sorted(found)[len(found) * 3 // 4] for place, found in figures.items() if len(found) > 1}


def _degraded_uplinks(case: Case, gpu: Gpu) -> list[pcie.Link]:
    """Return the uplinks that trained low. A VM makes up its links, so there only a difference from peers counts."""
    if not _path(gpu).whole and not _usual(case, _has_healthy_uplinks).get(gpu.kind):
        return []
    carried_gb_s = optional(_best_copy, gpu, "to_gpu") or 0
    return [link for link in _path(gpu).real_uplinks(carried_gb_s) if link.degraded]


def _has_healthy_uplinks(gpu: Gpu) -> int:
    return not any(link.degraded for link in _path(gpu).uplinks)


def _of_uplink(gpu: Gpu, link: pcie.Link) -> Result:
    message = f"the uplink of its PCIe switch, at {link.port}, is {link.trained}, where both ends can do {link.capable}"
    return failed(
        gpu, message, pcie.evidence(gpu.host), "Ask the provider to reseat the switch board or replace the host."
    )


def _path(gpu: Gpu) -> pcie.Path:
    return pcie.path(gpu.host, gpu.before.address)


def _coherent(gpu: Gpu) -> bool:
    return gpu.before.link.coherent or (gpu.model is not None and gpu.model.form == "superchip")


def _width(gpu: Gpu) -> int:
    width = gpu.latest.link.width or gpu.before.link.width
    if width is None:
        raise Missing("the driver does not report the link's width", "", gpu.evidence)
    return width


def _generation(gpu: Gpu) -> int:
    return int(max(transfers.link_generation(gpu).values))


@measured
def _usual(case: Case, measure: Callable[[Gpu], int]) -> dict[str, int]:
    return {kind: commonest(values) or 0 for kind, values in inspection.by_kind(case, measure).items()}
