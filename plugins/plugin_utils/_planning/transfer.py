"""Measure every host's copies; then measure again, alone, whatever read low."""

from __future__ import annotations

from typing import Any

from .._checks import gpu_host_link, gpu_memory, nvlink
from .._checks.results import Part
from .._evidence.run import Host
from .._measurements import inspection
from .._measurements.case import Case, available, optional
from .._measurements.transfers import FIRST, RETEST
from .rounds import Round, has_run, to_retest


def plan(case: Case) -> Round | None:
    if not has_run(case, FIRST):
        hosts = [host for host, gpus in available(inspection.gpus, case.hosts) if gpus and host.answering]
        return _round(FIRST, "copies in, to and between GPUs", {host: _everything(host) for host in hosts})
    if has_run(case, RETEST):
        return None
    slow_gpus = to_retest(case, gpu_memory.capacity, gpu_memory.bandwidth, gpu_host_link.host_transfer)
    slow_pairs = to_retest(case, nvlink.bandwidth)
    options = {
        host: _again(host, slow_gpus.get(host, set()), slow_pairs.get(host, set())) for host in slow_gpus | slow_pairs
    }
    return _round(RETEST, "measuring the low figures again", options)


def _everything(host: Host) -> dict[str, Any]:
    pairs = optional(nvlink.linked_pairs, host) or []
    return {"gpus": [gpu.uuid for gpu in inspection.gpus(host)], "pairs": [[a.uuid, b.uuid] for a, b in pairs]}


def _again(host: Host, gpus: set[Part], pair_ends: set[Part]) -> dict[str, Any]:
    def among(parts: set[Part], gpu: inspection.Gpu) -> bool:
        return any(part.gpu in (None, gpu.index) for part in parts)

    pairs = optional(nvlink.linked_pairs, host) or []
    return {
        "gpus": [gpu.uuid for gpu in inspection.gpus(host) if among(gpus, gpu)],
        "pairs": [[a.uuid, b.uuid] for a, b in pairs if among(pair_ends, a) or among(pair_ends, b)],
        "together": False,
    }


def _round(step: str, title: str, options: dict[Host, dict[str, Any]]) -> Round:
    gpus = max((len(inspection.gpus(host)) for host in options), default=0)
    timeout = 60 + 20 * gpus
    timed = {host: {**given, "timeout": timeout} for host, given in options.items()}
    return Round(step, title, "transfer", timed, seconds=2.5 * gpus, allowed=timeout + 60, together=False)
