"""What NVIDIA's own diagnostic says of the GPUs."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._gpu.model import DiagnosticResult
from ..._evidence.run import Host
from ..._grading.check import Check
from ..._grading.references import Judge
from ..._grading.results import Place, Result, failed, not_applicable, passed, unknown, warned
from ..._grading.tags import Tag
from ..._grading.topics import Topic
from ..._measurements import dcgm, inspection
from ..._measurements.case import Case
from ..._reproducers import native
from ..._wording import some


@Check(
    "gpu.dcgm",
    "compute",
    topic=Topic.GPU_RESULTS,
    meaning="NVIDIA's own diagnostic finds no fault. It runs in the soak profile, or with `gpuqual_dcgm=true`.",
    reference="Its failures fail, but one that is down to a setting, or whose test did not run, warns. "
    "A test that it skips is a gap.",
    impact="NVIDIA's own tool counts this hardware as faulty.",
    action="Send the provider DCGM's report, which is in the evidence.",
    tags=Tag.RUNS_OTHER_PROGRAMS,
    reproduce=native.diagnostic,
).each_host
def diagnostic(judge: Judge, host: Host) -> Iterator[Result]:
    if not is_wanted(judge.case):
        yield not_applicable(host, "DCGM was not asked for")
        return
    if inspection.vendor(host).diagnostic is None:
        yield not_applicable(host, f"DCGM does not test {inspection.vendor(host).name} GPUs")
        return
    report = dcgm.diagnosis(host)
    evidence = dcgm.evidence(host)
    for result in report.results:
        if result.status in ("fail", "warn"):
            yield from (_finding(place, result, evidence) for place in _places(host, result))
    if report.error:
        yield unknown(host, f"DCGM stopped: {report.error[:200]}", evidence, "Run dcgmi diag on the host.")
    if skipped := report.tests("skip"):
        yield unknown(host, f"DCGM skipped {some(skipped)}", evidence)
    if clean := [test for test in report.tests("pass") if test not in report.tests("fail", "warn", "skip")]:
        yield passed(host, f"DCGM passed {some(clean)}", evidence)


def _finding(place: Place, result: DiagnosticResult, evidence: tuple[str, ...]) -> Result:
    outcome = "did not run" if result.did_not_run else f"gave {result.status}"
    message = ": ".join([f"DCGM's {result.test} test {outcome}", *result.messages[:1]])[:300]
    if result.did_not_run:
        return warned(place, message, evidence, "Run that test alone, with `dcgmi diag -r`.")
    verdict = failed if result.status == "fail" and not result.setting else warned
    return verdict(place, message, evidence)


def is_wanted(case: Case) -> bool:
    return case.settings.dcgm or diagnostic.check.id in case.sla.targets


def _places(host: Host, result: DiagnosticResult) -> list[Place]:
    return [gpu for gpu in inspection.gpus(host) if gpu.index in result.gpus] or [host]
