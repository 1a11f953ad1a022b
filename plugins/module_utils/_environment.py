"""The part of a host's environment that probes inherit, and that the evidence may show."""

from __future__ import annotations

import re
from typing import Mapping

_INHERITED = re.compile(r"(PATH|LD_LIBRARY_PATH|PYTHONPATH|HOME|USER|LOGNAME|TMPDIR|(CUDA|NCCL|FI|OMPI|UCX)_\w+)")
_SECRET = re.compile(r"SECRET|TOKEN|PASSW|CREDENTIAL|API_?KEY|(^|_)(KEY|AUTH)(_|$)", re.IGNORECASE)
# Non-interactive SSH sessions often lack these, and drivers and admin tools live there.
_USUAL_PATH = ("/usr/local/bin", "/usr/bin", "/bin", "/usr/sbin", "/sbin", "/usr/local/nvidia/bin")
HIDDEN = "[hidden]"


def for_probes(host: Mapping[str, str], extra: Mapping[str, str]) -> dict[str, str]:
    env = {name: value for name, value in host.items() if _INHERITED.fullmatch(name) and not _SECRET.search(name)}
    path = [folder for folder in (*env.get("PATH", "").split(":"), *_USUAL_PATH) if folder]
    return {**env, "PATH": ":".join(dict.fromkeys(path)), "LC_ALL": "C", **extra}


def for_the_record(env: Mapping[str, str]) -> dict[str, str]:
    return {name: HIDDEN if _SECRET.search(name) else value for name, value in env.items()}


def without_secrets(text: str, env: Mapping[str, str]) -> str:
    """Hide the secrets that the user passed on purpose, should a tool echo them."""
    for name, value in env.items():
        if len(value) >= 6 and _SECRET.search(name):
            text = text.replace(value, HIDDEN)
    return text
