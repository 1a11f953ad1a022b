"""What each GPU says of its own memory, power and temperature."""

from __future__ import annotations

from .._errors import Missing
from .._measurements import burn
from .._measurements.inspection import Gpu
from .._sla.model import Scale
from .._wording import count
from .check import Check
from .grading import Judge, Reference
from .results import Result, failed, not_applicable, passed, warned

_MANY_CORRECTED = 10_000
_MANY_REMAPPED = 10
_USUAL_LIMIT_C = 85


@Check(
    "gpu.ecc",
    "inspect",
    meaning="The GPU's memory has had no uncorrectable error since boot, load included.",
    reference="One since boot fails. Earlier ones, over 10,000 corrected since boot, or ECC switched off warn.",
    impact="An uncorrectable error kills the job that meets it, and tends to come back.",
    action="Ask the provider to reset the GPU, and to replace it if errors return.",
).each_gpu
def ecc(judge: Judge, gpu: Gpu) -> Result:
    card = gpu.latest
    recent, lifetime = card.errors_since_boot, card.errors_in_lifetime
    if uncorrected := max(recent.uncorrected or 0, gpu.before.errors_since_boot.uncorrected or 0):
        return failed(gpu, f"{count(uncorrected, 'uncorrectable error')} since boot", gpu.evidence)
    if card.ecc_enabled is False:
        return warned(gpu, "ECC is off, so memory errors go unseen", gpu.evidence, "Ask the provider to switch it on.")
    if recent.uncorrected is None:
        if card.ecc_enabled is None and "GeForce" in (card.name or ""):
            return not_applicable(gpu, "this card has no ECC")
        raise Missing("the driver reports no ECC counters", "", gpu.evidence)
    watch = "Watch this GPU, and ask for another if the count rises."
    if lifetime.uncorrected:
        message = f"{count(lifetime.uncorrected, 'uncorrectable error')} in its life, none since boot"
        return warned(gpu, message, gpu.evidence, watch)
    if (recent.corrected or 0) > _MANY_CORRECTED:
        return warned(gpu, f"{count(recent.corrected or 0, 'corrected error')} since boot", gpu.evidence, watch)
    noted = f"; {count(lifetime.corrected, 'corrected error')} in its life" if lifetime.corrected else ""
    return passed(gpu, f"no uncorrectable error{noted}", gpu.evidence)


@Check(
    "gpu.row_remap",
    "inspect",
    meaning="No memory repair has failed or is waiting, and the driver calls for no reset.",
    reference="More than 10 remapped rows warn.",
    impact="Until it is repaired, the bad memory stays in use.",
    action="Ask the provider to reset the GPU; after a failed remap, to replace it.",
).each_gpu
def row_remap(judge: Judge, gpu: Gpu) -> Result:
    card = gpu.latest
    if card.repairs_due:
        return failed(gpu, "; ".join(card.repairs_due), gpu.evidence)
    if card.remapped_rows is None:
        raise Missing("the driver reports no remapped rows or retired pages", "", gpu.evidence)
    rows = count(card.remapped_rows, "remapped row")
    if card.remapped_rows > _MANY_REMAPPED:
        return warned(gpu, rows, gpu.evidence, "Its memory is wearing: watch it, or ask for another.")
    return passed(gpu, rows, gpu.evidence)


@Check(
    "gpu.power_limit",
    "inspect",
    meaning="The GPU may draw its full power.",
    reference="Fails under 90% of the card's default limit.",
    impact="A capped GPU is slower under sustained load, and the rest of a job waits for it.",
    action="Ask the provider to restore the default power limit.",
    scale=Scale("floor", "W", share_of="the card's default limit"),
).each_gpu
def power_limit(judge: Judge, gpu: Gpu) -> Result:
    limit, default = gpu.latest.power_limit_w, gpu.latest.default_power_limit_w
    if limit is None or not default:
        raise Missing("the driver reports no power limit", "", gpu.evidence)
    reference = Reference.share_of(default, f"the card's default {default:g} W", warn=None, fail=0.90)
    return judge.grade(gpu, [limit], reference, gpu.evidence, what="limit")


@Check(
    "gpu.temperature",
    "inspect",
    meaning="The GPU stays within its temperature limit, at idle and throughout the burn.",
    reference="The card's own limit, or 85 °C if it gives none.",
    impact="A hot GPU slows itself down, and fails sooner.",
    action="Ask the provider to check this host's cooling.",
    scale=Scale("ceiling", "°C"),
).each_gpu
def temperature(judge: Judge, gpu: Gpu) -> Result:
    under_load = burn.peak_celsius(gpu)
    seen = [each for each in (gpu.before.temperature_c, gpu.latest.temperature_c, under_load) if each is not None]
    if not seen:
        raise Missing("the driver reports no temperature", "", gpu.evidence)
    own = gpu.before.temperature_limit_c
    reference = (
        Reference("the card's own limit", fail=own) if own else Reference("the usual limit", fail=_USUAL_LIMIT_C)
    )
    evidence = gpu.evidence + (() if under_load is None else burn.evidence(gpu))
    return judge.grade(gpu, [max(seen)], reference, evidence, what="at its hottest")
