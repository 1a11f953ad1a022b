"""What NVIDIA's own diagnostic found. It runs at the end of the compute step."""

from __future__ import annotations

from ...module_utils._gpu.model import Diagnosis
from ...module_utils._gpu.vendor import Diagnostic
from ...module_utils._protocol.parse_error import ParseError
from .._errors import Missing
from .._evidence.run import Host
from . import compute, inspection, software, workloads
from .case import measured


def diagnostic(host: Host) -> Diagnostic:
    """Return how the diagnostic is run and read, or raise Missing if the host's GPUs have none."""
    vendor = inspection.vendor(host)
    if vendor.diagnostic is None:
        raise Missing(f"DCGM does not test {vendor.name} GPUs")
    return vendor.diagnostic


@measured
def diagnosis(host: Host) -> Diagnosis:
    """Return the report, whatever the exit status. dcgmi exits non-zero when it finds a fault."""
    step = workloads.first_step(host, compute.FIRST)
    software.require_tool(host, "dcgmi")
    if not step.record.options.get("dcgm_level"):
        raise Missing("this run did not include DCGM", "Run again with gpuqual_dcgm=true.")
    capture = step.capture(diagnostic(host).capture)
    try:
        return diagnostic(host).parse(capture.stdout)
    except ParseError as error:
        cause = str(error) if capture.ok else capture.problem
        raise Missing(cause, "Check that DCGM's service, nv-hostengine, is running.", evidence(host)) from None


def evidence(host: Host) -> tuple[str, ...]:
    return host.step(compute.FIRST).cite(diagnostic(host).capture)
