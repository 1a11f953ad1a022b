"""`manifest.json`: the SHA-256 of every other file in the run folder."""

from __future__ import annotations

import json
from pathlib import Path

from . import files
from .run import FORMAT

MANIFEST = "manifest.json"


def seal(folder: Path) -> None:
    paths = sorted(path for path in folder.rglob("*") if path.is_file() and path != folder / MANIFEST)
    hashes = {path.relative_to(folder).as_posix(): files.digest(path.read_bytes()) for path in paths}
    files.write(folder / MANIFEST, json.dumps({"format": FORMAT, "files": hashes}, indent=1))
