"""Write a report into a run folder, and seal the folder."""

from __future__ import annotations

from pathlib import Path

from .._evidence import files, manifest
from .._verdict.judgement import judge, open_case
from .build import build
from .model import Report

REPORT = "report.json"
#: The file that a person should open.
FRONT_PAGE = REPORT


def publish(folder: Path) -> Report:
    report = build(judge(open_case(folder)))
    files.write(folder / REPORT, report.model_dump_json(indent=1))
    manifest.seal(folder)
    return report


def load(folder: Path) -> Report:
    return Report.model_validate_json((folder / REPORT).read_bytes())
