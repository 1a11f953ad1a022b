"""All-reduce across hosts: in pairs, which shows who is slow, and then over the whole fleet."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterator, Sequence

from .._errors import Missing
from .._evidence.run import Host
from .._measurements import collectives, equipment, inspection, network, ports, rails
from .._measurements.case import Case, measured, optional
from .._measurements.collectives import RING, Session
from .._measurements.rails import End
from .._wording import count, figure
from . import bus_bandwidth, causes, gpu_host_link, nccl_integrity, scope
from .bus_bandwidth import Subject
from .check import Check, guarded
from .grading import Judge, Reference
from .inquest import Inquest
from .results import FLEET, Part, Result, Status, Where, at, not_applicable, warned

#: With two, the pair was the whole fleet.
LEAST_FOR_WHOLE = 3
_PAYLOAD_SHARE = 0.9
_NAME_IT = "If they are meant to work together, name the fabric in the SLA's order, even if it is only ethernet."


@Check(
    "nccl.inter_node",
    "fabric",
    meaning="An all-reduce across hosts reaches what their ports can carry, in pairs and over the whole fleet.",
    reference="A forced ring, against 90% of ports × rate over the ordered oversubscription, or the ring in a host if "
    "that is lower: warns under 85%, fails under 65%. On `ethernet` it only warns.",
    impact="Every step of a job that spans hosts waits longer for its gradients.",
    action="Send the provider this figure with the ports' own, and ask them to check GPUDirect and the routes.",
    required=True,
    ordered_by=("fabric", "ports_per_node", "port_rate"),
    scale=bus_bandwidth.SCALE,
).whole_fleet
def inter_node(judge: Judge) -> Iterator[Result]:
    case, cluster = judge.case, set(rails.cluster(judge.case))
    if not cluster:
        absent = scope.no_cluster(case)
        strangers = absent.status is Status.NOT_APPLICABLE and len(case.hosts) > 1 and not case.order.fabric
        yield warned(FLEET, f"these hosts are not a cluster: {absent.message}", (), _NAME_IT) if strangers else absent
        return
    found = list(inquest(case).of_pairs())
    for host in case.hosts:
        found += guarded(host, _of_host if host in cluster else _of_outsider, judge, host)
    yield from dict.fromkeys(found)
    if whole := whole_fleet(case):
        yield whole


@measured
def inquest(case: Case) -> Inquest[Session]:
    """A pair that failed for a cause that is already known says nothing of who else may be slow."""
    grade = functools.partial(_grade, _judge(case))
    pairs = collectives.across(case, rails.PAIRS)
    telling = [session for session in pairs if not _excused(case, session)]
    return Inquest(telling, grade, lambda end: at(Part(end.host)))


@measured
def fit_for_whole(case: Case) -> list[Host]:
    """The hosts that passed in a pair, and that nothing else has blamed."""
    blamed, good = causes.blamed_hosts(case, inter_node.check.id), inquest(case).found.good
    return [host for host in rails.cluster(case) if End(host.name) in good and host.name not in blamed]


def whole_fleet(case: Case) -> Result | None:
    """None if too few hosts are left for it to add anything."""
    sessions = collectives.across(case, rails.WHOLE)
    if not sessions and len(fit_for_whole(case)) < LEAST_FOR_WHOLE:
        return None
    result = guarded(FLEET, _of_whole, case, sessions)[0]
    found = _causes(case, sessions[-1], result) if result.status is Status.FAIL else []
    if found:  # a fault that showed only later, such as a link that flapped under this very load
        message, cure = f"{result.message}; {found[0]}", causes.MEND_FIRST
        return dataclasses.replace(result, status=Status.UNKNOWN, message=message, action=cure)
    return result


def _of_whole(case: Case, sessions: list[Session]) -> Result:
    if not sessions:
        equipment.runners(fit_for_whole(case))
        raise Missing("the sweep over the whole fleet did not run", "Run it again.")
    return _grade(_judge(case), FLEET, sessions, f"on {count(len(sessions[-1].hosts), 'host')}")


def _of_outsider(judge: Judge, host: Host) -> Result:
    ports.all_ports(host)
    return warned(host, "it has no compute ports, so it is no part of the cluster", (), _NAME_IT)


def _of_host(judge: Judge, host: Host) -> Result:
    case, end = judge.case, End(host.name)
    own = inquest(case).of_end(end)
    if own and own.status is not Status.UNKNOWN:
        return own
    if inquest(case).is_suspect(end):
        return not_applicable(host, "it is judged with its partner, as a pair")
    for session in collectives.by_host(case)[host]:
        if session.step.startswith(rails.PAIRS) and (failure := _excused(case, session)):
            failure = dataclasses.replace(failure, where=at(host))
            if found := causes.on(case, host, causes.ACROSS, failure):
                return causes.explained(judge, failure, found[0])
            own = causes.explained(judge.without_target(), failure, _causes(case, session, failure)[0])
    if own is None:
        equipment.for_teams(case, host)
    return own or scope.no_partner(host)


def _causes(case: Case, session: Session, failure: Result | None = None) -> list[causes.Cause]:
    return [cause for host in session.hosts for cause in causes.on(case, host, causes.ACROSS, failure)]


def _excused(case: Case, session: Session) -> Result | None:
    """Its failure, if it failed and a known fault explains that."""
    if not _causes(case, session):
        return None
    result = guarded(FLEET, _grade, _judge(case), FLEET, [session], "")[0]
    return result if result.status is Status.FAIL and _causes(case, session, result) else None


def _judge(case: Case) -> Judge:
    return Judge(case, inter_node.check.id, inter_node.check.scale)


def _grade(judge: Judge, place: Where, sessions: Sequence[Session], partners: str) -> Result:
    for host in sessions[-1].hosts:
        nccl_integrity.require_fair_chance(judge.case, sessions[-1], host)
    subject, reference = Subject(judge, place, sessions, partners), _reference(judge.case, sessions[-1].hosts)
    return subject.by_contract("all_reduce", reference, subject.by_reference(RING, reference))


def _reference(case: Case, hosts: Sequence[Host]) -> Reference | None:
    wires = [_wire(case, host) for host in hosts]
    if not all(wires):
        return None
    limits = [wire for wire in wires if wire]
    for host in hosts:
        gpus, ring = inspection.gpus(host), bus_bandwidth.typical(case, host, RING)
        limits.append((sum(map(gpu_host_link.reach_gb_s, gpus)), "the links of its GPUs carry"))
        limits += [(ring[0], "a ring reaches in one host")] if ring else []
    gb_s, source = min(limits)
    fail = 0.65 if rails.expects_rdma(case, hosts[0]) else None
    return Reference.share_of(gb_s, f"the {figure(gb_s, 'GB/s')} that {source}", warn=0.85, fail=fail)


@measured
def _wire(case: Case, host: Host) -> tuple[float, str] | None:
    """What the host's ports should carry in GB/s, as ordered or else as found, and those words."""
    order, found = case.order, ports.compute_ports(case, host)
    place = optional(network.attachment, case, host)
    number = order.ports_per_node or len(found) or 1
    seen = min(port.rate_gbit_s or 0 for port in found) if found else place and place.speed_gbit_s
    rate, ratio = order.port_rate or seen, order.oversubscription or 1
    if not rate:
        return None
    words = f"{number} × {figure(rate, 'Gb/s')} should carry" + (f" at {ratio:g}:1" if ratio > 1 else "")
    return _PAYLOAD_SHARE * number * rate / 8 / ratio, words
