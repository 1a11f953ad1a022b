"""The RDMA network under load: what its spine carries, and what its ports' counters saw."""

from __future__ import annotations

import dataclasses
import re
import statistics
from collections.abc import Iterator

from ...module_utils._parsers.rdma_sysfs import Port
from ...module_utils._probes import inspect
from ...module_utils._probes.fabric import survey
from .._errors import Broken, Missing
from .._evidence.run import Host
from .._measurements import inspection, links, ports, rails
from .._measurements.case import Case, at_least_one, available
from .._measurements.links import Figure, Pairing
from .._sla.model import Scale
from .._wording import count
from . import scope
from .check import Check, guarded
from .grading import Judge, Reference
from .results import FLEET, Result, device, failed, not_applicable, passed, unknown, warned

LEAST_FOR_BISECTION = 4
#: Of the flows, how many must have been running at one moment for their sum to mean anything.
_AT_ONCE = 0.8
#: Work that was still queued when a connection closed, as at the end of every test; and "deferred", which is no error.
_HARMLESS = re.compile(r"cqe|flush|deferred")


@Check(
    "rdma.bisection",
    "fabric",
    meaning="With half the fleet sending to the other half at once, ports keep the rate that they had in pairs.",
    reference="Of the share that `order.oversubscription` leaves: warns under 90%, fails under 80%. "
    "With none ordered, warns under 80%.",
    impact="Jobs that span the fleet, and all-to-all traffic most of all, queue at the spine.",
    action="Ask the provider for the topology, and for hosts under one non-blocking spine.",
    ordered_by=("oversubscription",),
    scale=Scale("floor", "%"),
    fleet_wide=True,
).whole_fleet
def bisection(judge: Judge) -> Result:
    case, ratio = judge.case, judge.order.oversubscription
    if not rails.cluster(case):
        return scope.no_cluster(case)
    if len({end.host for end in rails.rails(case)}) < LEAST_FOR_BISECTION:
        return not_applicable(FLEET, f"it takes {LEAST_FOR_BISECTION} hosts with ports that perftest can use")
    attempts: dict[str, list[Pairing]] = {}
    for pairing in links.pairings(case, rails.WHOLE):
        attempts.setdefault(pairing.step, []).append(pairing)
    if not attempts:
        cause = f"fewer than {LEAST_FOR_BISECTION} hosts had ports that passed, or the run ended first"
        raise Missing(cause, "Mend the others, and run again.")
    shares = at_least_one(lambda flows: _share(case, flows), attempts.values())
    reference = Reference("the same ports in pairs", warn=80)
    if ratio:
        reference = Reference.share_of(100 / ratio, f"what the ordered {ratio:g}:1 leaves", fail=0.80)
    what = f"of their rate in pairs is left when {count(len(next(iter(attempts.values()))), 'port')} send at once"
    evidence = [digest for share in shares for digest in share.evidence]
    return judge.grade(FLEET, [share.value for share in shares], reference, evidence, what=what)


def _share(case: Case, flows: list[Pairing]) -> Figure:
    alone = links.best(case, "bandwidth")
    measured = dict(available(_flow, (flow for flow in flows if flow.a in alone and flow.b in alone)))
    spans = [found.when for found in measured.values() if found.value]
    evidence = tuple(digest for found in measured.values() for digest in found.evidence)
    middle = statistics.median(sum(span) / 2 for span in spans) if spans else 0
    missed = len(flows) - len(measured) + sum(not start <= middle <= end for start, end in spans)
    if missed > (1 - _AT_ONCE) * len(flows):
        cause = f"{missed} of the {len(flows)} flows did not run at the same time as the rest"
        raise Missing(cause, "Run it again, with more forks.", evidence)
    in_pairs = sum(min(alone[flow.a], alone[flow.b]) for flow in measured)
    return Figure(100 * sum(found.value for found in measured.values()) / (in_pairs or 1), evidence, (middle, middle))


def _flow(pairing: Pairing) -> Figure:
    """Two good ports that cannot talk across the spine carry nothing."""
    try:
        return pairing.figure("bandwidth")
    except Broken as fault:
        return Figure(0, fault.evidence, (0, 0))


@Check(
    "rdma.errors",
    "fabric",
    meaning="No compute port lost its link, or counted errors, while the run loaded it.",
    reference="A link that went down fails. Other error counters that rose warn, as do ibdiagnet's errors.",
    impact="A link that flaps ends every job that crosses it, and errors are resent at the cost of speed.",
    action="Ask the provider to clean or replace this port's cable and transceivers.",
).whole_fleet
def errors(judge: Judge) -> Iterator[Result]:
    for host in judge.case.hosts:
        yield from guarded(host, _counters, judge.case, host)
        step = host.steps.get(rails.IN_HOST)
        if step and step.record.options.get("scan"):
            yield from guarded(host, _scan, host)


def _counters(case: Case, host: Host) -> list[Result]:
    before, last = ports.compute_ports(case, host), inspection.after_load(host)
    if not before:
        return [not_applicable(host, "it has no compute ports")]
    if not host.was_loaded:
        return [not_applicable(host, "no load was put on it")]
    if last is None:
        raise host.step(inspection.AFTER_LOAD).gap("")
    after = {port.name: port for port in ports.all_ports(host, last)}
    evidence = inspection.baseline(host).cite(inspect.RDMA) + last.cite(inspect.RDMA)
    found = [_of_port(host, port, after.get(port.name), evidence) for port in before]
    quiet = passed(host, f"no error counter rose on {count(len(before), 'port')}", evidence)
    return [result for result in found if result] or [quiet]


def _of_port(host: Host, before: Port, after: Port | None, evidence: tuple[str, ...]) -> Result | None:
    place = device(host, before.name)
    if after is None or not after.active:
        return failed(place, f"the port went down during the run ({after.state if after else 'it is gone'})", evidence)
    if not after.counters:
        return unknown(place, "the port shows no error counters", evidence)
    rises = {name: total - before.counters.get(name, total) for name, total in after.counters.items()}
    rises = {name: rise for name, rise in rises.items() if rise > 0 and not _HARMLESS.search(name)}
    if "link_downed" in rises:
        return failed(place, f"its link went down {count(rises['link_downed'], 'time')} during the run", evidence)
    total, listed = sum(rises.values()), ", ".join(f"{name} by {rise:,}" for name, rise in rises.items())
    message = f"its error counters rose by {total:,} during the run; {listed}"
    return dataclasses.replace(warned(place, message, evidence), value=total, target=0) if rises else None


def _scan(host: Host) -> Result:
    """The subnet may hold other tenants' hosts, so its errors only warn."""
    step = host.step(rails.IN_HOST)
    capture, evidence = step.capture(survey.SCAN), step.cite(survey.SCAN)
    found = re.findall(r"(?m)^-E- (.{1,200})", capture.stdout)
    if found:
        message = f"ibdiagnet, run on {host.name}, reports {count(len(found), 'error')}; the first: {found[0]}"
        return warned(FLEET, message, evidence, "Send its output to the provider.")
    if not capture.ok or "Summary" not in capture.stdout:
        cause = "ibdiagnet printed no summary" if capture.ok else capture.problem
        return unknown(host, cause, evidence, "It needs root, and comes with NVIDIA's OFED.")
    return passed(FLEET, f"ibdiagnet, run on {host.name}, reports no error in the subnet", evidence)
