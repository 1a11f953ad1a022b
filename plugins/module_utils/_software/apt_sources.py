"""Debian keeps NVIDIA's driver in archive areas that most images leave off."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Iterator, Mapping

FILES = ("/etc/apt/sources.list", "/etc/apt/sources.list.d/*.list", "/etc/apt/sources.list.d/*.sources")
_AREAS = ("contrib", "non-free", "non-free-firmware")


@dataclass(frozen=True)
class _Source:
    uri: str
    suite: str
    areas: list[str]
    key: str


def non_free(files: Mapping[str, str], codename: str) -> str:
    """A one-line source that adds the lacking areas of the host's own mirror, or '' if none lacks.

    It names the same key, because apt refuses two sources of one suite that differ in that.
    """
    read = {True: _stanzas, False: _lines}
    sources = [source for path, text in files.items() for source in read[path.endswith(".sources")](text)]
    # Other publishers use Debian's suite names too, but have no -updates.
    mirrors = {source.uri for source in sources if source.suite == f"{codename}-updates"}
    mains = [source for source in sources if source.suite == codename and "main" in source.areas]
    # A mirror's password must not reach the evidence.
    main = min((s for s in mains if "@" not in s.uri), key=lambda source: source.uri not in mirrors, default=None)
    if main is None:
        return ""
    enabled = {
        area for source in sources if (source.uri, source.suite) == (main.uri, codename) for area in source.areas
    }
    lacking = [area for area in _AREAS if area not in enabled]
    key = f"[signed-by={main.key}] " if main.key else ""
    return f"deb {key}{main.uri} {codename} {' '.join(lacking)}" if lacking else ""


def _lines(text: str) -> Iterator[_Source]:
    for options, uri, suite, areas in re.findall(r"^[ \t]*deb\s+(\[.*?\])?\s*(\S+)\s+(\S+)([^#\n]*)", text, re.M):
        key = re.search(r"signed-by=([^\s\]]+)", options)
        yield _Source(uri.rstrip("/"), suite, areas.split(), key.group(1) if key else "")


def _stanzas(text: str) -> Iterator[_Source]:
    for stanza in re.split(r"\n\s*\n", text):
        fields = {name.lower(): value.split() for name, value in re.findall(r"^([\w-]+):(.*)", stanza, re.M)}
        if "deb" in fields.get("types", []) and fields.get("enabled") != ["no"]:
            key = ",".join(fields.get("signed-by", []))
            for uri in fields.get("uris", []):
                for suite in fields.get("suites", []):
                    yield _Source(uri.rstrip("/"), suite, fields.get("components", []), key)
