"""The data behind the report's pictures. A large fleet is drawn as a range, with its suspects picked out."""

from __future__ import annotations

from collections.abc import Iterator

from .._checks import nvlink
from .._checks.results import Status, worst
from .._evidence.run import Host
from .._measurements import inspection, transfers
from .._measurements.case import Case, available, optional
from . import model

_MOST_MATRICES = 4
_TROUBLE = (Status.FAIL, Status.WARN, Status.WAIVED)


def charts(case: Case, report: model.Report) -> list[model.Chart]:
    return []


def grids(case: Case, report: model.Report) -> list[model.Grid]:
    return [*_pair_matrices(case, report)]


def _pair_matrices(case: Case, report: model.Report) -> Iterator[model.Grid]:
    """Of the hosts with a finding; or else of the one that holds the fleet's slowest pair."""
    hosts = {host.name: host for host in case.hosts}
    results = sorted(
        (result for result in _results(report, "nvlink.bandwidth") if result.value is not None),
        key=lambda result: result.value or 0,
    )
    troubled = [result for result in results if result.status in _TROUBLE]
    names = dict.fromkeys(report.host_of(result.where) for result in troubled or results[:1])
    for name in [name for name in names if name in hosts][:_MOST_MATRICES]:
        why = "" if troubled or len(hosts) == 1 else " This host has the fleet's slowest pair."
        yield _pair_matrix(hosts[name], {result.where: result.status for result in troubled}, why)


def _pair_matrix(host: Host, blamed: dict[str, Status], why: str) -> model.Grid:
    gpus, pairs = inspection.gpus(host), optional(nvlink.linked_pairs, host) or []
    rates = {ends: max(found.values) for ends, found in available(lambda ends: transfers.peer_gb_s(*ends), pairs)}

    def cell(source: inspection.Gpu, target: inspection.Gpu) -> model.Cell | None:
        if (source, target) not in pairs:
            return None
        ends = [f"{host.name}/gpu{index}" for index in sorted((source.index, target.index))]
        rate = rates.get((source, target))
        statuses = [blamed.get(where, Status.PASS) for where in (host.name, *ends, "<->".join(ends))]
        return model.Cell(value=rate, status=Status.UNKNOWN if rate is None else worst(statuses))

    return model.Grid(
        title=f"Copies between the GPUs of {host.name}",
        note=f"GB/s, from the row's GPU to the column's.{why}",
        columns=[f"gpu{gpu.index}" for gpu in gpus],
        rows={f"gpu{source.index}": [cell(source, target) for target in gpus] for source in gpus},
    )


def _results(report: model.Report, check_id: str) -> list[model.Result]:
    return next((check.results for check in report.checks if check.id == check_id), [])
