"""Read an SLA file, or say on which lines it is wrong and what would do."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from pydantic import ValidationError

from .._errors import BadInput
from .._wording import printable
from . import document
from .model import Mistake, Scale, Sla

TEMPLATE = Path(__file__).with_name("template.yml")


def file_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(document.MAX_BYTES + 1)
    except OSError as error:
        raise BadInput(f"cannot read the SLA {path}: {error.strerror}") from None


def read(raw: bytes, *, name: str, scales: Mapping[str, Scale | None]) -> Sla:
    try:
        parsed = document.read(raw)
    except document.Unreadable as error:
        raise BadInput(_message(name, error.line, (), str(error))) from None
    if parsed.value is None:
        raise BadInput(f"{name} is empty. `gpuqual sla init` writes one to start from.")
    try:
        return Sla.model_validate(parsed.value, context={"scales": scales})
    except ValidationError as error:
        problems = []
        for detail in error.errors():
            cause = detail.get("ctx", {}).get("error")
            location = (*detail["loc"], cause.key) if isinstance(cause, Mistake) else detail["loc"]
            problems.append(_message(name, parsed.line(location), location, str(cause or detail["msg"])))
        raise BadInput("\n".join(problems[:20])) from None


def _message(name: str, line: int | None, location: document.Location, problem: str) -> str:
    key = ".".join(part for part in location if isinstance(part, str))
    return printable(": ".join(filter(None, [f"{name}, line {line}" if line else name, key[:100], problem[:600]])))
