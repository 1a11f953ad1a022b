"""Real tool output with expected values, in the folder that GPUQUAL_CORPUS names."""

import functools
import os
from pathlib import Path

import pytest
import yaml

ROOT = Path(os.environ["GPUQUAL_CORPUS"]) if os.environ.get("GPUQUAL_CORPUS") else None
needed = pytest.mark.skipif(ROOT is None, reason="GPUQUAL_CORPUS is not set")


@functools.cache
def _index():
    return yaml.safe_load((ROOT / "index.yml").read_text()) if ROOT else []


def entries(*kinds):
    """Index entries of these kinds, as pytest parameters."""
    return [pytest.param(entry, id=entry["file"]) for entry in _index() if entry["kind"] in kinds]


def text(file):
    return (ROOT / file).read_bytes().decode(errors="replace")
