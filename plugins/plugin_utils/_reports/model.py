"""`report.json`. Every other output is drawn from this, and its JSON Schema is generated from it."""

from __future__ import annotations

from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field

from .._checks.results import Status
from .._verdict.rules import Fitness, Verdict


class Result(BaseModel):
    where: str = Field(description="fleet, HOST, HOST/gpuN, HOST/DEVICE, a pair A<->B of those, or switch:NAME")
    status: Status
    message: str
    action: str = Field("", description="Replaces the check's action. For an unknown, it is the cure.")
    value: float | None = None
    unit: str = ""
    readings: list[float] = Field([], description="The first reading, then any retests.")
    target: float | None = None
    source: str = Field("", description="Where the target comes from.")
    evidence: list[str] = Field([], description="SHA-256 hashes of files that manifest.json lists.")


class Check(BaseModel):
    id: str
    stage: str
    status: Status
    required: bool
    meaning: str
    reference: str
    impact: str
    action: str
    results: list[Result]


class Gpu(BaseModel):
    """One that was ordered but not seen has no name and no UUID."""

    index: int
    fitness: Fitness
    name: str | None = None
    uuid: str | None = None


class Host(BaseModel):
    name: str
    gpus: list[Gpu]


class Tally(BaseModel):
    total: int
    fit: int
    failed: int
    unjudged: int


class Scope(BaseModel):
    hosts: list[str]
    stages: list[str]
    profile: str
    limit: str | None


class Report(BaseModel):
    """The verdict on one run of gpuqual."""

    format: int
    version: str = Field(description="The release of gpuqual that judged the run.")
    run: str
    verdict: Verdict
    summary: str
    simulated: bool
    started: datetime
    seconds: float
    scope: Scope
    sla: dict[str, Any] | None = Field(description="The SLA, normalised; null if reference targets alone decided.")
    gpus: Tally
    hosts: list[Host]
    checks: list[Check]
