"""Run what needs PyTorch on every GPU at once; then measure again, alone, whichever multiplied slowly."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...module_utils._probes.compute import ALLOWANCE_SECONDS
from .._checks.gpu import compute as checks
from .._checks.gpu import dcgm as dcgm_check
from .._checks.gpu import endurance
from .._evidence.run import Host
from .._measurements import compute, dcgm, software, workloads
from .._measurements.case import Case, optional
from .._measurements.compute import FIRST, RETEST
from .._measurements.inspection import Gpu
from . import burn
from .burn import PYTORCH_START_SECONDS
from .rounds import Round, gpus_to_retest, has_run

_DCGM_LEVEL = 2
_USUAL_DCGM_SECONDS = 150


def plan(case: Case) -> Round | None:
    if not has_run(case, FIRST):
        return _everything(case)
    if has_run(case, RETEST):
        return None
    slow = gpus_to_retest(case, checks.matmul, checks.matmul_fp8, endurance.stragglers)
    return burn.peaks_again(slow, _peaks)


def _everything(case: Case) -> Round:
    """Return the first round. It also tests the memory and burns where the driver's burn proved too little."""
    whole = burn.options(case)
    options = {}
    for host in workloads.equipped(case):
        gpus = workloads.gpus(host)
        tests = [*_peaks(gpus), "numerics", *(whole["tests"] if burn.needs_pytorch(case, host) else [])]
        options[host] = {**workloads.options(gpus), **whole, "tests": tests, **_diagnostic(case, host)}
    diagnosed = [host for host, given in options.items() if "dcgmi" in given]
    diagnosing = max((dcgm.diagnostic(host).seconds[_DCGM_LEVEL] for host in diagnosed), default=0)
    burns = any("burn" in given["tests"] for given in options.values())
    burning = burns * (whole["burn_seconds"] + whole["cooldown_seconds"])
    seconds = PYTORCH_START_SECONDS + burning + bool(diagnosed) * _USUAL_DCGM_SECONDS
    allowed = ALLOWANCE_SECONDS + burning + diagnosing + 30
    title = "speed, numerics and the burn, with PyTorch" if burns else "speed and numerics"
    return Round(FIRST, title, "compute", options, seconds=seconds, allowed=allowed)


def _peaks(gpus: Sequence[Gpu]) -> list[str]:
    return ["matmul", "matmul_fp8"] if any(map(compute.has_fp8, gpus)) else ["matmul"]


def _diagnostic(case: Case, host: Host) -> dict[str, Any]:
    is_wanted = dcgm_check.is_wanted(case) and optional(dcgm.diagnostic, host) is not None
    dcgmi = optional(software.tool, host, "dcgmi") if is_wanted else None
    return {"dcgm_level": _DCGM_LEVEL, "dcgmi": dcgmi.path} if dcgmi else {}
