"""How long does a standard run take on healthy 8 × H100 hosts that have only the driver?

The clock is the simulator's. It counts every probe, and the installations at 1 Gb/s a host. It leaves out SSH.
Their times come from `benchmarks.installs`, but for nccl-tests' build, which is an estimate and can be varied.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
from pathlib import Path

from ansible_collections.gpuqual.cluster.plugins.plugin_utils._reports.build import build
from ansible_collections.gpuqual.cluster.plugins.plugin_utils._reports.model import Report
from ansible_collections.gpuqual.cluster.plugins.plugin_utils._simulator import fleet
from ansible_collections.gpuqual.cluster.plugins.plugin_utils._simulator.simulation import simulate
from ansible_collections.gpuqual.cluster.plugins.plugin_utils._simulator.standins import installs
from ansible_collections.gpuqual.cluster.plugins.plugin_utils._verdict.judgement import judge, open_case

from .fleets import sla_for

_GOAL_SECONDS = 300


def qualified_bare(spec: fleet.Spec) -> Report:
    bare = fleet.build(spec)
    for host in bare.hosts.values():
        host.lacks.update(*installs.PROVIDES.values(), ("dcgmi", "nvbandwidth"))
    with tempfile.TemporaryDirectory(prefix="gpuqual-benchmark-") as output:
        return build(judge(open_case(simulate(bare, Path(output), sla=sla_for(spec), provision=True))))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hosts", type=int, nargs="*", default=[4, 64])
    parser.add_argument("--nccl-tests-build", type=int, default=installs.NCCL_TESTS_BUILD_SECONDS, metavar="SECONDS")
    asked = parser.parse_args()
    installs.NCCL_TESTS_BUILD_SECONDS = asked.nccl_tests_build
    is_met = True
    for hosts in asked.hosts:
        report = qualified_bare(fleet.Spec(nodes=hosts, platform="dgx-h100"))
        for period in report.timeline:
            if period.seconds >= 1:
                print(f"{period.start:7.0f} s {period.seconds:+5.0f}  {period.step}")
        seconds = max(period.start + period.seconds for period in report.timeline)
        print(f"{hosts} hosts: {report.verdict} after {seconds:.0f} s")
        is_met &= report.verdict == "accept" and seconds <= _GOAL_SECONDS
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
