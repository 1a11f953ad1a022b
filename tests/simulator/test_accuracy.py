"""A sample of the accuracy benchmark: every fault once, a few threes, and each kind of healthy fleet."""

import dataclasses

import pytest
from ansible_collections.gpuqual.cluster.plugins.plugin_utils._grading import registry
from ansible_collections.gpuqual.cluster.plugins.plugin_utils._reports.findings import findings
from ansible_collections.gpuqual.cluster.plugins.plugin_utils._simulator.fleet import Spec, faults, platforms

from benchmarks import accuracy, fleets, sensitivity

NEVER_FAIL = {
    "host.reachable",
    "host.burn_in",
    "host.config",
    "host.evidence",
    "contract.terms",
    "gpu.cooldown",
    "nccl.all_gather",
    "nvlink.clique",
    "fleet.uniformity",
}
#: No single run can fail these. tests/chain has their faults.
NEED_A_CHAIN = {"host.restarts"}
#: tests/schedulers makes these fail.
NEED_A_SCHEDULER = {"scheduler.delivered", "scheduler.gpus"}


def test_every_check_that_can_fail_has_a_fault_that_makes_it():
    failed = {fault.check for fault in faults().values() if fault.status == "fail"}
    assert registry.checks().keys() - failed - {"fleet.fit"} - NEED_A_SCHEDULER == NEVER_FAIL | NEED_A_CHAIN


def every_fault():
    """The first fault of each check is in `make test`, and the others in `make slow`."""
    first = {}
    return [
        name if first.setdefault(fault.check, name) == name else pytest.param(name, marks=pytest.mark.slow)
        for name, fault in faults().items()
    ]


@pytest.mark.parametrize("name", every_fault())
def test_a_fault_is_blamed_on_its_own_part_alone_in_one_finding(name):
    """On a plain server, or else on the first platform that can have it."""
    spec = next(filter(None, (accuracy.alone(faults()[name], platform) for platform in (None, *platforms()))))
    report = fleets.qualified(spec)
    assert list(fleets.mistakes(spec, report)) == []
    # Of two hosts, the healthy one may be left with no partner. That gap is its own.
    host = spec.faults[0].partition(":")[2].partition("/")[0]
    own = [it for it in findings(report) if it.status != "unknown" or host in (*it.hosts, "fleet")]
    assert len(own) == (faults()[name].status != "pass")


@pytest.mark.parametrize("seed", range(2))
def test_three_faults_on_different_hosts(seed):
    assert accuracy.trial(accuracy.three(seed)).mistakes == []


@pytest.mark.parametrize("kind", accuracy.KINDS)
def test_a_healthy_fleet_is_accepted_with_an_sla_and_without_and_has_no_warning(kind):
    assert accuracy.trial(dataclasses.replace(accuracy.KINDS[kind], nodes=2)) == ([], [])


def test_the_search_finds_a_ports_thresholds():
    """A port that reads 97% of its rate has lost 8% at 90% of it, and 18% at 80%."""
    found = sensitivity.smallest_caught(Spec(nodes=2, gpus=2, faults=["slow-port:node1/mlx5_0"]))
    assert (found.warns, found.fails) == (pytest.approx(8, abs=1), pytest.approx(18, abs=1))


def test_sockets_on_efa_fail_when_the_plugin_is_there():
    assert accuracy.trial(accuracy.alone(faults()["socket-fallback"], "aws-p4d")) == ([], [])
