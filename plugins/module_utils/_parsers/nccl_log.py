"""NCCL's debug log: which network it selected, which one really carried traffic, and what it complained of."""

from __future__ import annotations

import re
from dataclasses import dataclass

SOCKET = "socket"

_SELECTED = re.compile(r"NCCL INFO Using network ([^\r\n]{1,60})")
_CONNECTION = re.compile(r" via (?:NET|COLLNET)/([^/\r\n]{1,60})/(\S{0,60})")
_LIBFABRIC_ON_TCP = re.compile(r"NET/OFI Selected [Pp]rovider is (?:tcp|sockets)")
_WARNING = re.compile(r"NCCL WARN ([^\r\n]{1,300})")
_NO_VERBS = re.compile(r"Failed to open libibverbs")
_TELLING = re.compile(r"NCCL (WARN|version)|Using network|NET/|P2P/MNNVL|libibverbs|set by environment")
_VARYING = re.compile(r"^.*?NCCL (INFO|WARN)|Channel \S+ : \S+ -> \S+")


@dataclass(frozen=True)
class Log:
    """Networks are `ib` (which RoCE is too), `ofi`, `socket`, or another plugin's own name.

    Libfabric over its TCP provider counts as `socket`.
    NCCL selects a network even on one host, so only `carried` shows that traffic crossed one.
    """

    selected: tuple[str, ...] = ()
    carried: tuple[str, ...] = ()
    gpudirect: bool = False
    multi_node_nvlink: bool = False
    libfabric_plugin: bool = False
    verbs_missing: bool = False
    warnings: tuple[str, ...] = ()


def parse(text: str) -> Log:
    connections = _CONNECTION.findall(text)
    libfabric = SOCKET if _LIBFABRIC_ON_TCP.search(text) else "ofi"
    return Log(
        selected=tuple(dict.fromkeys(_network(name, libfabric) for name in _SELECTED.findall(text))),
        carried=tuple(dict.fromkeys(_network(name, libfabric) for name, _ in connections)),
        gpudirect=any("GDRDMA" in path for _, path in connections),
        multi_node_nvlink=" via P2P/MNNVL" in text,
        libfabric_plugin="NET/OFI" in text,
        verbs_missing=bool(_NO_VERBS.search(text)),
        warnings=tuple(dict.fromkeys(warning.strip() for warning in _WARNING.findall(text))),
    )


def digest(text: str) -> list[str]:
    """The lines that `parse` reads, one of each kind: every rank repeats them for every channel."""
    kinds: dict[str, str] = {}
    for line in text.splitlines():
        if _TELLING.search(line):
            kinds.setdefault(_VARYING.sub("", line[:1000]), line[:1000])
    return list(kinds.values())


def _network(name: str, libfabric: str) -> str:
    name = name.strip().lower()
    if name.startswith("ib"):
        return "ib"
    return libfabric if "libfabric" in name or "ofi" in name else name
