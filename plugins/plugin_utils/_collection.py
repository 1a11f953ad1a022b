"""Where this collection is, and which release of it."""

from __future__ import annotations

import importlib
import json
import pkgutil
from pathlib import Path
from types import ModuleType

NAME = "gpuqual.cluster"
#: Not resolved, because a clone reaches its files through links under `collections/`.
ROOT = Path(__file__).parents[2]
SEARCH_PATH = ROOT.parents[2]


def version() -> str:
    if (ROOT / "galaxy.yml").exists():
        return (ROOT / "galaxy.yml").read_text().partition("\nversion: ")[2].split()[0]
    return str(json.loads((ROOT / "MANIFEST.json").read_text())["collection_info"]["version"])


def modules_of(package: str) -> dict[str, ModuleType]:
    """Import every module of a package, by name. This is how adding a check, a parser or a fault takes one file."""
    names = sorted(module.name for module in pkgutil.iter_modules(importlib.import_module(package).__path__))
    return {name: importlib.import_module(f"{package}.{name}") for name in names}
