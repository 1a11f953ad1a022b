"""The burn: each second's throughput, and what nvidia-smi saw during it and afterwards."""

from __future__ import annotations

import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from ...module_utils._parsers import telemetry
from ...module_utils._parsers.compute import Burn
from ...module_utils._probes.compute import PROCESSES, TELEMETRY
from ...module_utils._probes.occupancy import IDLE_MIB
from .._errors import Missing
from .._evidence.run import Host
from .._wording import some
from . import compute, cooling
from .case import measured, optional
from .inspection import Gpu

T = TypeVar("T")
#: Clocks settle against the power cap in the first seconds, on every healthy GPU.
SETTLING_SECONDS = 10
_WINDOW = 10
# The die sheds its first 15 °C at once, which says nothing of the cooling.
_PLUNGE_SECONDS = 2
# The driver takes a moment to release the memory test's blocks, and later all that our process held.
_RELEASE_SECONDS = 3
_EXIT_SECONDS = 1
_FEWEST_COOLING_SAMPLES = 10


@dataclass(frozen=True)
class Droop:
    """In percent of the throughput just after settling: how far it had fallen at the end, and at its worst."""

    at_end: float
    at_worst: float


@dataclass(frozen=True)
class Cooldown:
    """`decay` is None if nothing was left to fit after the first seconds."""

    from_celsius: float
    to_celsius: float
    watched_seconds: float
    decay: cooling.Decay | None


def cooldown_seconds(burn_seconds: float) -> int:
    """How long to watch after a burn. A short one leaves the heat sink cold, and nothing to watch."""
    return min(max(int(burn_seconds // 6), 20), 120) if burn_seconds >= 60 else 0


def finished(gpu: Gpu) -> Burn:
    found = compute.results(gpu).burn
    if not found or found.ended is None or not found.tflops:
        compute.explain(gpu, "burn")
    return found


def evidence(gpu: Gpu) -> tuple[str, ...]:
    return compute.evidence(gpu) + gpu.host.step(compute.FIRST).cite(TELEMETRY)


def sustained_tflops(burn: Burn) -> float:
    return statistics.median(burn.tflops[SETTLING_SECONDS:] or burn.tflops)


def droop(burn: Burn) -> Droop | None:
    """Medians of ten seconds, so that one pause of a virtual machine is not a droop. None if the burn is too short."""
    settled = burn.tflops[SETTLING_SECONDS:]
    window = min(_WINDOW, len(settled) // 2)
    if window < 3:
        return None
    levels = [statistics.median(settled[first : first + window]) for first in range(len(settled) - window + 1)]
    return Droop(*(max(100 * (1 - level / levels[0]), 0) for level in (levels[-1], min(levels))))


def timeline(gpu: Gpu) -> telemetry.Timeline:
    """All the samples of the compute stage: before the burn, during it and after it."""
    return _timelines(gpu.host).get(gpu.uuid) or telemetry.Timeline()


def samples(gpu: Gpu) -> telemetry.Timeline:
    """Those taken while this GPU burnt, as far as it got."""
    burn = compute.results(gpu).burn or finished(gpu)
    return timeline(gpu).between(burn.started, burn.ended or burn.started + len(burn.tflops))


def slowdowns(gpu: Gpu) -> Counter[str]:
    """For how many seconds each kind was in force. An empty answer means that there was none."""
    known = _known(samples(gpu).slowdowns)
    seconds = len(finished(gpu).tflops)
    if len(known) < seconds // 4 or (seconds > 1 and not known):
        cause = f"nvidia-smi gave the reasons for its clocks in {len(known)} of the burn's {seconds} seconds"
        raise Missing(cause, "Ask the provider for access to the GPU's telemetry.", evidence(gpu))
    return Counter(name for names in filter(None, known) for name in names)


def peak_celsius(gpu: Gpu) -> float | None:
    """None if there was no burn, or no sensor."""
    if compute.FIRST not in gpu.host.steps:
        return None
    found = optional(timeline, gpu)
    return max(_known(found.celsius), default=None) if found else None


@measured
def cooldown(gpu: Gpu) -> Cooldown:
    burn = compute.results(gpu).burn
    if not burn or burn.ended is None:
        raise Missing("the burn did not finish", "", compute.evidence(gpu))
    loaded, later = _known(samples(gpu).celsius), timeline(gpu).between(burn.ended + _PLUNGE_SECONDS)
    curve = {time - burn.ended: it for time, it in zip(later.time, later.celsius, strict=True) if it is not None}
    if not loaded or len(curve) < _FEWEST_COOLING_SAMPLES:
        cause = f"there are only {len(curve)} readings of its temperature after the burn"
        raise Missing(cause, "", evidence(gpu))
    times = sorted(curve)
    celsius = [curve[time] for time in times]
    return Cooldown(max(loaded[-3:]), celsius[-1], times[-1], cooling.decay(times, celsius))


@measured
def intruder(gpu: Gpu) -> tuple[str, tuple[str, ...]] | None:
    """Who else used this GPU during the compute stage, with the evidence.

    A container hides other processes and renumbers ours. So we count processes, and watch the memory in use.
    """
    step = gpu.host.steps.get(compute.FIRST)
    if step is None or not optional(compute.results, gpu):
        return None
    listed = (optional(_processes, gpu.host) or {}).get(gpu.uuid, {})
    if len(listed) > 1:
        names = some([f"{name} pid {pid}" for pid, name in listed.items()])
        return f"another process ran on it beside ours ({names})", step.cite(PROCESSES)
    held = optional(_foreign_mib, gpu) or 0
    if held > IDLE_MIB:
        return f"another process, not visible from here, took {held:,.0f} MiB", step.cite(TELEMETRY)
    return None


def _foreign_mib(gpu: Gpu) -> float:
    """Our own use is constant while we burn, and nothing once we have gone."""
    burn, gone = finished(gpu), compute.ended(gpu) + _RELEASE_SECONDS
    first, last = burn.started + _RELEASE_SECONDS, (burn.ended or 0) - _EXIT_SECONDS
    during, after = _known(timeline(gpu).between(first, last).used_mib), _known(timeline(gpu).between(gone).used_mib)
    rise = max(during) - during[0] if during else 0
    return max(rise, min(after, default=0) - (gpu.before.memory_used_mib or 0))


@measured
def _timelines(host: Host) -> dict[str, telemetry.Timeline]:
    """We end the sampler ourselves, so how it ended says nothing."""
    step = host.step(compute.FIRST)
    capture = step.capture(TELEMETRY)
    if "timestamp," not in capture.stdout:
        raise Missing(f"there is no telemetry: {capture.problem}", "", step.cite(TELEMETRY))
    return telemetry.timelines(capture.stdout)


@measured
def _processes(host: Host) -> dict[str, dict[int | None, str]]:
    """Each GPU's processes over the whole stage, as names by pid."""
    found: dict[str, dict[int | None, str]] = defaultdict(dict)
    for process in telemetry.processes(host.step(compute.FIRST).capture(PROCESSES).stdout):
        found[process.uuid].setdefault(process.pid, process.name)
    return found


def _known(readings: Sequence[T | None]) -> list[T]:
    return [reading for reading in readings if reading is not None]
