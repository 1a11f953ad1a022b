"""From a judgement to the report's model."""

from __future__ import annotations

from datetime import UTC, datetime

from .. import _collection
from .._checks.registry import Ruling
from .._checks.results import Result, Status
from .._evidence.run import FORMAT
from .._measurements import inspection
from .._measurements.case import Case, available
from .._verdict.judgement import Judgement
from .._verdict.rules import Fitness, Verdict
from .._wording import count
from . import model

SIMULATOR = "gpuqual simulator"


def build(judgement: Judgement) -> model.Report:
    case, decision = judgement.case, judgement.decision
    scope = case.run.scope
    return model.Report(
        format=FORMAT,
        version=_collection.version(),
        run=scope.id,
        verdict=decision.verdict,
        summary=_summary(judgement),
        simulated=_simulated(case),
        started=datetime.fromtimestamp(round(scope.started), UTC),
        seconds=round(case.run.ended - scope.started, 1),
        scope=model.Scope(
            hosts=[member.name for member in scope.hosts],
            stages=list(case.settings.stages),
            profile=case.settings.profile,
            limit=scope.limit,
        ),
        sla=case.sla.model_dump(exclude_none=True) if case.has_sla else None,
        gpus=model.Tally(total=decision.total, **{fitness.value: decision.tally(fitness) for fitness in Fitness}),
        hosts=_hosts(judgement),
        checks=[_check(ruling) for ruling in judgement.rulings],
    )


def _summary(judgement: Judgement) -> str:
    decision = judgement.decision
    fit, failed, unjudged = map(decision.tally, Fitness)
    gpus = count(decision.total, "GPU")
    if decision.verdict is Verdict.ACCEPT:
        return f"{fit:,} of {gpus} fit" + (f", {failed + unjudged:,} to exclude" if failed + unjudged else "")
    if decision.verdict is Verdict.REJECT:
        fleet_wide = [f"the fleet fails {', '.join(decision.fleet_failures)}"] if decision.fleet_failures else []
        return ", and ".join(([f"{failed:,} of {gpus} failed"] if failed else []) + fleet_wide)
    blocking = {result.status for ruling in judgement.rulings[:-1] if ruling.required for result in ruling.results}
    if not failed and Status.UNKNOWN not in blocking and Status.NOT_RUN in blocking:
        return "nothing wrong so far, but the SLA calls for stages that did not run"
    return f"{unjudged:,} of {gpus} could not be judged" + (f", and {failed:,} failed" if failed else "")


def _simulated(case: Case) -> bool:
    vendors = {facts.vendor for _, facts in available(inspection.system, case.hosts)}
    return case.settings.simulated or SIMULATOR in vendors


def _hosts(judgement: Judgement) -> list[model.Host]:
    seen = {(gpu.host.name, gpu.index): gpu.before for gpu in inspection.fleet_gpus(judgement.case)}
    hosts = {member.name: model.Host(name=member.name, gpus=[]) for member in judgement.case.run.scope.hosts}
    for part, fitness in judgement.decision.gpus.items():
        index = part.gpu or 0
        card = seen.get((part.host, index))
        identity = {"name": card.name, "uuid": card.uuid} if card else {}
        hosts[part.host].gpus.append(model.Gpu(index=index, fitness=fitness, **identity))
    return list(hosts.values())


def _check(ruling: Ruling) -> model.Check:
    check = ruling.check
    return model.Check(
        id=check.id,
        stage=check.stage,
        status=ruling.status,
        required=ruling.required,
        meaning=check.meaning,
        reference=check.reference,
        impact=check.impact,
        action=check.action,
        results=[_result(result) for result in ruling.results],
    )


def _result(result: Result) -> model.Result:
    return model.Result(
        where=result.where.name,
        status=result.status,
        message=result.message,
        action=result.action,
        value=result.value,
        unit=result.unit,
        readings=list(result.readings),
        target=result.target,
        source=result.source,
        evidence=list(dict.fromkeys(result.evidence)),
    )
